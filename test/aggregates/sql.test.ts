import { expect, test, vi } from 'vitest';
import { selectMerged, selectTotals } from '../../src/transforms/aggregates/totals.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { seeded } from '../support/random.ts';
import { address, bound, define, engine, log, MAX, plan, problemOf, run, TOKEN, word } from '../transforms/support.ts';

const to = (holder) => ({ topic2: word(holder) });
const RAW = [log(1, 0, 5n, to(1)), log(1, 1, MAX - 9n, to(2)), log(2, 0, 2n, to(1)), log(3, 0, 9n, to(2))];

/** The sink's rows, from parts that were first merged for each value of `batch`, as the state's are. */
async function totals(transforms, raw = RAW, batch = '_cm_block') {
  const planned = await plan({ transforms: typeof transforms === 'string' ? { x: transforms } : transforms });
  const [output] = planned.outputs;
  const batches = selectMerged(output.totals, `SELECT *, ${batch} AS batch FROM (${bound(planned, raw)})`, ['batch']);
  const rows = await engine.all(`SELECT * FROM (${selectTotals(output.totals, batches)}) ORDER BY 1`);
  return rows.map((row) => output.columns.map(({ name }) => String(row[name])).join(' '));
}

test.each([
  ['sum(amount)', '7', String(MAX)],
  ['sum(-amount) + 1', '-6', String(1n - MAX)],
  ['count(*)', '2', '2'],
  ['count(CASE WHEN amount > 3 THEN 1 END)', '1', '2'],
  ['min(amount)', '2', '9'],
  ['max(-amount)', '-2', '-9'],
  ['max(amount) FILTER (WHERE block_number = 3)', 'null', '9'],
  ['count(*) FILTER (WHERE amount < 6)', '2', '0'],
  ['avg(block_number)', '1.500000000000000000', '2.000000000000000000'],
  ['avg(amount) FILTER (WHERE amount < 6)', '3.500000000000000000', 'null'],
  ['avg(CAST(log_index AS DOUBLE))', '0', '0.5'],
  ['sum(log_index * 0.5)', '0.0', '0.5'],
  ['min(amount * 0.5)', '1.0', '4.5'],
  ['max(right(block_hash, 2))', '02', '03'],
  ["CAST(max(to_timestamp(block_timestamp)) AS DATE) > DATE '2023-01-01'", 'true', 'true'],
])('%s', async (measure, first, second) => {
  expect(await totals(`SELECT recipient, ${measure} AS v FROM t GROUP BY recipient`)).toEqual([
    `${address(1)} ${first}`,
    `${address(2)} ${second}`,
  ]);
});

test.each(['1', 'holder', 'ALL', 'RIGHT(t.Recipient, 1)'])('GROUP BY %s', async (group) => {
  const sql = `SELECT right(recipient, 1) AS holder, sum(amount) AS got FROM t GROUP BY ${group} HAVING got < 10`;
  expect(await totals(sql)).toEqual(['1 7']);
});

test('a global aggregate, later steps, and a key that is made of the groups', async () => {
  expect(await totals({ x: { sql: "SELECT 'all' AS id, count(*) AS n FROM t", primaryKey: ['id'] } })).toEqual([
    'all 4',
  ]);
  const grouped = 'SELECT address, recipient, sum(amount) AS got FROM t GROUP BY 1, 2';
  const later = (id) => ({
    sql: `SELECT ${id} AS id, got * 2 AS twice FROM grouped WHERE got < 10`,
    primaryKey: ['id'],
  });
  expect(await totals({ grouped, later: later("address || '_' || recipient") })).toEqual([`${TOKEN}_${address(1)} 14`]);
  await expect(
    totals({ grouped, later: { sql: 'SELECT address FROM grouped', primaryKey: ['address'] } }),
  ).rejects.toThrow(/two groups have the same address/);
});

test('sums are exact, whatever the batches', async () => {
  const random = seeded(5);
  const amounts = Array.from({ length: 120 }, () => BigInt(random.int(1, 1e9)) << BigInt(random.int(0, 200)));
  // Each is taken back, but for the last, so a sum that rounded on the way would show it.
  const raw = [...amounts, ...amounts, 3n].map((amount, index) => log(index, index < 120 ? 0 : 1, amount));
  const signed = 'CASE WHEN log_index = 0 THEN amount ELSE -amount END';
  const sql = `SELECT address, sum(${signed}) AS wide, sum(CAST(${signed} AS DOUBLE) / 8) AS float FROM t GROUP BY 1`;
  for (const batch of ['0', '_cm_block % 7', '_cm_block // 50'])
    expect(await totals(sql, raw, batch)).toEqual([`${TOKEN} -3 -0.375`]);
});

