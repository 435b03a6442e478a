import { critical } from '../base/errors.ts';
import { textOf } from '../base/text.ts';
import type { Problem } from './problem.ts';

/** `${NAME}`. A definition keeps it as written, so that no value is ever stored or shown with one. */
export const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g;

/** The address of an ABI is the one URL that SQL holds. */
const ABI_URL = /fetch_abi\s*\(\s*'[^']*'/gi;

/** Keys that hold a credential, as a file or a definition spells them. */
export const INLINE_CREDENTIAL = /^(access_?key_?id|secret_?access_?key|session_?token|signing_?secret)$/i;

const PLACES = 'Variables are filled only in URLs, headers and credentials. Write the value out.';

type Path = Problem['path'];

export interface VariableUse {
  name: string;
  path: Path;
  offset: number;
}

function usesIn(value: unknown, path: Path): VariableUse[] {
  if (typeof value === 'string')
    return [...value.matchAll(VARIABLE)].map((match) => ({ name: match[1] as string, path, offset: match.index }));
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => usesIn(inner, [...path, key]));
}

function usesOf(fields: object, node: Path): (VariableUse & { isFilled: boolean })[] {
  return Object.entries(fields).flatMap(([key, value]) => {
    if (/^(script|description|display_name|telemetry)$/.test(key)) return [];
    const spans = key === 'sql' ? [...textOf(value).matchAll(ABI_URL)] : [];
    return usesIn(value, [...node, key]).map((use) => ({
      ...use,
      isFilled:
        key === 'url' ||
        key === 'headers' ||
        INLINE_CREDENTIAL.test(key) ||
        spans.some(({ index, 0: text }) => use.offset > index && use.offset < index + text.length),
    }));
  });
}

/** The names in a file's data that may be variables, before it is known to be sound. */
export const variablesNamedIn = (data: unknown): string[] =>
  usesIn(data, []).flatMap(({ name, path }) => (path.at(-1) === 'script' ? [] : name));

/** The variables that the nodes of a definition need. */
export function variablesOf(graph: Record<'transforms' | 'sinks', readonly { name: string }[]>): VariableUse[] {
  return (['transforms', 'sinks'] as const).flatMap((section) =>
    graph[section].flatMap((node) => usesOf(node, [section, node.name]).filter(({ isFilled }) => isFilled)),
  );
}

/** Left as text, a variable in a filter or a table's name would give a wrong result and no error. */
export function strayVariables(sections: Record<string, { name: string; fields: object; node: unknown }[]>): Problem[] {
  return Object.entries(sections).flatMap(([section, nodes]) =>
    nodes
      .flatMap(({ name, fields, node }) => (node ? usesOf(fields, [section, name]) : []))
      .filter(({ isFilled }) => !isFilled)
      .map(({ name, path, offset }) => ({ path, offset, message: `\${${name}} is not filled in here`, hint: PLACES })),
  );
}

/** A variable is looked up as a secret is, under this name. */
export const asSecretName = (variable: string): string => `$${variable}`;

export type SecretReader = (name: string) => string | undefined;

/** Fills a text's variables. `values` are what it put in, to be kept out of messages. */
export function fillVariables(text: string, secret: SecretReader): { text: string; values: string[] } {
  const values: string[] = [];
  const filled = text.replace(VARIABLE, (_, name: string) => {
    const value = secret(asSecretName(name));
    // Every environment answers to a name such as `toString`.
    if (!value || typeof value !== 'string')
      throw critical(`The variable ${name} is not set.`, { hint: `Set it: export ${name}=…` });
    values.push(value);
    return value;
  });
  return { text: filled, values };
}
