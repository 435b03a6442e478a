import type { Difference } from './differences.ts';

/** Quoted, so that no text of the chain's can steer a terminal. */
const quoted = (value: string | null): string => (value === null ? 'NULL' : JSON.stringify(value));

export function describeDifference({ kind, key, columns }: Difference): string {
  const row = `the row with ${Object.entries(key)
    .map(([name, value]) => `${name} = ${quoted(value)}`)
    .join(', ')}`;
  if (kind === 'missing') return `the table lacks ${row}`;
  if (kind === 'extra') return `only the table has ${row}`;
  const values = columns.map(
    ({ name, table, pipeline }) => `${name} is ${quoted(table)} in the table and ${quoted(pipeline)} in the pipeline`,
  );
  return `in ${row}, ${values.join('; ') || 'a value has another type'}`;
}
