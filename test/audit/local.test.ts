import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requireContinuation } from '../../src/control/audit/repair.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { auditing, faults } from './support.ts';

const COLUMNS = 'id, block_number, amount';
const sqliteSink = (from, table) => ({ type: 'sqlite', from, path: 'out.db', table });
const source = (chain, more) => ({ type: 'dataset', dataset_name: `${chain}.erc20_transfers`, ...more });

/** Every transfer, and each recipient's latest. */
const pipeline = (range, each = `SELECT ${COLUMNS} FROM transfers`) => ({
  name: 'p',
  apiVersion: 3,
  sources: { transfers: source('base', range) },
  transforms: {
    each: { sql: each, primary_key: 'id' },
    received: { sql: 'SELECT recipient, block_number, amount FROM transfers', primary_key: 'recipient' },
  },
  sinks: { every: sqliteSink('each', 'every'), latest: sqliteSink('received', 'latest') },
});

async function scene(seed, variables = {}) {
  const chain = new ModelChain(8453, seed).mine(120);
  const space = workspace({ CHAINMIRROR_RPC_BASE: await serveChain(chain), ...variables });
  const run = async (definition) => expect(await space.run('run', space.write(definition))).toMatchObject({ code: 0 });
  const contents = () => ['every', 'latest'].map((table) => space.sqlite(`SELECT * FROM ${table} ORDER BY 1`));
  const change = (statements) => statements.split(';').map((statement) => space.sqlite(statement));
  return { chain, space, run, contents, change, audit: auditing(space) };
}

test('each block is compared with the version that was in force, within the range asked for', async () => {
  const { chain, space, run, contents, change, audit } = await scene(1);
  await run(pipeline({ end_block: 59 }));
  await run(
    pipeline({ end_block: 110 }, "SELECT id, block_number, amount - 1 AS amount, 'new' AS note FROM transfers"),
  );
  const before = contents();
  expect(await audit('p')).toMatchObject({ code: 0, every: { outcome: 'clean', same: before[0].length } });

  const inRange = chain.transfers().filter(({ block }) => block.number >= 50 && block.number <= 70).length;
  const stale = before[1].find(({ block_number }) => block_number > 70).recipient;
  change(`UPDATE every SET amount = '7'; INSERT INTO every VALUES ('in', 60, '1', NULL), ('out', 900, '1', NULL);
    UPDATE latest SET block_number = 55 WHERE recipient = '${stale}'`);
  expect(await audit('p', '--from', '50', '--to', '70', '--repair', '--list', '2')).toMatchObject({
    code: 0,
    every: {
      outcome: 'repaired',
      found: faults(0, inRange, 1),
      differences: { length: 3 },
      blocks: [{ from: 50, to: 70 }],
    },
    latest: { outcome: 'repaired', found: faults(0, 1) },
  });

  const { code, stdout } = await space.run('pipeline', 'audit', 'P');
  expect(code).toBe(1);
  expect(stdout).toContain(`Found: 0 missing, ${before[0].length - inRange} changed, 1 extra.`);
  expect(stdout).toContain('only the table has the row with id = "out"');
  expect((await audit('pipeline.yaml', '--repair')).code).toBe(0);
  expect(contents()).toEqual(before);
});

test('rows that an earlier filter gave are neither extra nor missing', async () => {
  const { run, change, audit } = await scene(2);
  for (const token of TOKENS.slice(0, 2)) await run(pipeline({ end_block: 90, filter: `address = '${token}'` }));
  expect(await audit('p')).toMatchObject({ code: 0, every: { outcome: 'clean' }, latest: { outcome: 'clean' } });
  change('DELETE FROM every WHERE rowid IN (1, (SELECT max(rowid) FROM every))');
  expect((await audit('p', '--sink', 'every')).every.found).toEqual(faults(1));
});

