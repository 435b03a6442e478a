import type * as z from 'zod';
import type { Problem } from './problem.ts';
import { KNOWN_KEYS } from './schema.ts';
import { insteadOfKey } from './unsupported.ts';
import { didYouMean } from './values.ts';

export type Fields = Record<string, unknown>;

/** Slips that no likeness leads back from. */
const MEANT = new Map([
  ['dataset', 'dataset_name'],
  ['query', 'sql'],
  ['where', 'filter'],
  ['secret', 'secret_name'],
]);

export const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Checks one map against its schema. Adds what is wrong to `problems`, and then returns nothing. */
export function checkKeys<Schema extends z.ZodObject>(
  schema: Schema,
  fields: Fields,
  path: readonly string[],
  problems: Problem[],
): z.output<Schema> | undefined {
  const known = Object.keys(schema.shape);
  // Exported files write each unset option as null, also those that we lack.
  const set = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  const strays = set.filter(([key]) => !known.includes(key)).map(([key]) => strayKey(key, known, path));
  for (const stray of strays) problems.push(stray);

  const result = schema.safeParse(Object.fromEntries(set.filter(([key]) => known.includes(key))));
  for (const issue of result.error?.issues ?? []) {
    const key = String(issue.path[0]);
    const missing = (fields[key] ?? null) === null;
    // A misspelt key is one problem, not two.
    if (missing && strays.some(({ hint }) => hint === didYouMean(key, [key]))) continue;
    problems.push({
      path: [...path, ...issue.path.map(String)],
      message: missing ? 'is missing' : issue.message,
      hint: (issue.code === 'custom' ? issue.params?.hint : undefined) ?? schema.shape[key]?.description,
    });
  }
  return result.data;
}

function strayKey(key: string, known: readonly string[], parent: readonly string[]): Problem {
  const place = { path: [...parent, key], inKey: true };
  const instead = insteadOfKey(key);
  if (instead) return { ...place, message: `${key} is not supported`, hint: instead };
  const misplaced = KNOWN_KEYS.has(key);
  return {
    ...place,
    message: misplaced ? 'this key does not belong here' : 'unknown key',
    hint:
      didYouMean(MEANT.get(key) ?? key, known) ??
      (misplaced ? 'Remove it, or check its indentation.' : 'Remove it. docs/definitions.md lists the keys.'),
  };
}
