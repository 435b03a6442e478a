import fc from 'fast-check';
import { expect, test } from 'vitest';
import { groupBy } from '../../src/base/lists.ts';
import { log, plan, problemOf, runWithPosition, word } from './support.ts';

const sources = {
  t: 'base.erc20_transfers',
  logs: 'base.logs',
  blocks: 'base.blocks',
  txs: 'base.receipt_transactions',
  eth: 'ethereum.logs',
  eth_txs: 'ethereum.receipt_transactions',
  fork: 'myfork.logs',
};
const keyed = (sql, key) => ({ sources, transforms: { x: { sql, primaryKey: key.split(',') } } });
const union = (...selects) => selects.map((select) => `SELECT ${select}`).join(' UNION ALL ');

test.each([
  ['SELECT id AS k FROM t', 'k', 'row'],
  ['SELECT number, miner FROM blocks', 'miner,number', 'row'],
  ["SELECT CONCAT('a', lower(id), '-x') AS k FROM t", 'k', 'row'],
  ['SELECT * FROM t', 'block_number,sender', 'block'],
  ['SELECT CAST(block_number AS STRING) AS k FROM t', 'k', 'block'],
  ['SELECT * FROM t', 'transaction_hash', 'history'],
  ['SELECT sender AS id FROM t', 'id', 'history'],
  ['SELECT left(id, 9) AS id FROM t', 'id', 'history'],
  ['SELECT block_number / 10 AS block_number FROM t', 'block_number', 'history'],
  ['SELECT CAST(number AS FLOAT) AS k FROM blocks', 'k', 'history'],
  [union('id FROM t', 'id FROM logs'), 'id', 'block'],
  [union("id || '-in' AS id FROM t", "id || '-out' FROM t"), 'id', 'row'],
  [union("id, 'in' AS side FROM t", "id, 'out' FROM t"), 'id,side', 'row'],
  [union('id, 1 AS side FROM t', 'id, 1.0 FROM t'), 'id,side', 'block'],
  [union('number FROM blocks', 'block_number FROM t'), 'number', 'block'],
  [union('hash FROM blocks', 'hash FROM txs'), 'hash', 'history'],
  [union('block_number a, log_index b FROM t', 'log_index, block_number FROM t'), 'a,b', 'history'],
  [union("block_number || '1' AS k FROM t", "block_number || '' FROM t"), 'k', 'history'],
  [union('id FROM logs', 'id FROM eth'), 'id', 'row'],
  [union('block_hash FROM logs', 'block_hash FROM eth'), 'block_hash', 'block'],
  [union('block_number FROM logs', 'block_number FROM eth'), 'block_number', 'history'],
  [union('id FROM txs', 'id FROM eth_txs'), 'id', 'history'],
  [union('id FROM logs', 'id FROM fork'), 'id', 'history'],
  [union('id, 1 AS chain FROM logs', 'id, 2 FROM fork'), 'chain,id', 'row'],
  [union('id, 1 AS chain FROM logs', 'id, 01 FROM fork'), 'chain,id', 'history'],
])('%s, keyed by %s, repeats within a %s', async (sql, key, scope) => {
  expect((await plan(keyed(sql, key))).outputs[0].keyScope).toBe(scope);
});

test('a key is inherited, matched in any case, and needed only by the sink', async () => {
  const transforms = {
    a: { sql: 'SELECT sender, amount FROM t', primaryKey: ['missing'] },
    b: { sql: 'SELECT sender AS Holder, amount FROM a', primaryKey: ['HOLDER'] },
    c: 'SELECT * FROM b',
  };
  expect((await plan({ transforms })).outputs[0].key).toEqual(['Holder']);
  expect((await plan({ transforms, sink: { from: 'a', primaryKey: ['amount'] } })).outputs[0].key).toEqual(['amount']);
  expect((await problemOf({ transforms, sink: { from: 'a' } })).path).toEqual(['transforms', 'a', 'primary_key']);
});

test('a missing key column gets a suggestion', async () => {
  expect(await problemOf({ sink: { primaryKey: ['sendr'] } })).toMatchObject({
    path: ['sinks', 'out', 'primary_key'],
    hint: 'Did you mean sender?',
  });
});

test('inputs with different keys give a union none', async () => {
  const transforms = { a: { sql: 'FROM t', primaryKey: ['sender'] }, x: union('* FROM a', '* FROM t') };
  expect((await problemOf({ transforms })).message).toMatch(/different keys/);
});

test('the scope of a key is never narrower than its rows show', async () => {
  const rowsOf = (salt) =>
    [1, 11, 111].flatMap((block) => [1, 11].map((index) => log(block, index, 1n, { block_hash: word(salt + block) })));
  const raw = { a: rowsOf(0), twin: rowsOf(0), other: rowsOf(1000), fork: rowsOf(0) };
  const chains = { a: 'base', twin: 'base', other: 'ethereum', fork: 'myfork' };
  const logSources = Object.fromEntries(Object.entries(chains).map(([name, chain]) => [name, `${chain}.logs`]));
  const cell = fc.constantFrom(
    ...['id', 'id', 'lower(id)', "id || '1'", "'1' || id", "id || 'a'", 'left(id, 9)', 'block_hash', 'address'],
    ...['CONCAT(block_number)', "block_number || '1'", "'1' || block_number", 'CONCAT(log_index)'],
    ...["'1'", "'11'", 'CAST(1 AS STRING)', "CONCAT(CAST('01' AS INT))", "'a'", "'A'", "lower('A')"],
  );
  const arm = fc.tuple(fc.constantFrom(...Object.keys(chains)), cell, cell);
  const seen = new Set();
  const arms = fc.array(arm, { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(arms, fc.constantFrom(['p'], ['p', 'q']), async (selects, primaryKey) => {
    const parts = union(
      ...selects.map(([from, p, q]) => `${p} AS q, ${q} AS p, '${chains[from]}' AS chain FROM ${from}`),
    );
    const transforms = { parts, x: { sql: 'SELECT q AS p, p AS q, chain FROM parts', primaryKey } };
    const planned = await plan({ sources: logSources, transforms });
    const { keyScope } = planned.outputs[0];
    seen.add(keyScope);
    if (keyScope === 'history') return;
    for (const rows of groupBy(await runWithPosition(planned, raw), (row) =>
      primaryKey.map((name) => row[name]).join(),
    ).values()) {
      expect(keyScope === 'row' ? rows.length : new Set(rows.map((row) => `${row.chain} ${row._cm_block}`)).size).toBe(
        1,
      );
    }
  });
  await fc.assert(property, { seed: 5, numRuns: 250 });
  expect(seen.size).toBe(3);
});

test.each([
  ['SELECT * FROM t', 'block_number'],
  ['SELECT id, number AS height FROM blocks', 'height'],
  ['SELECT id, CAST(block_number AS STRING) AS label, block_number AS n FROM t', 'n'],
  ['SELECT id, CAST(block_number AS STRING) AS label FROM t', 'label'],
  [union('id, number FROM blocks', 'id, block_number FROM t'), 'number'],
  [union('id, block_number FROM t', 'id, log_index FROM t'), null],
  ['SELECT id, block_number + 1 AS block_number FROM t', null],
  ["SELECT id, block_number || '0' AS block_number FROM t", null],
  ['SELECT id FROM t', null],
])('the block column of %s is %s', async (sql, name) => {
  expect((await plan(keyed(sql, 'id'))).outputs[0].blockColumn).toBe(name);
});
