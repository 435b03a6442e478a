import { MirrorError, messageOf } from '../base/errors.ts';
import { DefinitionError, type Problem } from '../definition/problem.ts';
import { withTypeNames } from './expressions/types.ts';
import type { Located } from './syntax/tree.ts';

/** Something in a user's SQL that cannot run, or would run wrongly. */
export class Refusal extends MirrorError {
  /** In UTF-8 bytes from the start of the SQL. */
  location: number | undefined;

  constructor(message: string, hint?: string, at?: Located) {
    super('critical', withTypeNames(message), { hint });
    this.location = locationOf(at);
  }
}

export function locationOf(node: Located | undefined): number | undefined {
  return Number.isSafeInteger(node?.query_location) ? node?.query_location : undefined;
}

/** Gives a refusal that has no place yet the place of `node`. */
export function placed(error: unknown, node: Located | undefined): unknown {
  if (error instanceof Refusal) error.location ??= locationOf(node);
  return error;
}

/** DuckDB's first line alone, since it goes on to quote a query that the user did not write. */
export function refusalFrom(error: unknown): Refusal {
  const [line = ''] = messageOf(error).split('\n');
  return new Refusal(line.replace(/^(Failed to [\w ]+: )?[\w ]+ Error: /, ''));
}

/** Turns a refusal of `sql` into a problem at `path`. */
export async function inDefinition<T>(path: Problem['path'], sql: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { location, message, hint } = error;
    const offset = location === undefined ? undefined : Buffer.from(sql).subarray(0, location).toString().length;
    throw new DefinitionError([{ path, offset, message, hint }]);
  }
}
