// Goldsky's postgres_aggregate, as a GROUP BY and a plain Postgres sink.
import * as z from 'zod';
import { accepted, choice, deduplicate, text } from '../keys.ts';
import { parseName, parsePostgresType } from '../values.ts';
import { sinkKind } from './kind.ts';
import { type PostgresSinkDefinition, postgres } from './postgres.ts';

const everyColumn = {
  from: text(parseName).nullish().describe("The input's column. By default, the one of the same name."),
  type: text(parsePostgresType).nullish().describe('Its Postgres type, if not the usual one.'),
};
const fn = choice(['sum', 'count', 'avg', 'min', 'max']).describe('The aggregate function.');

const keys = {
  secret_name: postgres.keys.secret_name,
  schema: postgres.keys.schema,
  agg_table: postgres.keys.table,
  landing_table: accepted('the pipeline keeps the totals, so no landing table is made'),
  group_by: z
    .record(z.string(), z.strictObject(everyColumn).nullable(), 'must be a map of columns')
    .nullish()
    .describe('The columns that tell the groups apart.'),
  aggregate: z
    .record(z.string(), z.strictObject({ fn, ...everyColumn }), 'must be a map of columns')
    .describe('The totals, such as "balance: {fn: sum, from: amount}".'),
  deduplicate,
};

interface Selected {
  name: string;
  sql: string;
  type?: string | null | undefined;
}

/** The key of a table without `group_by`. */
const GLOBAL_KEY: Selected = { name: 'key', sql: "'global'" };

const quoted = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

const transformOf = (sink: string): string => `${sink} totals`;

function columnsOf({
  group_by,
  aggregate,
}: z.output<z.ZodObject<typeof keys>>): Record<'groups' | 'totals', Selected[]> {
  const groups = Object.entries(group_by ?? {}).map(([name, own]) => ({
    name,
    sql: quoted(own?.from ?? name),
    type: own?.type,
  }));
  const totals = Object.entries(aggregate).flatMap(([name, { fn, from, type }]): Selected[] => {
    const value = from || fn !== 'count' ? quoted(from ?? name) : '*';
    if (fn !== 'avg') return [{ name, sql: `${fn}(${value})`, type }];
    return [
      { name: `${name}_sum`, sql: `sum(${value})`, type },
      { name: `${name}_count`, sql: `count(${value})` },
    ];
  });
  return { groups, totals };
}

export const postgresAggregate = sinkKind({
  about: 'A table of totals in PostgreSQL.',
  keys,
  transform(node, { name, from }, { refuse }) {
    const { groups, totals } = columnsOf(node);
    if (totals.length === 0) refuse('aggregate', 'names no column', 'Add one, such as "n: {fn: count}".');
    const key = groups.length > 0 ? groups : [GLOBAL_KEY];
    const list = [...key, ...totals].map((column) => `${column.sql} AS ${quoted(column.name)}`);
    const grouping = groups.length > 0 ? ` GROUP BY ${groups.map((_, index) => index + 1).join(', ')}` : '';
    const sql = `SELECT ${list.join(', ')} FROM ${quoted(from)}${grouping}`;
    return { name: transformOf(name), type: 'sql', sql, primaryKey: key.map((column) => column.name) };
  },
  define(node, base): PostgresSinkDefinition {
    const columns = Object.values(columnsOf(node)).flat();
    return {
      ...base,
      type: 'postgres',
      from: transformOf(base.name),
      primaryKey: null,
      winner: null,
      secretName: node.secret_name,
      schema: node.schema,
      table: node.agg_table,
      schemaOverride: Object.fromEntries(columns.flatMap(({ name, type }) => (type ? [[name, type]] : []))),
    };
  },
  destination: postgres.destination,
});