test('groups within a block need no state', async () => {
  const transforms = { x: 'SELECT block_number, count(*) AS n, min(amount) AS least FROM t GROUP BY 1' };
  expect((await plan({ transforms })).outputs[0]).toMatchObject({ keyScope: 'block', blockColumn: 'block_number' });
  expect((await run({ transforms }, RAW)).map(Object.values).join(' ')).toBe('1,2,5 2,1,2 3,1,9');
  const busiest = { sql: "SELECT 'all' AS id, max(n) AS most FROM x", primaryKey: ['id'] };
  expect(await totals({ ...transforms, busiest })).toEqual(['all 2']);
});

test('a condition on a group narrows the fetch, and one on a total does not', async () => {
  const x = 'SELECT address, min(recipient) AS recipient FROM t GROUP BY 1';
  const y = `SELECT * FROM x WHERE address = '${TOKEN}' AND recipient = '${address(1)}'`;
  const [{ logFilter }] = (await plan({ transforms: { x, y } })).sources;
  expect([logFilter.addresses, logFilter.topics[2] ?? null]).toEqual([[TOKEN], null]);
});

test('totals keep their identity in another process', async () => {
  const transforms = {
    known: { type: 'dynamic_table', sql: 'SELECT sender FROM t', postgres: null },
    x: "SELECT recipient, count(*) AS n FROM t WHERE dynamic_table_check('known', recipient) GROUP BY 1",
  };
  const identity = async (planner) => (await planner(define({ transforms }), engine)).outputs[0].totals.identity;
  const first = await identity(planPipeline);
  vi.resetModules();
  expect(await identity((await import('../../src/transforms/planner.ts')).planPipeline)).toBe(first);
});

const SUMS = '(SELECT address, sum(amount) AS v FROM t GROUP BY 1)';

test.each([
  ['SELECT address, count(DISTINCT sender) AS v FROM t GROUP BY 1', /count\(DISTINCT/],
  ['SELECT address, sum(amount) OVER () AS v FROM t', /window function sum/],
  ['SELECT address, string_agg(sender) AS v FROM t GROUP BY 1', /aggregate string_agg/],
  ['SELECT address, sum(max(amount)) AS v FROM t GROUP BY 1', /aggregate max/],
  ['SELECT id FROM t WHERE count(*) > 1', /aggregate count/],
  ['SELECT address, sender FROM t GROUP BY 1', /sender is neither grouped/],
  ['SELECT * FROM t GROUP BY address', /^\* cannot/],
  ['SELECT address FROM t GROUP BY 2', /no column 2/],
  ['SELECT address FROM t GROUP BY ROLLUP (address)', /ROLLUP/],
  ['SELECT address, sum(sender) AS v FROM t GROUP BY 1', /sum takes numbers/],
  ['SELECT count(*) AS n FROM t', /no key/],
  [`SELECT address, max(v) AS v FROM ${SUMS} GROUP BY 1`, /^Another aggregate/],
  [`SELECT * FROM ${SUMS} UNION ALL SELECT * FROM ${SUMS}`, /UNION ALL is not supported after/],
  [`SELECT address, n FROM ${SUMS}, UNNEST([1, 2]) u (n)`, /^UNNEST is not supported after/],
  [`SELECT s.address FROM t JOIN ${SUMS} s ON s.address = t.address`, /join/i],
  [{ transforms: { x: { sql: `SELECT * FROM ${SUMS}`, primaryKey: ['v'] } } }, /key column v is not made of/],
  [
    {
      transforms: {
        known: { type: 'dynamic_table', sql: 'SELECT sender FROM t', postgres: null },
        x: `SELECT * FROM ${SUMS} WHERE dynamic_table_check('known', address)`,
      },
    },
    /^A dynamic table/,
  ],
  [{ transforms: { x: `SELECT * FROM ${SUMS}`, y: { type: 'throttle', from: 'x' } } }, /^A throttle/],
])('refuses %j', async (pipeline, message) => {
  expect((await problemOf(pipeline)).message).toMatch(message);
});
