import { beforeEach, expect, test } from 'vitest';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { counts } from './conformance-reading.ts';
import { sqlConformance } from './conformance-sql.ts';
import { HOSTILE } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, listOf, MAX_UINT256, pairs, positionAt } from './rig.ts';

/** A fresh table for each test, which is `$t` in the SQL given to `run`. `keys` are more of the sink's, as in a file. */
export function useTables(rig, type, server) {
  let count = 0;
  beforeEach(() => void count++);
  const name = () => `t${count}`;
  const fileKeys = () => ({ type, secret_name: 'OUT', table: name() });
  const secret = () => server().url();
  function make(context = {}, keys = {}) {
    const sinks = { out: { ...fileKeys(), ...keys, from: 'rows' } };
    const file = { name: 'pipe', sources: { rows: { dataset_name: 'model.logs' } }, sinks };
    return rig.sinkFor(toDefinition(file, { cwd: '.' }).sinks[0], { secret: secret(), ...context });
  }
  async function opened(context = {}, keys = {}) {
    const sink = await make(context, keys);
    await sink.open();
    return sink;
  }
  return { name, fileKeys, secret, make, opened, run: (sql) => server().run(sql.replaceAll('$t', name())) };
}

/**
 * What the ClickHouse and MySQL sinks share: positions, images and the audit. `create` makes a table of
 * the user's own, with `id`, `amount` and `note`. `ranking` are the keys by which the
 * highest `amount` wins.
 */
