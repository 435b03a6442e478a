import type { Engine } from '../../engine/engine.ts';
import { parseQuery } from './syntax.ts';
import { argumentsOf, isCallOf, isExpression, type NamedTable, type Query } from './tree.ts';

function namesIn(part: unknown, withNames: readonly string[]): string[] {
  if (typeof part !== 'object' || part === null) return [];
  const { cte_map, ...rest } = part as Partial<Query>;
  const entries = cte_map?.map ?? [];
  const before = (count: number): string[] => [
    ...withNames,
    ...entries.slice(0, count).map(({ key }) => key.toLowerCase()),
  ];
  const table = (part as NamedTable).type === 'BASE_TABLE' ? (part as NamedTable).qualified_name.path.join('.') : null;
  const checked = isExpression(part) && isCallOf(part, 'dynamic_table_check') ? argumentsOf(part)[0] : null;
  return [
    ...(table === null || withNames.includes(table.toLowerCase()) ? [] : [table]),
    ...(checked?.class === 'CONSTANT' ? [checked.literal.text] : []),
    ...entries.flatMap(({ value }, index) => namesIn(value, before(index))),
    ...Object.values(rest).flatMap((inner) => namesIn(inner, before(entries.length))),
  ];
}

/** The sources, transforms and dynamic tables that a query reads, in lowercase. */
export async function namesRead(engine: Engine, sql: string): Promise<string[]> {
  return [...new Set(namesIn(await parseQuery(engine, sql), []).map((name) => name.toLowerCase()))];
}
