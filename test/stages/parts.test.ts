import { mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { parseDeclaredType } from '../../src/definition/declared-type.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { quoteText } from '../../src/engine/quote.ts';
import { readRows, selectItems } from '../../src/pipeline/lines.ts';
import { catalogIndex } from '../../src/pipeline/stages/answer-index.ts';
import { AnswerStore } from '../../src/pipeline/stages/answer-store.ts';
import { fitRow, Misfit, quoteLongNumbers } from '../../src/pipeline/stages/fit.ts';
import { RateLimiter } from '../../src/pipeline/stages/rate-limiter.ts';
import { localFiles } from '../../src/storage/shared/shared-files.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { selectTypedAnswers } from '../../src/transforms/stages/answer-sql.ts';
import { Simulator, source, transform } from '../pipeline/simulator.ts';
import { ModelChain } from '../support/model-chain.ts';

const folder = mkdtempSync(join(tmpdir(), 'chainmirror-stages-'));
const engine = await openEngine({ folders: [folder] });
afterAll(() => {
  engine.close();
  rmSync(folder, { recursive: true });
});

const TYPES =
  'string boolean smallint int bigint u256 float double bytes date time timestamp decimal(5,2) decimal(2,2) array<int>';

test.each([...TYPES.split(' '), 'row<a string, b array<bytes>>', 'a wide decimal'])(
  'whatever is accepted as %s can be read as that',
  async (name) => {
    const { type } =
      name === 'a wide decimal' ? { type: { kind: 'decimal', precision: 96, scale: 18 } } : parseDeclaredType(name);
    const columns = [{ name: 'x', type }];
    const edges = [
      '2023-02-29',
      '0000-01-01',
      '2024-02-29 24:00',
      '9999-12-31T23:59:59.999999999-01:00',
      '2024-01-01 10:00',
      '23:59',
      '0x',
      '0xAb',
      'TRUE',
    ];
    const values = fc.sample(
      fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.double(), fc.integer(), fc.string({ unit: 'binary' })),
      { seed: 1, numRuns: 400 },
    );
    const rows = [
      ...values,
      ...edges,
      '\ud800',
      999.994,
      999.995,
      -0.001,
      32_768,
      3.5e38,
      [1, null],
      { A: 1, b: ['00'] },
    ].flatMap((x) => {
      try {
        return `(${quoteText(fitRow({ x }, columns))})`;
      } catch (error) {
        if (error instanceof Misfit) return [];
        throw error;
      }
    });
    const read = await engine.all(
      `SELECT x::VARCHAR AS x FROM (${selectTypedAnswers(`(VALUES ${rows}) t("row")`, columns)})`,
    );
    expect(read.filter(({ x }) => x !== null).length).toBe(rows.filter((row) => row !== "('{}')").length);
    expect(read.some(({ x }) => x !== null)).toBe(true);
  },
);

test('a long number keeps its digits, and text that looks like one is left alone', () => {
  const check = (number, text) => {
    const [first, second] = JSON.parse(quoteLongNumbers(`[${number},${JSON.stringify(`${text}:${number}`)}]`, true));
    expect([String(first), second]).toEqual([String(number), `${text}:${number}`]);
  };
  fc.assert(fc.property(fc.bigInt(), fc.string(), check), { seed: 1 });
});

test('any text goes to DuckDB and comes back as it was, also one of 40 MB', async () => {
  const texts = [
    ...fc.sample(fc.string({ unit: 'binary' }), { seed: 1, numRuns: 500 }),
    ...['', '\t\r\n\0', '"\\', '#', '\ufeff', '\u2028', 'é'.repeat(2e7)],
  ];
  const items = selectItems(join(folder, 'in'), { text: 'VARCHAR' }, texts, (text) => JSON.stringify({ text }));
  const back = (query) => readRows(engine, query, join(folder, 'out'), ([blank, json]) => blank + JSON.parse(json));
  const read = await back(`SELECT '', to_json(text) FROM (${items})`);
  expect(texts.findIndex((text, index) => text !== read[index])).toBe(-1);
  expect(await back(`SELECT '', to_json(text) FROM (${items}) WHERE false`)).toEqual([]);
});

