import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { groupBy } from '../../src/base/lists.ts';
import { POSITION } from '../../src/engine/columns.ts';
import { address, log, plan, problemOf, run, runWithPosition, word } from './support.ts';

const sources = { b: 'base.blocks', x: 'base.receipt_transactions', eth: 'ethereum.blocks', t: 'base.erc20_transfers' };

const inBlock = (block) => ({
  block_number: block,
  block_hash: word(0xb000 + block),
  block_timestamp: 1_700_000_000 + block,
});
const inTransaction = (block, index) => ({ transaction_index: index, transaction_hash: word(block * 10 + index) });
const transaction = (block, index) => ({
  ...inBlock(block),
  hash: word(block * 10 + index),
  transaction_index: index,
  from_address: address(block * 10 + index),
});

const RAW = {
  b: [1, 2, 3].map((block) => ({ ...inBlock(block), miner: address(block) })),
  x: [transaction(1, 0), transaction(1, 1), transaction(2, 0), transaction(3, 0)],
  t: [
    log(1, 0, 1n, inTransaction(1, 0)),
    log(1, 1, 2n, inTransaction(1, 0)),
    log(1, 2, 3n, inTransaction(1, 1)),
    log(2, 0, 4n, inTransaction(2, 7)),
  ],
};

const pipeline = (sql, key = 'id') => ({ sources, transforms: { q: { sql, primaryKey: key.split(',') } } });
const valuesOf = async (sql) =>
  (await run(pipeline(sql), RAW)).map(({ id: _, ...row }) => Object.values(row).map(String).join(' '));

describe('joins', () => {
  const sender = 'right(from_address, 2) AS sender';

  test.each([
    [`SELECT t.id, amount, ${sender} FROM t JOIN x ON t.transaction_hash = x.hash`, ['1 0a', '2 0a', '3 0b']],
    [`SELECT t.id, amount, ${sender} FROM x JOIN t ON lower(hash) = transaction_hash`, ['1 0a', '2 0a', '3 0b']],
    [
      `SELECT t.id, amount, ${sender} FROM t LEFT JOIN x ON transaction_hash = hash AND amount > 1`,
      ['1 null', '2 0a', '3 0b', '4 null'],
    ],
    ['SELECT x.id, amount FROM t RIGHT JOIN x ON transaction_hash = hash', ['1', '2', '3', 'null', 'null']],
    [
      'SELECT t.id, block_number, x.transaction_index FROM t JOIN x USING (block_number) WHERE amount > 2',
      ['1 0', '1 1', '2 0'],
    ],
    [
      `SELECT l.id, right(miner, 1) AS miner, ${sender} FROM t l JOIN b ON b.number = l.block_number
        JOIN (SELECT * FROM x WHERE transaction_index = 1) y ON y.hash = l.transaction_hash`,
      ['1 0b'],
    ],
    [
      'SELECT p.id, p.amount, n.amount AS later FROM t p JOIN t n ON p.block_hash = n.block_hash AND p.amount < n.amount',
      ['1 2', '1 3', '2 3'],
    ],
  ])('%s', async (sql, expected) => {
    expect(await valuesOf(sql)).toEqual(expected);
  });

  test('both sources are read', async () => {
    const { outputs } = await plan(pipeline('SELECT t.* FROM t JOIN b ON number = block_number'));
    expect(outputs[0]).toMatchObject({ sources: ['t', 'b'], keyScope: 'row', blockColumn: 'block_number' });
  });

  test.each([
    ['t JOIN x ON sender = from_address', /different blocks/],
    ['t JOIN b ON block_number = number + 1', /different blocks/],
    ['t JOIN b ON block_number >= number', /different blocks/],
    ['t JOIN b ON block_number = number OR miner = sender', /different blocks/],
    ['t JOIN b ON block_number = block_number', /different blocks/],
    ['t JOIN b ON log_index = number', /different blocks/],
    ['t JOIN b ON transaction_hash = hash', /different blocks/],
    ['t JOIN (SELECT number FROM b UNION ALL SELECT size FROM b) ON block_number = number', /different blocks/],
    ['t JOIN eth ON block_number = number', /between base and ethereum/],
    ['t FULL JOIN b ON block_number = number', /^FULL JOIN/],
    ['t NATURAL JOIN x', /^NATURAL JOIN/],
    ['t ASOF JOIN b ON block_number >= number', /^ASOF JOIN/],
    ['t, b', /JOIN with no ON/],
    ['t JOIN b ON block_number = number WHERE id IS NULL', /Several inputs have a column id/],
    ['t JOIN b TABLESAMPLE 1% ON block_number = number', /^Sampling/],
  ])('%s is refused', async (from, message) => {
    const problem = await problemOf(pipeline(`SELECT t.id FROM ${from}`));
    expect(problem).toMatchObject({ message: expect.stringMatching(message), offset: expect.any(Number) });
  });
});

