import * as z from 'zod';
import { systemClock } from '../../base/clock.ts';
import { sumOf } from '../../base/lists.ts';
import { CONSOLE_MAX, runInConsole } from '../../control/lake-sql/console.ts';
import { DATASETS } from '../../datasets/datasets.ts';
import { inventoryOf } from '../../lake/inventory.ts';
import { lakesOf } from '../../lake/lake.ts';
import { operation, text, whole } from '../operation.ts';

const LEVELS = ['proven', 'linked', 'checked'] as const;
const RANGES_MAX = 200;

const stock = z.object({
  chain: z.string(),
  chain_id: z.number(),
  table: z.string(),
  addresses: z.array(z.string()).nullable().describe('Of its filter; null for all.'),
  topics: z.array(z.array(z.string()).nullable()),
  rows: z.number().describe('In its files, with any that a reorg has taken.'),
  bytes: z.number(),
  blocks: z.record(z.enum(LEVELS), z.number()),
  ranges: z
    .array(z.object({ from: z.number(), to: z.number(), level: z.enum(LEVELS) }))
    .describe(`The last ${RANGES_MAX}.`),
});

export const LAKE_OPERATIONS = {
  lakeContents: operation(
    'List what the lake holds, and at which level of proof',
    {},
    z.array(stock),
    async (_, { store }) => {
      const contents: z.output<typeof stock>[] = [];
      for (const lake of await lakesOf(store.catalog, store.home, systemClock)) {
        for (const { table, filter, rows, bytes, ranges } of await inventoryOf(lake)) {
          const at = (wanted: string): number =>
            sumOf(ranges, ({ from, to, level }) => (level === wanted ? to - from + 1 : 0));
          contents.push({
            ...lake.chain,
            table,
            addresses: filter.addresses && [...filter.addresses],
            topics: filter.topics.map((allowed) => allowed && [...allowed]),
            rows,
            bytes,
            blocks: { proven: at('proven'), linked: at('linked'), checked: at('checked') },
            ranges: ranges.slice(-RANGES_MAX),
          });
        }
      }
      return contents;
    },
  ),

  lakeTables: operation(
    'List the tables that a query on the lake can read',
    {},
    z.array(z.object({ name: z.string(), columns: z.array(z.string()) })),
    async (_, { store }) => {
      const held = await store.catalog
        .selectFrom('collections')
        .select(['chain', 'table'])
        .distinct()
        .orderBy('chain')
        .orderBy('table')
        .execute();
      return held.flatMap(({ chain, table }) =>
        DATASETS.filter((dataset) => dataset.table === table).map(({ name, columns }) => ({
          name: `${chain}.${name}`,
          columns: columns.map((column) => column.name),
        })),
      );
    },
  ),

  queryLake: operation(
    `Run one SELECT on the lake, for its first ${CONSOLE_MAX.rows} rows`,
    {
      sql: text,
      seconds: whole.min(1).max(CONSOLE_MAX.seconds).default(CONSOLE_MAX.seconds).describe('How long it may run.'),
    },
    z.object({
      columns: z.array(z.string()),
      rows: z
        .array(z.array(z.string().nullable()))
        .describe(`Each value as text, cut at ${CONSOLE_MAX.cellChars} characters.`),
      truncated: z.boolean().describe('There were more rows.'),
      milliseconds: z.number(),
    }),
    ({ sql, seconds }) => runInConsole(sql, seconds),
  ),
};