test('answers written a few at a time are merged into few files, each kept once', async () => {
  const own = join(folder, 'answers');
  const catalog = await openCatalog(join(folder, 'catalog.db'));
  const store = new AnswerStore(own, localFiles, catalogIndex(catalog, { pipeline: 'p', folder: 'answers' }));
  for (let block = 0; block < 100; block++)
    await store.add(engine, folder, [{ block, digest: 'd', rows: block % 2 ? [] : ['{}'] }]);
  expect(readdirSync(own).length).toBeLessThan(35);
  const found = await engine.all(
    `SELECT block::INT AS block FROM (${await store.select({ from: 10, to: 98 })}) ORDER BY 1`,
  );
  expect(found).toEqual(Array.from({ length: 89 }, (_, index) => ({ block: 10 + index })));

  // Rows whose file has gone are answered anew, and the old answers do not count again when it is put back.
  const lostIn = (name) => name.startsWith('99-99-');
  const lost = join(own, readdirSync(own).find(lostIn));
  renameSync(lost, `${lost}-away`);
  await store.add(engine, folder, [{ block: 99, digest: 'd', rows: ['{"c0":"anew"}'] }]);
  renameSync(`${lost}-away`, lost);
  expect(await engine.all(`SELECT row FROM (${await store.select({ from: 99, to: 99 })})`)).toEqual([
    { row: '{"c0":"anew"}' },
  ]);
  await catalog.destroy();
});

test('a throttle passes one batch in each interval, and a larger one takes several turns', async () => {
  const [clock, times] = [
    { now: () => clock.at, sleep: async (ms) => Object.assign(clock, { at: clock.at + ms }), at: 0 },
    [],
  ];
  const meter = new RateLimiter({ rows: 10, intervalMs: 1000 }, clock);
  for (const rows of [10, 1, 0, 25, 3])
    await meter.admit(rows, new AbortController().signal).then(() => times.push(clock.at));
  expect(times).toEqual([0, 1000, 1000, 2000, 5000]);
});

test('behind a throttle, a sink gets every row, in batches no larger than allowed and an interval apart', async () => {
  const chain = new ModelChain(7, 'throttle').mine(150);
  const sim = new Simulator({ left: chain });
  onTestFinished(() => sim.close());
  const [hour, sent] = [3_600_000, [0]];
  sim.onPoint = (point) => point === 'after sink write' && sent.push(sim.sent.get('rows'));
  const startedAt = sim.order().at;
  await sim.catchUp({
    sources: [source('transfers', 'left', 'erc20_transfers')],
    transforms: [
      {
        name: 'slow',
        type: 'throttle',
        from: 'transfers',
        primaryKey: null,
        maxBatchSize: 15,
        minBatchIntervalMs: hour,
      },
    ],
    sinks: [sim.sqliteSink('rows', 'slow')],
  });
  const batches = sent
    .slice(1)
    .map((rows, index) => rows - sent[index])
    .filter(Boolean);
  expect(sim.query('SELECT id FROM rows')).toHaveLength(chain.transfers().length);
  expect(Math.max(...batches)).toBeLessThanOrEqual(15);
  expect(sim.order().at - startedAt).toBeGreaterThanOrEqual((batches.length - 1) * hour);
});

const table = (sql) => ({ name: 'set', type: 'dynamic_table', postgres: null, sql });
const checking = (name, from = 'logs') =>
  transform('last', null, `SELECT id FROM ${from} WHERE dynamic_table_check(${name}, address)`);
const script = (code, more) => ({
  name: 'last',
  type: 'script',
  from: 'logs',
  language: 'typescript',
  script: code,
  schema: null,
  ...more,
});
const ADDRESSES = table('SELECT address FROM logs');

test.each([
  [[ADDRESSES, checking("'sett'")], 'There is no dynamic table named sett'],
  [[ADDRESSES, checking('id')], 'takes the name of a dynamic table'],
  [[ADDRESSES, checking("'set'", 'others')], 'cannot be checked on another chain'],
  [[ADDRESSES, transform('last', null, 'SELECT * FROM "set"')], 'has no rows to read'],
  [[table('SELECT id FROM last'), checking("'set'")], 'cycle: set reads last reads set'],
  [[table('SELECT id, address FROM logs'), checking("'set'")], 'gives one column'],
  [[table('SELECT log_index FROM logs'), checking("'set'")], 'holds text, not BIGINT'],
  [[script('function invoke(data: any) { return (; }')], 'not valid typescript'],
  [[script("import fs from 'node:fs';\nconst invoke = () => fs;")], 'cannot import'],
  [[script('function run() {}')], 'no function named invoke'],
  [[script('function invoke() {}', { primaryKey: ['idd'] })], 'There is no column idd'],
])('%#: a mistake in a stage is refused when the file is checked', async (transforms, message) => {
  const sources = [source('logs', 'left', 'raw_logs'), source('others', 'right', 'raw_logs')];
  const sinks = [{ name: 'out', type: 'blackhole', from: 'last', primaryKey: null }];
  await expect(planPipeline({ name: 'p', sources, transforms, sinks }, engine)).rejects.toThrow(message);
});
