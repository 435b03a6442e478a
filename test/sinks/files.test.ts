import { randomBytes, randomUUID } from 'node:crypto';
import { copyFileSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { commit, finish, NO_CHANGE, readJournal } from '../../src/sinks/files/journal.ts';
import { tryS3 } from '../../src/sinks/files/s3-access.ts';
import { RowRefused } from '../../src/sinks/sink.ts';
import { folderStore } from '../../src/storage/stores/folder-store.ts';
import { auditing, faults } from '../audit/support.ts';
import { eventually } from '../support/eventually.ts';
import { BUCKET, MINIO_KEYS, startMinio, withMinio } from '../support/minio.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { seeded } from '../support/random.ts';
import { needs } from '../support/skip.ts';
import { HOSTILE, sorted } from './conformance-values.ts';
import { dataFiles, useFiles } from './files-rig.ts';
import { columnsOf, expectFailure, listOf, MAX_UINT256, positionAt, useRig } from './rig.ts';

const { root, rowsIn, download, all } = useFiles();
const rig = useRig();
const newFolder = () => join(root, randomUUID());

const define = (keys) =>
  toDefinition(
    { name: 'pipe', sources: { rows: { dataset_name: 'model.logs' } }, sinks: { out: { from: 'rows', ...keys } } },
    { cwd: root },
  ).sinks[0];

async function opened(path, keys = {}, context = {}, claim = 'take') {
  const sink = await rig.sinkFor(define({ type: 'file', format: 'parquet', path, ...keys }), context);
  await sink.open(claim);
  return sink;
}

const pairsIn = async (path) => sorted((await rowsIn(path)).map(({ id, amount }) => `${id}=${amount}`)).join(' ');
const inserts = (text) => text.split(' ').map((pair) => ['i', ...pair.split('=')]);

test("reads Goldsky's keys, and refuses those that could lose rows", () => {
  const legacy = { type: 'file', path: 's3://b1/a//b', format: 'CSV', secretName: 'S', rollingPolicyFileSize: '1MB' };
  expect(define({ ...legacy, rollingPolicyRolloverInterval: '1h', dedupColumn: 'hash' })).toMatchObject({
    ...{ bucket: 'b1', folder: 'a/b/', format: 'csv', confirmations: 'final', batching: { waitMs: 3_600_000 } },
    ...{ primaryKey: ['hash'], winner: { tie: 'first' } },
  });
  expect(() => define({ ...legacy, lww_column: 'block_number' })).toThrow(/not the sink's key/);
  expect(() => define({ ...legacy, secretName: null })).toThrow(/needs a secret/);
  expect(() => define({ ...legacy, path: 'b1/a' })).toThrow(/local folder/);
  expect(() => define({ type: 's3_sink', bucket: 'b1' })).toThrow(/needs credentials/);
});

test("chain text in a partition's name stays text", async () => {
  const path = newFolder();
  const values = [...HOSTILE, '..', '../../up', '/', 'a=b/c=d', '%2F', '*', 'null', '__HIVE_DEFAULT_PARTITION__', null];
  const columns = columnsOf({ id: 'int32', name: 'text' });
  const sink = await opened(path, { partition_columns: 'name' }, { columns });
  const rows = values.map((value, id) => [`${id}`, value]);
  await sink.send(rows.map((row) => ['i', ...row]));
  for (const name of dataFiles(path)) expect(name).toMatch(/^name=[\w%.~-]*\/part-[^/]+$/);
  expect(sorted((await rowsIn(path, ['name'])).map(({ id, name }) => [id, name]))).toEqual(sorted(rows));
  expect(await (await sink.reader()).compare(rows)).toMatchObject({ same: rows.length, narrowed: false });
  await expect(sink.send([['i', 99, 'x'.repeat(300)]])).rejects.toBeInstanceOf(RowRefused);
  await sink.send([['u', 0, 'moved'], ...rows.slice(1).map((row) => ['d', ...row])]);
  expect(await rowsIn(path, ['name'])).toEqual([{ id: '0', name: 'moved' }]);
});

test('Parquet has typed lists, and 256-bit values as their digits', async () => {
  const path = newFolder();
  const sink = await opened(path, {}, { columns: columnsOf({ id: 'int64', amount: 'wide', list: listOf('int32') }) });
  await sink.send([['i', 1, MAX_UINT256, '[1,2]']]);
  expect(await all(`FROM '${path}/*.parquet'`)).toEqual([{ id: 1n, amount: MAX_UINT256, list: [1, 2] }]);
});

test.each(['parquet', 'csv'])('a large batch is cut into %s files of about batch_size', async (format) => {
  const path = newFolder();
  const sink = await opened(path, { format, batch_size: '200KB' });
  await sink.send(Array.from({ length: 20_000 }, (_, at) => ['i', randomBytes(32).toString('hex'), at]));
  const sizes = dataFiles(path).map((name) => statSync(join(path, name)).size);
  expect(sizes.length).toBeGreaterThan(2);
  expect(Math.max(...sizes)).toBeLessThan(400_000);
  expect(await rowsIn(path)).toHaveLength(20_000);
});

test('a new start, with or without the position, puts its rows in place of the old', async () => {
  const path = newFolder();
  await (await opened(path)).send(inserts('a=1 b=2 c=3'));
  await (await opened(path)).send(inserts('a=4 b=2'), { position: positionAt(1, 2) });
  expect(await pairsIn(path)).toBe('a=4 b=2 c=3');
  rmSync(join(path, '_chainmirror'), { recursive: true });
  await expectFailure(opened(path, {}, { holdsTotals: true }), 'critical', /has rows already/);
  await (await opened(path, {}, { pipeline: 'heir' })).send(inserts('a=5 b=6 c=7'), { position: positionAt(1, 3) });
  expect(await pairsIn(path)).toBe('a=5 b=6 c=7');
  expect(dataFiles(path)).toHaveLength(1);
});

test('a second writer, another pipeline, another layout and an emptied folder are each noticed', async () => {
  const path = newFolder();
  const first = await opened(path);
  await first.send(inserts('a=1'));
  const second = await opened(path, {}, { writer: 'second' });
  await second.send(inserts('b=2'));
  await expectFailure(first.send(inserts('x=9')), 'critical', /taken over/);
  await expectFailure(opened(path, {}, { pipeline: 'other' }), 'critical', /sink out of pipeline pipe/);
  await expectFailure(opened(path, { format: 'csv' }), 'critical', /are not csv/);
  await expectFailure(opened(path, { partition_columns: 'id' }), 'critical', /partitioned by id/);
  expect(await pairsIn(path)).toBe('a=1 b=2');
  rmSync(path, { recursive: true });
  await expectFailure(second.send(inserts('c=3')), 'transient', /changed meanwhile/);
  expect(await second.open('keep')).toBeNull();
});

test.each([true, false])(
  'random changes and new starts leave one row for each key (keys repeat: %s)',
  async (keyRepeats) => {
    const [path, random, held] = [newFolder(), seeded(`files ${keyRepeats}`), new Map()];
    const open = () => opened(path, { partition_columns: 'amount' }, { keyRepeats });
    let [sink, epoch, known] = [await open(), 1, new Set()];
    for (let entry = 1; entry <= 25; entry++) {
      // A new start knows none of the rows, and calls each new when it makes it again.
      if (random.chance(0.15)) [sink, epoch, known] = [await open(), epoch + 1, new Set()];
      const [rows, blocks] = [[], []];
      for (const id of [...'abcdefgh'].filter(() => random.chance(0.35))) {
        const op = known.has(id) ? random.pick(['u', 'd']) : 'i';
        const block = keyRepeats || op === 'u' || !held.has(id) ? entry : held.get(id).block;
        rows.push([op, id, random.pick([1, 2])]);
        blocks.push(block);
        if (op === 'd') for (const some of [held, known]) some.delete(id);
        else {
          held.set(id, { block, amount: rows.at(-1)[2] });
          known.add(id);
        }
      }
      await sink.send(rows, { blocks, position: positionAt(entry, epoch) });
      const lines = (await rowsIn(path, ['amount'])).map(({ id, amount }) => `${id}=${amount}`);
      expect(lines.sort()).toEqual([...held].map(([id, { amount }]) => `${id}=${amount}`).sort());
    }
  },
);

test('a commit that is cut off at any step is whole or absent once the folder is opened again', async () => {
  const draft = (name, text) => {
    const path = newFolder();
    writeFileSync(path, `id,amount\n${text}\n`);
    return { name, path };
  };
  const outcomes = new Set();
  for (let steps = 0, isDone = false; !isDone; steps++) {
    const store = folderStore(newFolder());
    const additions = [draft('1.csv', 'a,1\nb,2'), draft('2.csv', 'c,3')];
    const first = await commit(store, null, { format: 1, entry: 1 }, { ...NO_CHANGE, additions });
    let left = steps;
    const cutOff =
      (call) =>
      (...given) =>
        left-- > 0 ? call(...given) : Promise.reject(transient('Cut off.'));
    const dying = Object.fromEntries(Object.entries(store).map(([name, call]) => [name, cutOff(call)]));
    const change = {
      ...{ removals: ['2.csv'], replacements: [draft('1.csv', 'b,2')] },
      additions: [draft('3.csv', 'a,4'), draft('4.csv', 'c,5')],
    };
    isDone = await commit(dying, first, { format: 1, entry: 2 }, change).catch(() => false);
    const ids = (await rowsIn(store.place)).map(({ id }) => id);
    expect(new Set(ids).size).toBe(ids.length);

    const { last } = await readJournal(store);
    await finish(store, last);
    await commit(store, last, last, NO_CHANGE);
    outcomes.add(`${last.entry}: ${await pairsIn(store.place)}`);
    expect(readdirSync(join(store.place, '_chainmirror'))).toHaveLength(1);
  }
  expect([...outcomes]).toEqual(['1: a=1 b=2 c=3', '2: a=4 b=2 c=5']);
});

test.each(['parquet', 'csv'])(
  'a reader of %s finds what was written, and repairs beside the writer',
  async (format) => {
    const path = newFolder();
    const types = { id: 'text', flag: 'boolean', amount: 'wide', tiny: 'double', bytes: 'binary', at: 'timestamp' };
    const rows = [...HOSTILE, 'a\0b'].map((text, at) => [
      ...[text, at % 2 === 0, MAX_UINT256, ['1e-18', 'nan', null][at % 3], '\\x00\\xFF', '2024-01-02 03:04:05.678'],
      JSON.stringify([text]),
    ]);
    const columns = columnsOf({ ...types, 'a "list"': listOf('text') });
    const sink = await opened(path, { format, partition_columns: 'flag' }, { columns });
    await sink.send(rows.map((row) => ['i', ...row]));
    const reader = await sink.reader();
    expect(await reader.compare(rows)).toMatchObject({ same: rows.length, narrowed: false });
    const wanted = [rows[0].with(2, '1'), rows[1].with(2, '1'), ...rows.slice(3), rows[2].with(0, 'new')];
    expect(await reader.compare(wanted)).toMatchObject({ changed: 2, missing: 1, extra: 1 });
    const overtaken = rows[1].with(2, '7');
    await reader.repair(wanted, { between: () => sink.send([['u', ...overtaken]]) });
    expect(await reader.compare(wanted.with(1, overtaken))).toMatchObject({ same: rows.length, narrowed: false });
  },
);

describe('the program', () => {
  async function scene(sinks, variables = {}) {
    const chain = Object.assign(new ModelChain(7, 'files'), { finality: 35 }).mine(100);
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), ...variables });
    const write = (source = {}) =>
      space.write({
        name: 'p',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', ...source } },
        transforms: {
          latest: { sql: 'SELECT recipient, amount FROM transfers', primary_key: 'recipient' },
          counts: { sql: 'SELECT address, count(*) AS amount FROM transfers GROUP BY address' },
        },
        sinks,
      });
    const upTo = (last) => chain.transfers().filter(({ block }) => block.number <= last);
    async function run(end_block, ...flags) {
      const { code, stderr } = await space.run('run', write({ end_block }), ...flags);
      expect(code, stderr).toBe(0);
    }
    return { chain, space, write, run, upTo, audit: auditing(space) };
  }
  const linesOf = (rows, key = 'id') => rows.map((row) => `${row[key]} ${row.amount}`).sort();

  test('a bounded run, a lost home, a new start and a repair each leave one row for each key', async () => {
    const [every, latest, totals] = [newFolder(), newFolder(), newFolder()];
    const { space, run, upTo, audit } = await scene({
      every: { type: 'file', from: 'transfers', path: every, format: 'parquet', partition_columns: 'address' },
      last: { type: 'file', from: 'latest', path: latest, format: 'csv' },
      totals: { type: 'file', from: 'counts', path: totals, format: 'csv' },
    });
    async function expectUpTo(block) {
      expect(linesOf(await rowsIn(every))).toEqual(linesOf(upTo(block)));
      const counts = TOKENS.map((token) => `${token} ${upTo(block).filter(({ address }) => address === token).length}`);
      expect(linesOf(await rowsIn(totals), 'address')).toEqual(counts);
      const lastOfEach = [...new Map(upTo(block).map((row) => [row.recipient, row])).values()];
      expect(linesOf(await rowsIn(latest), 'recipient')).toEqual(linesOf(lastOfEach, 'recipient'));
    }
    await run(40);
    await expectUpTo(40);
    rmSync(space.home, { recursive: true });
    await run(60);
    await expectUpTo(60);
    await run(50, '--start-over');
    await expectUpTo(50);

    const [lost, doubled] = dataFiles(every).map((name) => join(every, name));
    rmSync(lost);
    copyFileSync(doubled, doubled.replace(/\w{8}\.parquet$/, '00000000.parquet'));
    const report = await audit('p', '--repair');
    expect(report).toMatchObject({ code: 0, every: { outcome: 'repaired' }, last: { outcome: 'clean' } });
    expect(report.every.found.missing * report.every.found.extra).toBeGreaterThan(0);
    await expectUpTo(50);
  });

  test('only final blocks are written, and a reorg past finality takes its rows out of the files', async () => {
    const path = newFolder();
    const { chain, space, write, upTo } = await scene({
      out: { type: 'file', from: 'transfers', path, format: 'parquet', batch_flush_interval: '100ms' },
    });
    const running = space.start('run', write());
    const holdsFinal = () =>
      eventually(running, async () =>
        expect(linesOf(await rowsIn(path))).toEqual(linesOf(upTo(chain.head - chain.finality))),
      );
    await holdsFinal();
    // Long enough for the node to be asked anew what is final.
    chain.reorg(50, 90);
    await holdsFinal();
  });

  needs(withMinio).test('writes to S3 by either dialect, audits it, and tries its secret', async () => {
    const minio = await startMinio();
    onTestFinished(minio.close);
    const { endpoint } = minio.access;
    const secret = (more) => JSON.stringify({ type: 's3', region: 'us-east-1', ...minio.access, ...more });
    const inline = { access_key_id: MINIO_KEYS.accessKeyId, secret_access_key: `\${KEY}` };
    const { run, upTo, audit } = await scene(
      {
        mirror: { type: 'file', from: 'transfers', path: `s3://${BUCKET}/m`, format: 'csv', secret_name: 'S3' },
        turbo: { type: 's3_sink', from: 'transfers', bucket: BUCKET, prefix: 't', endpoint, ...inline },
      },
      { CHAINMIRROR_SECRET_S3: secret(), KEY: MINIO_KEYS.secretAccessKey },
    );
    await run(50, '--adopt');
    for (const prefix of ['m/', 't/'])
      expect(linesOf(await rowsIn(await download(minio, prefix)))).toEqual(linesOf(upTo(50)));
    const clean = { outcome: 'clean', same: upTo(50).length, found: faults() };
    expect(await audit('p')).toMatchObject({ code: 0, mirror: clean, turbo: clean });
    expect(await tryS3('S3', secret())).toMatch(/accepts the keys/);
    await expectFailure(tryS3('S3', secret({ secretAccessKey: 'hunter2' })), 'critical', /credentials were refused/);
  });
});
