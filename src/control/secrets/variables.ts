import type { Definition } from '../../definition/definition.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { asSecretName, variablesOf } from '../../definition/variables.ts';
import type { Store } from '../store.ts';

/** Values by `asSecretName`, so that they travel with a pipeline's secrets. */
export type Variables = Record<string, string>;

/**
 * The values that a definition needs, from the environment of the user's command. The server's own is never read:
 * it holds the key to all secrets.
 */
export function takeVariables(definition: Definition, env: Record<string, string | undefined>): Variables {
  const uses = variablesOf(definition);
  const unset = uses.filter(({ name }) => !Object.hasOwn(env, name) || !env[name]);
  if (unset.length === 0) return Object.fromEntries(uses.map(({ name }) => [asSecretName(name), env[name] as string]));
  throw new DefinitionError(
    unset.map(({ name, path }) => ({
      path,
      message: `the variable ${name} is not set`,
      hint: `Set it for this command: export ${name}=…`,
    })),
  );
}

export const keptVariables = async ({ vault }: Store, pipeline: string): Promise<Variables> =>
  JSON.parse((await vault.open('variables', pipeline)) ?? '{}');

export const keepVariables = ({ vault }: Store, pipeline: string, variables: Variables): Promise<void> =>
  vault.put('variables', pipeline, JSON.stringify(variables), {});