describe('UNNEST', () => {
  test.each([
    ['n FROM t CROSS JOIN UNNEST(range(log_index)) AS u (n)', ['0', '0', '1']],
    ['u.n, place FROM t, UNNEST([amount, 9]) WITH ORDINALITY AS u (n, place) WHERE amount = 4', ['4 1', '9 2']],
    ['n FROM t LEFT JOIN UNNEST(range(log_index)) AS u (n) ON TRUE', ['null', '0', '0', '1', 'null']],
    ['u FROM t CROSS JOIN UNNEST(CASE WHEN amount = 1 THEN [5, NULL] END) u', ['5', 'null']],
    ["u.* FROM t CROSS JOIN UNNEST([{k: 'a', v: amount}]) u WHERE v = 2", ['a 2']],
    ["q, p FROM t CROSS JOIN UNNEST([ROW('a', amount)]) u (p, q) WHERE q = 2", ['2 a']],
    ["s.v FROM t CROSS JOIN UNNEST([{k: 'a', v: amount}]) u (s) WHERE amount = 2", ['2']],
    ['n FROM t, UNNEST([[1, 2], [3]]) a (l), UNNEST(l) c (n) WHERE amount = 1', ['1', '2', '3']],
    ['unnest([1, 2]) + 1 AS a, unnest([7]) AS c FROM t WHERE amount = 1', ['2 7', '3 null']],
  ])('%s', async (rest, expected) => {
    expect(await valuesOf(`SELECT id, ${rest}`)).toEqual(expected);
  });

  test.each([
    ['t CROSS JOIN UNNEST(id) u', /takes a list/],
    ['t CROSS JOIN UNNEST([1]) u (a, b)', /1 columns, and 2/],
    ['t CROSS JOIN UNNEST([1]) u (_cm_item)', /reserved/],
    ['t LEFT JOIN UNNEST([1]) u ON u > 0', /ON TRUE/],
    ['t WHERE unnest([true])', /several rows/],
  ])('%s is refused', async (from, message) => {
    expect((await problemOf(pipeline(`SELECT id FROM ${from}`))).message).toMatch(message);
  });

  test.each([
    ['id', 'block'],
    ["id || '_' || CAST(n AS STRING)", 'block'],
    ['n || id', 'history'],
    ['block_number || n', 'history'],
  ])('the key %s repeats within a %s', async (key, scope) => {
    const sql = `SELECT ${key} AS id FROM t, UNNEST([1]) u (n) UNION ALL SELECT id FROM t`;
    expect((await plan(pipeline(sql))).outputs[0].keyScope).toBe(scope);
  });
});

test('after any joins, lists and unions, positions differ, batches do not matter, and keys keep their scope', async () => {
  const STEPS = [
    (from) => `SELECT id, block_number, transaction_hash, v || n AS v FROM ${from}, UNNEST([1, 2]) u (n)`,
    (from) => `SELECT id || n AS id, block_number, transaction_hash, v FROM ${from}, UNNEST([1, 11]) u (n)`,
    (from) => `SELECT * FROM ${from} UNION ALL SELECT * FROM ${from}`,
    (from) => `SELECT s.* FROM ${from} s JOIN b ON number = block_number`,
    (from) => `SELECT s.* FROM x JOIN ${from} s ON hash = transaction_hash`,
    (from) => `SELECT x.id, x.block_number, transaction_hash, v FROM x LEFT JOIN ${from} s USING (block_number)`,
    (from) =>
      `SELECT s.id, block_number, s.transaction_hash, v || amount AS v FROM ${from} s JOIN t USING (block_number)`,
  ];
  const scopes = new Set();
  const property = fc.asyncProperty(
    fc.array(fc.constantFrom(...STEPS), { minLength: 1, maxLength: 3 }),
    async (steps) => {
      const transforms = { s0: "SELECT id, block_number, transaction_hash, '' AS v FROM t" };
      for (const [index, step] of steps.entries()) transforms[`s${index + 1}`] = step(`s${index}`);
      const planned = await plan({ sources, transforms }).catch((error) => {
        // What a LEFT JOIN may have left NULL no longer tells the block.
        fc.pre(!/different blocks/.test(error.message));
        throw error;
      });
      const rowsOf = (blocks) =>
        runWithPosition(
          planned,
          Object.fromEntries(
            Object.entries(RAW).map(([name, raw]) => [name, raw.filter((row) => blocks.includes(row.block_number))]),
          ),
        );
      const rows = await rowsOf([1, 2, 3]);
      expect([...(await rowsOf([1])), ...(await rowsOf([2, 3]))]).toEqual(rows);
      expect(
        new Set(
          rows.map((row) =>
            Object.values(POSITION)
              .map((name) => row[name])
              .join(),
          ),
        ).size,
      ).toBe(rows.length);
      const { keyScope } = planned.outputs[0];
      scopes.add(keyScope);
      for (const same of keyScope === 'history' ? [] : groupBy(rows, ({ id }) => id).values()) {
        expect(keyScope === 'row' ? same.length : new Set(same.map((row) => row._cm_block)).size).toBe(1);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
  expect([...scopes]).toEqual(expect.arrayContaining(['row', 'block']));
});