test("a file checks another tool's table without touching it, and a repair deletes nothing there", async () => {
  const { chain, space, change, audit } = await scene(3);
  const rows = chain.transfers().filter(({ block }) => block.number >= 30);
  const recent = rows.find(({ block }) => block.number > chain.head - chain.finality);
  const values = rows
    .filter((row) => row !== rows[5] && row !== recent)
    .map((row) => `('${row.id}', '${row.block.number}', '${row.amount}', 1)`);
  change(`CREATE TABLE every (id TEXT PRIMARY KEY, block_number TEXT, amount TEXT, theirs INTEGER);
    INSERT INTO every VALUES ${values.join()}, ('orphan', '40', '1', 1)`);
  const file = space.write(pipeline({ start_at: 'latest' }));
  const bytes = () => readFileSync(join(space.folder, 'out.db'));
  const before = bytes();

  const found = await audit(file);
  expect(found).toMatchObject({
    code: 1,
    every: { found: faults(2, 0, 1), blocks: [{ from: rows[0].block.number, to: rows.at(-1).block.number }] },
    latest: { outcome: 'failed', notes: expect.arrayContaining([expect.stringContaining('does not exist')]) },
  });
  expect(bytes().equals(before)).toBe(true);

  const { code, every } = await audit(file, '--sink', 'every', '--repair');
  expect([code, every.remaining]).toEqual([1, faults(1, 0, 1)]);
  expect(every.notes.join()).toMatch(/not final.*holds no position/);
  expect(space.sqlite(`SELECT amount FROM every WHERE id = '${rows[5].id}'`)).toEqual([{ amount: rows[5].amount }]);
  expect(space.sqlite("SELECT name FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'")).toEqual([{ name: 'every' }]);
});

test('rows that were there before, and rows set aside, are no faults', async () => {
  const { chain, space, run, change, audit } = await scene(4);
  const [failing, refused] = chain.transfers().filter(({ block }) => block.number >= 10);
  change(`CREATE TABLE every (id TEXT PRIMARY KEY, block_number INTEGER, amount TEXT, n INTEGER,
      CHECK (id <> '${refused.id}' OR n = 0));
    INSERT INTO every VALUES ('earlier', 3, '1', 0), ('${refused.id}', ${refused.block.number}, '1', 0)`);
  const n = `CAST(CASE WHEN id = '${failing.id}' THEN 'x' ELSE '1' END AS INTEGER) AS n`;
  await run(pipeline({ start_at: 10, end_block: 90 }, `SELECT ${COLUMNS}, ${n} FROM transfers`));
  const { code, every } = await audit('p', '--repair');
  expect([code, every.outcome, every.same]).toEqual([0, 'clean', space.sqlite('SELECT id FROM every').length - 2]);
  expect(every.notes.join()).toContain("2 of the chain's rows");
});

test('two chains write one table, and one latest row', async () => {
  const other = new ModelChain(10, 6).mine(80);
  const { run, contents, change, audit } = await scene(5, { CHAINMIRROR_RPC_OPTIMISM: await serveChain(other) });
  const both = (columns) => `SELECT ${columns} FROM a UNION ALL SELECT ${columns} FROM b`;
  await run({
    ...pipeline({}),
    sources: { a: source('base', { end_block: 70 }), b: source('optimism', { end_block: 70 }) },
    transforms: {
      each: { sql: both(COLUMNS), primary_key: 'id' },
      received: { sql: both('recipient, amount'), primary_key: 'recipient' },
    },
  });
  const before = contents();
  change(`DELETE FROM every WHERE id = '${other.transfers()[0].id}'; UPDATE latest SET amount = '7'`);
  expect((await audit('p', '--to', '9')).every.notes.join()).toContain('--chain');
  expect((await audit('p', '--chain', 'base', '--to', '50')).every.outcome).toBe('clean');
  expect(await audit('p', '--repair')).toMatchObject({
    ...{ code: 0, every: { found: faults(1), blocks: { length: 2 } } },
    latest: { found: faults(0, before[1].length) },
  });
  expect(contents()).toEqual(before);
});

test('a repair goes ahead only while the writer has stayed on the fork that was compared', async () => {
  const at = (entry, number, hash, epoch = 1) => {
    const tracks = [{ chain: 'base', position: { number, hash }, earlier: null }];
    return { epoch, entry, checkpoint: JSON.stringify({ format: 1, epoch, tracks }) };
  };
  const subject = {
    chain: async () => ({ areCanonical: async (links) => links.map(({ hash }) => hash !== 'orphan') }),
  };
  const allows = (seen, now) =>
    requireContinuation(subject, seen, now).then(
      () => true,
      () => false,
    );
  expect(await allows(at(1, 5, 'a'), at(2, 6, 'b'))).toBe(true);
  expect(await allows(null, null)).toBe(true);
  for (const now of [at(2, 6, 'orphan'), at(2, 4, 'b'), at(2, 6, 'b', 2), null])
    expect(await allows(at(1, 5, 'a'), now)).toBe(false);
  expect(await allows(at(1, 5, 'orphan'), at(3, 6, 'b'))).toBe(false);
  expect(await allows(null, at(1, 5, 'a'))).toBe(false);
});
