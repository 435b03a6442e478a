import { critical } from '../../base/errors.ts';
import { suggest } from '../../base/suggest.ts';
import { textOf } from '../../base/text.ts';
import type { Definition } from '../../definition/definition.ts';
import { HTTP_AUTH_FORM, parseHttpAuth } from '../../definition/http.ts';
import { insteadOfType } from '../../definition/unsupported.ts';
import { SECRET_KINDS, secretKindFor } from '../../sinks/create-sink.ts';
import { Declined, missing } from '../declined.ts';
import type { Store } from '../store.ts';
import { keptVariables } from './variables.ts';

export interface SecretFacts {
  type: string;
  variant: string | null;
  description: string | null;
}

export interface SecretUse {
  name: string;
  path: string[];
  isHttpAuth: boolean;
  /** An example of its value. */
  form: string;
}

export function secretUses(definition: Definition): SecretUse[] {
  return (['transforms', 'sinks'] as const).flatMap((section) =>
    definition[section].flatMap((node) => {
      const holder = node.type === 'dynamic_table' ? node.postgres : node;
      const name = holder && 'secretName' in holder ? holder.secretName : null;
      if (!name) return [];
      const isHttpAuth = 'headers' in node;
      const form = isHttpAuth
        ? HTTP_AUTH_FORM
        : secretKindFor(node.type === 'dynamic_table' ? 'postgres' : node.type)?.form;
      return [{ name, path: [section, node.name, 'secret_name'], isHttpAuth, form: form ?? 'VALUE' }];
    }),
  );
}

export const secretsOf = (definition: Definition): string[] => [
  ...new Set(secretUses(definition).map(({ name }) => name)),
];

export function secretName(typed: string): string {
  if (/^\w{1,100}$/.test(typed)) return typed.toUpperCase();
  throw critical("A secret's name has only letters, digits and underscores.", { hint: 'Name it like MY_DATABASE.' });
}

const NOT_JSON: readonly [start: RegExp, cause: string, hint: string][] = [
  [/^```/, 'is in a Markdown code fence', 'Remove the lines that start with ```.'],
  [
    /^\{[^"]*$/,
    'is JSON without its double quotes',
    'A shell may have taken them. Put it in single quotes, or leave out --value and paste it.',
  ],
  [
    /^(\{|\/\/)/,
    'is not valid JSON',
    'JSON has no comments, and no comma before a closing brace. Check its quotes too.',
  ],
];

/** No error here quotes the value. */
export function kindOf(value: string): Pick<SecretFacts, 'type' | 'variant'> {
  const hint =
    'Give Goldsky\'s JSON, such as {"type":"jdbc","protocol":"postgresql",…}, or a URL such as postgres://user:password@host/database.';
  const scheme = /^(?:jdbc:)?([a-z]+):\/\//i.exec(value)?.[1]?.toLowerCase();
  if (scheme)
    return { type: SECRET_KINDS.find(({ schemes }) => schemes?.includes(scheme))?.types[0] ?? 'url', variant: scheme };
  const plain = !value.startsWith('{') && SECRET_KINDS.find((kind) => kind.plain?.test(value));
  if (plain) return { type: plain.types[0], variant: null };
  let json: { type?: unknown; protocol?: unknown } | null;
  try {
    json = JSON.parse(value);
  } catch {
    const [, cause, next = hint] = NOT_JSON.find(([start]) => start.test(value)) ?? [];
    throw critical(`The secret's value ${cause ?? 'is neither JSON nor a connection URL'}.`, { hint: next });
  }
  if (typeof json?.type !== 'string') throw critical('The secret\'s JSON has no "type".', { hint });
  if (!/^\w+$/.test(json.type))
    throw critical('The secret\'s "type" has something other than letters in it, such as a space.', { hint });
  return { type: json.type, variant: /^\w+$/.exec(textOf(json.protocol))?.[0] ?? null };
}

/** A secret that nothing can use would fail only when a pipeline starts, or never be read. */
function requireUse(type: string): void {
  const known = [...new Set(SECRET_KINDS.flatMap(({ types }) => types)), 'httpauth'];
  if (known.some((one) => one.toLowerCase() === type.toLowerCase())) return;
  const instead = insteadOfType('sinks', type.toLowerCase());
  if (instead) throw critical(`The sink type "${type}" is not supported, so neither is its secret.`, { hint: instead });
  const meant = secretKindFor(type.toLowerCase())?.types[0] ?? suggest(type, known);
  throw critical('No sink takes a secret of that "type".', {
    hint: meant ? `Did you mean ${meant}?` : `The types are ${known.join(', ')}.`,
  });
}

export async function storedSecret({ vault }: Store, name: string): Promise<SecretFacts> {
  const all = await vault.list<SecretFacts>('secret');
  const found = all.find((item) => item.name === name);
  if (!found)
    throw missing(
      'secret',
      name,
      all.map((item) => item.name),
      'secret list',
    );
  return found.shown;
}

export async function saveSecret(
  { vault }: Store,
  name: string,
  typed: string,
  description: string | null,
): Promise<void> {
  const value = typed.trim();
  const kind = kindOf(value);
  if (value.startsWith('{')) requireUse(kind.type);
  if (kind.type.toLowerCase() === 'httpauth') parseHttpAuth(name, value);
  await vault.put('secret', name, value, { ...kind, description } satisfies SecretFacts);
}

/** A secret's text, from its variable or else from the catalog. */
export async function readSecret(
  { vault, env }: Store,
  { name, isHttpAuth, form: example }: Omit<SecretUse, 'path'>,
): Promise<string> {
  const variable = `CHAINMIRROR_SECRET_${name}`;
  const value = env[variable] || (await vault.open('secret', name));
  if (value && isHttpAuth) parseHttpAuth(name, value);
  if (value) return value;
  const form = example.startsWith('{') ? `'${example}'` : example;
  throw new Declined(
    'missing',
    `There is no secret named ${name}.`,
    `Make it: chainmirror secret create --name ${name} --value ${form}\nOr, before "run" or "server start": export ${variable}=${form}`,
  );
}

export async function readSecretsOf(store: Store, definition: Definition): Promise<Record<string, string>> {
  return Object.fromEntries(
    await Promise.all(secretUses(definition).map(async (use) => [use.name, await readSecret(store, use)])),
  );
}

/** All that a pipeline is handed to connect with. */
export const secretsAndVariablesOf = async (store: Store, definition: Definition): Promise<Record<string, string>> => ({
  ...(await readSecretsOf(store, definition)),
  ...(await keptVariables(store, definition.name)),
});
