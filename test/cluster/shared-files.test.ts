import { execFileSync } from 'node:child_process';
import {
  closeSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { requireSharedSinks } from '../../src/control/apply/local-sinks.ts';
import { claimStorage, copyFilesIn } from '../../src/control/home/cluster-storage.ts';
import { Sweeper } from '../../src/control/upkeep/sweeper.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { readParquet } from '../../src/engine/parquet.ts';
import { homeAt } from '../../src/storage/home.ts';
import { storageAt } from '../../src/storage/shared/address.ts';
import { trim } from '../../src/storage/shared/cache.ts';
import { SharedStorage } from '../../src/storage/shared/storage.ts';
import { filesIn } from '../lake/mirrored.ts';

/** Machines that share a folder, and here a catalog in SQLite. */
async function rig() {
  const folder = mkdtempSync(join(tmpdir(), "chainmirror-o'shared-"));
  const shared = join(folder, 'shared');
  const catalog = await openCatalog(join(folder, 'catalog.db'));
  onTestFinished(() => catalog.destroy().then(() => rmSync(folder, { recursive: true, force: true })));
  const env = {
    CHAINMIRROR_CATALOG: 'postgres://unused.invalid',
    CHAINMIRROR_TEMPORAL: 'unused.invalid',
    CHAINMIRROR_KEY: 'k',
  };
  async function machine(name, { lake = shared, db = catalog } = {}) {
    mkdirSync(join(folder, name));
    const home = homeAt(join(folder, name), { ...env, CHAINMIRROR_LAKE: lake });
    const { files } = home;
    files.storage.guard(() => claimStorage(db, files.storage));
    const engine = await openEngine({ folders: [home.root], files });
    onTestFinished(() => engine.close());
    const pathOf = (file) => join(home.root, 'cache', file);
    return {
      ...{ home, files, engine, pathOf },
      async publish(stem, value = 1) {
        const draft = join(home.root, 'draft');
        await engine.run(`COPY (SELECT ${value} AS n) TO '${draft.replaceAll("'", "''")}' (FORMAT parquet)`);
        return relative(pathOf(''), await files.publish(draft, pathOf(stem)));
      },
      read: async (file) => (await engine.all(`SELECT n FROM ${readParquet([pathOf(file)])}`))[0].n,
    };
  }
  return { folder, shared, catalog, machine, one: await machine('one'), other: await machine('other') };
}

const age = (path, ms) => utimesSync(path, new Date(Date.now() - ms), new Date(Date.now() - ms));

test('two writers of one entry never share a name, and any machine reads what either has published', async () => {
  const { one, other } = await rig();
  const stem = 'pipelines/p/outbox/5-1';
  const files = [await one.publish(stem, 1), await other.publish(stem, 2), await other.publish(stem, 1)];
  expect(new Set(files).size).toBe(3);
  for (const { read } of [one, other]) expect(await Promise.all(files.map(read))).toEqual([1, 2, 1]);
  const streamed = other.engine.stream(`SELECT n FROM ${readParquet([other.pathOf(await one.publish(stem, 7))])}`);
  for await (const rows of streamed) expect(rows).toEqual([[7]]);
});

test('a damaged copy is never read: one in the cache is pulled again, and one in the storage is refused', async () => {
  const { one, other, shared } = await rig();
  const [good, segment, answers] = [
    await one.publish('lake/c-1/logs/0/0-9', 1),
    await one.publish('lake/c-1/logs/0/10-19', 2),
    await one.publish('pipelines/p/answers/c/0-9', 3),
  ];
  mkdirSync(other.pathOf('lake/c-1/logs/0'), { recursive: true });
  writeFileSync(other.pathOf(good), readFileSync(one.pathOf(segment)));
  expect(await other.read(good)).toBe(1);

  for (const file of [segment, answers]) writeFileSync(join(shared, file), readFileSync(one.pathOf(good)));
  await expect(other.read(segment)).rejects.toMatchObject({
    kind: 'transient',
    message: expect.stringContaining('has gone'),
  });
  expect(await one.files.has(one.pathOf(segment))).toBe(false);
  await expect(other.read(answers)).rejects.toThrow(`${answers} in ${shared} is damaged`);
  expect(existsSync(join(shared, answers))).toBe(true);
});

test('a folder that is not mounted has lost no file and takes none, and serves one catalog only', async () => {
  const { one, other, shared, folder, machine } = await rig();
  const file = await one.publish('lake/c-1/logs/0/0-9');
  await other.files.storage.ready();
  renameSync(shared, `${shared}-away`);
  const late = await machine('late');
  for (const { files, pathOf, publish } of [other, late]) {
    for (const call of [() => files.pull(pathOf(file)), () => files.has(pathOf(file)), () => publish('lake/0-1')]) {
      await expect(call()).rejects.toMatchObject({
        kind: 'transient',
        message: expect.stringContaining('not mounted'),
      });
    }
  }
  expect(existsSync(shared)).toBe(false);
  renameSync(`${shared}-away`, shared);
  expect(await late.read(file)).toBe(1);

  const db = await openCatalog(join(folder, 'another.db'));
  await expect((await machine('stranger', { db })).files.storage.list('lake/')).rejects.toThrow('another catalog');
  await db.destroy();
  writeFileSync(join(shared, 'chainmirror.json'), '{"format": 2}');
  await expect((await machine('old')).files.storage.ready()).rejects.toThrow('have format 2');
});

test('a folder that comes and goes has lost no file, however many calls are waiting', async () => {
  let calls = 0;
  const store = { has: async () => calls++ % 150 >= 50 };
  const storage = new SharedStorage({ place: 'shared', hint: '', isMounted: true, open: async () => store }, null);
  const asked = Array.from({ length: 100 }, (_, index) => storage.has(`${index}`).catch(({ kind }) => kind));
  expect(await Promise.all(asked)).not.toContain(false);
});

test('a file that was written while the folder was away does not count as stored', async () => {
  const store = { has: async (name) => name === 'chainmirror.json', upload: async () => {} };
  const storage = new SharedStorage({ place: 'shared', hint: '', isMounted: true, open: async () => store }, null);
  await expect(storage.upload('draft', 'lake/0-1')).rejects.toMatchObject({ kind: 'transient' });
});

test('a folder that hangs, as a mount whose server has gone, is told of, and leaves threads for the rest', async () => {
  const { one, other, shared } = await rig();
  const sound = await one.publish('lake/c-1/logs/0/0-9');
  await other.files.storage.ready();
  // Whoever opens a pipe waits for its other end.
  const pipe = join(shared, 'pipe');
  execFileSync('mkfifo', [pipe]);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const calls = Array.from({ length: 20 }, (_, index) =>
    other.files.storage.download('pipe', join(other.home.root, `${index}`)).catch((error) => error),
  );
  try {
    await vi.advanceTimersByTimeAsync(60_000);
    for (const error of await Promise.all(calls))
      expect(error).toMatchObject({ kind: 'transient', message: expect.stringContaining('has not answered') });
    const next = other.files.storage.has(sound).catch((error) => error.message);
    await vi.advanceTimersByTimeAsync(5000);
    expect(await next).toContain('has not answered');
    expect(await other.engine.all('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  } finally {
    const end = openSync(pipe, 'r+');
    rmSync(pipe);
    closeSync(end);
  }
  expect(await other.read(sound)).toBe(1);
});

test('the cache gives up its longest unused files, and none that a query holds', async () => {
  const { one } = await rig();
  const paths = [];
  for (const index of [0, 1, 2, 3]) paths.push(one.pathOf(await one.publish(`lake/c-1/logs/0/${index}-${index}`)));
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const { release } = await one.files.hold(readParquet([paths[0]]));
  for (const [index, path] of paths.entries()) age(path, 600_000 - index * 1000);
  vi.advanceTimersByTime(30_000);
  await vi.waitFor(() => expect(statSync(paths[0]).mtimeMs).toBeGreaterThan(Date.now() - 500_000), 30_000);
  release();

  expect(await trim(one.pathOf(''), 2 * statSync(paths[0]).size)).toBe(true);
  expect(paths.map(existsSync)).toEqual([true, false, false, true]);
  expect(await trim(one.pathOf(''), 0)).toBe(false);
  expect(paths.map(existsSync)).toEqual([true, false, false, false]);
  expect(await one.files.pull(paths[1])).toBe(true);
});

test('the sweep takes a file only if nothing named it at two looks, and leaves what is not ours', async () => {
  const { one, shared, catalog } = await rig();
  const name = (file) =>
    catalog
      .insertInto('answer_files')
      .values({
        pipeline: 'p',
        folder: 'c',
        file: file.split('/').at(-1),
        from_block: 0,
        to_block: 0,
        rows: 1,
        merged: 0,
      })
      .execute();
  const stem = 'pipelines/p/answers/c/0-0';
  const [named, slow] = [await one.publish(stem), await one.publish(stem)];
  for (const orphan of [stem, 'pipelines/p/outbox/1-1', 'lake/c-1/logs/0/0-9']) await one.publish(orphan);
  writeFileSync(join(shared, 'lake', 'export.parquet'), '');
  await name(named);
  const sweeper = new Sweeper();
  const sweepAt = async (minutes) => {
    await sweeper.sweep(catalog, one.files.storage, () => minutes * 60_000);
    return filesIn(shared).map((path) => relative(shared, path));
  };
  expect(await sweepAt(0)).toHaveLength(6);
  expect(await sweepAt(4)).toHaveLength(6);
  await name(slow);
  const fresh = await one.publish(stem);
  expect((await sweepAt(6)).sort()).toEqual([named, slow, fresh, 'lake/export.parquet'].sort());
});

test('the sweep keeps up with any rate of files that are soon spent', async () => {
  const { catalog } = await rig();
  const [files, sweeper] = [new Set(), new Sweeper()];
  const storage = { list: async () => [...files], remove: async (name) => files.delete(name) };
  const A_MINUTE = 1000;
  for (let minute = 0; minute < 60; minute++) {
    for (let index = 0; index < A_MINUTE; index++) files.add(`pipelines/p/outbox/${minute}-${index}.parquet`);
    expect(files.size).toBeLessThanOrEqual(10 * A_MINUTE);
    await sweeper.sweep(catalog, storage, () => minute * 60_000);
  }
});

test("an embedded home's files keep their names in a cluster", async () => {
  const { one, other, folder } = await rig();
  const embedded = homeAt(join(folder, 'one'), {});
  const source = one.pathOf(await one.publish('lake/c-1/logs/0/0-9', 4));
  await embedded.files.publish(source, join(embedded.pipeline('p').outbox, '3-1'));
  expect(await copyFilesIn(embedded, one.home)).toBe(1);
  expect(await other.read('pipelines/p/outbox/3-1.parquet')).toBe(4);
});

test('CHAINMIRROR_LAKE is read as users type it, and no error shows keys', async () => {
  for (const typed of ['s3://chain/a/b', ' S3://chain/a/b/\r', 's3://chain//a//b'])
    expect(storageAt(typed, {}).place).toBe('s3://chain/a/b/');
  for (const typed of ['lake', '~/lake', 's3://', 's3://id:hunter2@chain/a', 'https://hunter2/a', 's3://chain/../a'])
    expect(() => storageAt(typed, {})).toThrow(
      /^CHAINMIRROR_LAKE is neither s3:\/\/BUCKET\/PREFIX nor the absolute path of a folder\.$/,
    );
  await expect(storageAt('s3://chain', {}).open()).rejects.toThrow('no keys');
  const keys = { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' };
  await expect(storageAt('s3://chain', keys).open()).rejects.toThrow('nothing says where');
  await expect(storageAt('s3://chain', { ...keys, AWS_ENDPOINT_URL: 'minio:9000' }).open()).rejects.toThrow('http://');
});

test('a sink on a local path is refused in a cluster, unless it is mounted with the lake', async () => {
  const { one, folder, machine } = await rig();
  const sinksAt = (place) => [
    { name: 'table', type: 'sqlite', path: join(place, 'new', 'out.db') },
    { name: 'files', type: 'file', bucket: null, folder: join(place, 'out') },
    { name: 'bucket', type: 'file', bucket: 'chain', folder: '' },
  ];
  const refusedOn = ({ home }, place) =>
    requireSharedSinks(home, { sinks: sinksAt(place) }).then(
      () => [],
      ({ problems }) => problems.map(({ path }) => path[1]),
    );
  expect(await refusedOn(one, folder)).toEqual([]);
  expect(await refusedOn(one, '/dev')).toEqual(['table', 'files']);
  expect(await refusedOn(await machine('s3', { lake: 's3://chain' }), folder)).toEqual(['table', 'files']);
  expect(await refusedOn({ home: homeAt(folder, {}) }, '/dev')).toEqual([]);
});
