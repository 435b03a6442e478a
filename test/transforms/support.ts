import { afterAll, expect } from 'vitest';
import { DefinitionError } from '../../src/definition/problem.ts';
import { POSITION, storageType } from '../../src/engine/columns.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { quoteName, quoteText } from '../../src/engine/quote.ts';
import { selectNothing } from '../../src/lake/tables.ts';
import { rawInput } from '../../src/transforms/plan.ts';
import { planPipeline } from '../../src/transforms/planner.ts';

export const engine = await openEngine({ folders: [] });
afterAll(() => engine.close());

export const word = (value) => `0x${BigInt(value).toString(16).padStart(64, '0')}`;
export const address = (value) => `0x${BigInt(value).toString(16).padStart(40, '0')}`;
export const capitals = (hex) => hex.replace(/[a-f]/g, (letter) => letter.toUpperCase());

export const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
export const TOKEN = address(0xabcdef);
export const MAX = 2n ** 256n - 1n;

/** A row of the raw logs table: an ERC-20 transfer, unless `changes` make it something else. */
export const log = (block, index, amount = 1n, changes = {}) => ({
  block_number: block,
  block_hash: word(0xb000 + block),
  block_timestamp: 1_700_000_000 + block,
  transaction_hash: word(0xfa00 + block),
  transaction_index: 0,
  log_index: index,
  repeat: 0,
  address: TOKEN,
  data: word(amount),
  topic0: TRANSFER,
  topic1: word(0xaa),
  topic2: word(0xbb),
  topic3: null,
  ...changes,
});

export function selectRaw(table, rows) {
  if (rows.length === 0) return selectNothing(table);
  const names = Object.keys(rows[0]);
  const cell = (value) => (typeof value === 'string' ? quoteText(value) : String(value));
  const values = rows.map((row) => `(${names.map((name) => cell(row[name]))})`);
  return `${selectNothing(table)} UNION ALL BY NAME SELECT * FROM (VALUES ${values}) raw(${names.map(quoteName)})`;
}

/** By default, one source `t` of transfers, and one sink on the last transform. */
export function define({ sources = { t: 'base.erc20_transfers' }, transforms = {}, sink = {}, dialect = 'mirror' }) {
  const nodes = (map, short) =>
    Object.entries(map).map(([name, node]) => ({ name, ...(typeof node === 'string' ? { [short]: node } : node) }));
  const from = Object.keys(transforms).at(-1) ?? Object.keys(sources).at(-1);
  return {
    name: 'test',
    dialect,
    sources: nodes(sources, 'dataset').map((source) => {
      const [chain, dataset] = source.dataset.split('.');
      return {
        startAt: { kind: 'earliest' },
        startBlock: null,
        endBlock: null,
        filter: null,
        ...source,
        chain,
        dataset,
      };
    }),
    transforms: nodes(transforms, 'sql').map((transform) => ({ type: 'sql', primaryKey: null, ...transform })),
    sinks: [{ name: 'out', type: 'blackhole', from, primaryKey: null, ...sink }],
  };
}

export const plan = (pipeline) => planPipeline(define(pipeline), engine);

/** The first output's query over raw rows, which are the same for every source or given by its name. */
export function bound({ sources, outputs }, raw) {
  const inputs = sources.map(
    ({ name, table }) => `${rawInput(name)} AS NOT MATERIALIZED (${selectRaw(table, raw[name] ?? raw)})`,
  );
  return `WITH ${inputs} SELECT * FROM (${outputs[0].query})`;
}

/** Rows in chain order, with their position. Also checks that the query gives the types that the plan declares. */
export async function runWithPosition(planned, raw) {
  const query = bound(planned, raw);
  expect((await engine.describe(query)).map(({ name, type }) => `${name} ${type}`)).toEqual([
    ...planned.outputs[0].columns.map(({ name, type }) => `${name} ${storageType(type)}`),
    ...Object.values(POSITION).map((name) => `${name} BIGINT`),
  ]);
  return engine.all(`${query} ORDER BY ${Object.values(POSITION)}`);
}

export async function run(pipeline, raw) {
  const rows = await runWithPosition(await plan(pipeline), raw);
  return rows.map((row) => Object.fromEntries(Object.entries(row).filter(([name]) => !name.startsWith('_cm_'))));
}

/** An expression's value for a transfer of each amount. */
export async function evaluate(expression, ...amounts) {
  const raw = (amounts.length > 0 ? amounts : [1n]).map((amount, index) => log(7, index, amount));
  return (await run({ transforms: { x: `SELECT id, ${expression} AS v FROM t` } }, raw)).map(({ v }) => v);
}

export async function problemOf(pipeline) {
  const error = await plan(typeof pipeline === 'string' ? { transforms: { x: pipeline } } : pipeline).catch((e) => e);
  if (error instanceof Error && !(error instanceof DefinitionError)) throw error;
  expect(error).toBeInstanceOf(DefinitionError);
  return error.problems[0];
}
