import * as z from 'zod';
import { Declined } from '../../control/declined.ts';
import { loadPipelines } from '../../control/lifecycle/pipelines.ts';
import type { Definition } from '../../definition/definition.ts';
import { type Context, named } from '../operation.ts';

export const withUsers = named.extend({ pipelines: z.array(z.string()).describe('The pipelines that use it.') });

/** Answers a function that names the pipelines which use something. */
export async function usersBy(
  { store, server }: Context,
  usedBy: (definition: Definition) => string[],
): Promise<(wanted: string) => string[]> {
  const all = server?.supervisor.all() ?? (await loadPipelines(store.catalog));
  const uses = all.map(({ name, definition }) => ({ name, used: usedBy(definition) }));
  return (wanted) => uses.filter(({ used }) => used.includes(wanted)).map(({ name }) => name);
}

export const usersOf = async (
  context: Context,
  usedBy: (definition: Definition) => string[],
  wanted: string,
): Promise<string[]> => (await usersBy(context, usedBy))(wanted);

/** Restarts the running pipelines that use something which has changed, and answers all that use it. */
export async function reach(
  context: Context,
  usedBy: (definition: Definition) => string[],
  changed: string,
): Promise<string[]> {
  const users = await usersOf(context, usedBy, changed);
  await Promise.all(users.map((user) => context.server?.supervisor.dispatch(user, { kind: 'refresh' })));
  return users;
}

export function requireUnused(what: string, pipelines: readonly string[], force: boolean | undefined): void {
  if (pipelines.length === 0 || force) return;
  throw new Declined(
    'conflict',
    `${what} is in use by ${pipelines.join(', ')}.`,
    'Change or delete those pipelines first, or add --force, after which they cannot start.',
  );
}