export function remoteConformance({ make, opened, held, run, create, ranking, fileKeys, secret }) {
  sqlConformance({ make, opened, held, run, create });

  test('refuses a writer with an earlier lease', async () => {
    await opened({ writer: '10:second' });
    await expectFailure((await make({ writer: '9:first' })).open('take'), 'critical', /taken over/);
  });

  test('stores its position, applies an entry once, and shuts out a writer that was taken over', async () => {
    const first = await make();
    expect(await first.open()).toBeNull();
    const position = { epoch: 2 ** 53, entry: 7, checkpoint: `{"a":"it's \\" \\\\ ?"}` };
    await first.send(changes('i', 'a=1'), { position });
    await first.send(changes('i', 'b=2'), { position });
    expect(await (await make({ writer: 'second' })).open()).toEqual(position);
    await expectFailure(first.send(changes('i', 'c=3')), 'critical', /taken over/);
    await expectFailure((await make()).open('keep'), 'critical', /taken over/);
    expect(await held()).toEqual(pairs('a=1'));
  });

  test("a table that has gone takes every pipeline's position with it", async () => {
    const other = await opened({ pipeline: 'other' });
    await other.send(changes('i', 'a=1'));
    await run('DROP TABLE $t');
    await expectFailure(other.send([]), 'transient', /dropped or replaced/);
    await create();
    await (await opened()).send(changes('i', 'a=2'));
    expect(await (await make({ pipeline: 'other' })).open('keep')).toBeNull();
    expect(await (await make()).open('keep')).toEqual(positionAt(1));
  });

  test('brings back a row that was there before, once, also after a restart', async () => {
    await create();
    await run(`INSERT INTO $t (id, amount, note) VALUES ('a', '${MAX_UINT256}', 'it''s mine')`);
    const sink = await opened({ keyRepeats: true });
    await sink.send(changes('i', 'a=1 c=3'));
    await sink.send(changes('u', 'a=4 c=5'));
    await sink.send(changes('i', 'a=4 c=5'), { repeat: true });
    const restarted = await opened({ keyRepeats: true, writer: 'second' });
    await restarted.send(changes('d', 'a=4 c=5'));
    expect(await held(['id', 'amount', 'note'])).toEqual([['a', MAX_UINT256, "it's mine"]]);
    await restarted.send(changes('d', 'a=4'));
    expect(await held()).toEqual([]);
  });

  test('overwrites, brings back and deletes more keys than a statement names', async () => {
    const columns = columnsOf({ id: 'text', block: 'int64', amount: 'wide' });
    const rows = (op, amount, length) => Array.from({ length }, (_, at) => [op, `k${at}`, at % 7, amount]);
    await (await opened({ columns, key: ['id', 'block'], pipeline: 'other' })).send(rows('i', 1, 9000));
    const sink = await opened({ columns, key: ['id', 'block'], keyRepeats: true });
    await sink.send(rows('i', 2, 11_000));
    await sink.send(rows('d', 2, 11_000));
    expect((await held(['amount'])).flat()).toEqual(Array(9000).fill('1'));
  });

  test('a row that was there before stays while it ranks higher', async () => {
    await create();
    await run("INSERT INTO $t (id, amount) VALUES ('a', '10'), ('b', '10'), ('c', '10')");
    const sink = await opened({}, ranking);
    await sink.send(changes('i', 'a=9 b=11 c=100 d=1'));
    expect(await held()).toEqual(pairs('a=10 b=11 c=100 d=1'));
    await sink.send([...changes('u', 'a=12 b=2'), ...changes('d', 'c=100')]);
    expect(await held()).toEqual(pairs('a=12 b=10 c=10 d=1'));
  });

  test('an audit finds unchanged whatever the sink wrote, and repairs it to the same', async () => {
    const struct = { kind: 'struct', fields: columnsOf({ 'a/b': 'double', on: 'boolean', all: listOf('wide') }) };
    const columns = columnsOf({
      ...{ id: 'text', block: 'int64', flag: 'boolean', amount: 'wide', tiny: 'double', small: 'float' },
      ...{ bytes: 'binary', at: 'timestamp', day: 'date', time: 'time', list: listOf('text'), struct },
      share: { kind: 'decimal', precision: 5, scale: 5 },
    });
    const rows = [...HOSTILE, 'a\0b'].map((text, at) => [
      ...[text, at, at % 2 === 0, MAX_UINT256, ['1e-18', '-0.0', '1e300', null][at % 4], '0.1', '\\x00\\xFF'],
      ...['2024-01-02 03:04:05.678', '2024-01-02', '01:02:03.5', at % 3 ? JSON.stringify([text, null]) : null],
      ...[at % 5 ? `{"a/b":1e-7,"on":true,"all":["${MAX_UINT256}"]}` : null, ['0.5', '-0.00001', '0'][at % 3]],
    ]);
    const sink = await opened({ columns, key: ['block', 'id'] });
    await sink.send(rows.slice(5).map((row) => ['i', ...row]));
    const reader = await sink.reader();
    expect(await reader.compare(rows.slice(5))).toEqual(counts(rows.length - 5));
    expect(await reader.compare(rows.slice(6, 9), 6, 8)).toEqual(counts(3));
    expect(await reader.highest(10)).toBe(10);
    const offByOne = rows.slice(0, -1).map((row) => row.with(3, `${BigInt(MAX_UINT256) - 1n}`));
    expect(await reader.compare(offByOne)).toMatchObject({ same: 0, missing: 5, changed: rows.length - 6, extra: 1 });
    await reader.repair(offByOne);
    expect(await reader.compare(offByOne)).toEqual(counts(offByOne.length));
    expect(await reader.view()).toMatchObject({ position: positionAt(1), isCreated: true, otherWriters: [] });
  });

  test('an audit does not see the rows that are added after it began', async () => {
    const sink = await opened();
    await sink.send(changes('i', 'a=1 b=2'));
    const write = () => sink.send(changes('i', 'c=3'));
    expect(await (await sink.reader()).compare(pairs('a=1 b=2'), undefined, undefined, write)).toEqual(counts(2));
  });

  test('the program fills a table, and its audit finds and repairs damage', async () => {
    const chain = new ModelChain(3, 'audited').mine(120);
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), CHAINMIRROR_SECRET_OUT: secret() });
    const file = space.write({
      name: 'pipe',
      sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest', end_block: 20 } },
      sinks: { out: { ...fileKeys(), from: 'transfers' } },
    });
    const codeOf = async (...words) => {
      const { code, stdout, stderr } = await space.start(...words).ended;
      return [code, stdout + stderr];
    };
    expect(await codeOf('run', file)).toEqual([0, expect.anything()]);
    const whole = await held();
    expect(whole.length).toBeGreaterThan(2);
    await run(`DELETE FROM $t WHERE id = '${whole[0][0]}'`);
    await run("INSERT INTO $t (id, amount, block_number) VALUES ('stray', '1', 3)");
    const [code, said] = await codeOf('pipeline', 'audit', file);
    expect([code > 0, said]).toEqual([true, expect.stringMatching(/1 missing.*1 extra/s)]);
    expect(await codeOf('pipeline', 'audit', file, '--repair')).toEqual([0, expect.anything()]);
    expect(await held()).toEqual(whole);
  });
}
