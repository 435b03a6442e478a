import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fc from 'fast-check';
import { sql } from 'kysely';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { waitForLock } from '../../src/catalog/locks.ts';
import { openPostgresState } from '../../src/catalog/postgres/open.ts';
import { ALL_LOGS } from '../../src/chain/log-filter.ts';
import { Lake } from '../../src/lake/lake.ts';
import { KeyedStore } from '../../src/pipeline/keyed/keyed-store.ts';
import { saveAside } from '../../src/pipeline/set-aside/set-aside.ts';
import { localFiles } from '../../src/storage/shared/shared-files.ts';
import { type Postgres, realPostgres, startPostgres } from '../support/postgres.ts';
import { needs } from '../support/skip.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';

const { test } = needs(realPostgres);
let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

async function open(catalog) {
  const state = await openPostgresState({ catalog, key: 'key', lake: '', temporal: '' });
  onTestFinished(() => state.catalog.destroy());
  return state;
}

/** Two processes, which start at once. */
async function pair() {
  const url = await postgres.createDatabase();
  return Promise.all([open(url), open(url)]);
}

const write = (db, pipeline) => db.insertInto('deleted').values({ pipeline, epoch: 1 }).execute();
const written = async (db) => (await db.selectFrom('deleted').selectAll().execute()).map(({ pipeline }) => pipeline);

test('a lease has one holder, and a higher token each time', async () => {
  const [one, other] = await pair();
  const first = await one.locks.take('a', { holder: 'one' });
  expect(await other.locks.take('a')).toBeNull();
  expect(await other.locks.take('a', { ticket: await other.locks.assign('a') })).toBeNull();
  expect(await other.locks.holdings('a')).toEqual([{ name: 'a', holder: 'one', token: first.token }]);
  await first.release();
  expect(await other.locks.holdings('a')).toEqual([]);
  expect((await other.locks.take('a')).token).toBeGreaterThan(first.token);
  expect(await first.regain()).toBeNull();
});

test('a holder that has been replaced writes nothing, even in a transaction that it had open', async () => {
  const [one, other] = await pair();
  const old = await one.locks.take('a', { ticket: await one.locks.assign('a') });
  const open = await old.catalog.startTransaction().execute();
  await write(open, 'old');
  const successor = await other.locks.take('a', { ticket: await other.locks.assign('a') });
  await write(successor.catalog, 'new');
  await expect(open.commit().execute()).rejects.toMatchObject({ kind: 'transient' });
  await open.rollback().execute();
  if (!old.lost.aborted) await once(old.lost, 'abort');
  await expect(write(old.catalog, 'old')).rejects.toMatchObject({ kind: 'transient' });
  expect(await written(one.catalog)).toEqual(['new']);
});

test('a follower that has been replaced publishes no segment', async () => {
  const [one, other] = await pair();
  const old = await one.locks.take('a', { ticket: await one.locks.assign('a') });
  const lake = new Lake(old.catalog, { lake: '', files: localFiles }, { name: 'base', id: 1 }, systemClock);
  const need = { table: 'logs', filter: ALL_LOGS };
  const add = (block) =>
    lake.add([
      {
        need,
        from: block,
        to: block,
        links: [],
        level: 'proven',
        endpoint: '',
        rows: 0,
        weight: 0,
        stored: { bytes: 0 },
      },
    ]);
  await add(1);
  await other.locks.assign('a');
  await expect(add(2)).rejects.toMatchObject({ kind: 'transient' });
  expect(await other.catalog.selectFrom('segments').select('to_block').execute()).toEqual([{ to_block: 1 }]);
});

test('only the newest ticket takes a lease, and a lease that is not renewed runs out', async () => {
  const url = await postgres.createDatabase();
  const proxy = await startTcpProxy(postgres.port);
  const [cutOff, other] = [await open(url.replace(`:${postgres.port}/`, `:${proxy.port}/`)), await open(url)];
  const [stale, ticket] = [await other.locks.assign('a'), await other.locks.assign('a')];
  expect(await other.locks.take('a', { ticket: stale })).toBeNull();
  const old = await cutOff.locks.take('a', { ticket, leaseMs: 500 });
  proxy.down();
  if (!old.lost.aborted) await once(old.lost, 'abort');
  await waitForLock(other.locks, 'a', new AbortController().signal, () => undefined);
  await proxy.up();
  expect(await old.regain()).toBeNull();
});

test('a holder whose commit goes unanswered writes no more, until it has taken its lease again', async () => {
  const proxy = await startTcpProxy(postgres.port);
  const { locks, catalog } = await open(
    (await postgres.createDatabase()).replace(`:${postgres.port}/`, `:${proxy.port}/`),
  );
  const lock = await locks.take('a');
  proxy.onSend = (chunk) => chunk.includes('COMMIT') && proxy.cut();
  await expect(write(lock.catalog, 'unknown')).rejects.toMatchObject({ kind: 'transient' });
  proxy.onSend = () => undefined;
  await expect(write(lock.catalog, 'never')).rejects.toMatchObject({ kind: 'transient' });
  await write((await lock.regain()).catalog, 'later');
  expect((await written(catalog)).filter((name) => name !== 'unknown')).toEqual(['later']);
});

test('transactions of several processes take turns, and one that stands still is ended', async () => {
  const states = await pair();
  const [{ catalog }, { catalog: frozen }] = states;
  await write(catalog, 'counter');
  const raise = async (db) => {
    const { epoch } = await db.selectFrom('deleted').select('epoch').executeTakeFirst();
    await db
      .updateTable('deleted')
      .set({ epoch: epoch + 1 })
      .execute();
  };
  await Promise.all(
    states.flatMap((state) => Array.from({ length: 20 }, () => state.catalog.transaction().execute(raise))),
  );
  const standing = await frozen.startTransaction().execute();
  await raise(standing);
  await catalog.transaction().execute(raise);
  await expect(standing.commit().execute()).rejects.toMatchObject({ kind: 'transient' });
  await standing.rollback().execute();
  expect(await catalog.selectFrom('deleted').select('epoch').execute()).toEqual([{ epoch: 42 }]);
});

test('a transaction in which a statement failed is not taken for committed', async () => {
  const { catalog } = await open(await postgres.createDatabase());
  const work = async (db) => {
    await write(db, 'lost');
    await sql`SELECT 1 / 0`.execute(db).catch(() => undefined);
  };
  await expect(catalog.transaction().execute(work)).rejects.toThrow(/rolled back/);
});

test('any text and any safe integer come back as they were, in the order of their bytes', async () => {
  const { catalog } = await open(await postgres.createDatabase());
  const texts = fc.array(fc.string({ unit: fc.constantFrom('\0', '\x01', '\x02', 'a', 'B', '\\', "'", 'é', '😀') }));
  const property = fc.asyncProperty(texts, fc.maxSafeInteger(), async (given, epoch) => {
    const rows = given.map((pipeline) => ({ pipeline, epoch, checkpoints: pipeline }));
    await catalog.deleteFrom('deleted').where('pipeline', 'not in', []).execute();
    if (rows.length > 0) await catalog.insertInto('deleted').values(rows).execute();
    const found = catalog.selectFrom('deleted').selectAll().where('pipeline', 'in', given).orderBy('pipeline');
    expect(await found.execute()).toEqual(
      rows.sort((a, b) => Buffer.from(a.pipeline).compare(Buffer.from(b.pipeline))),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
  const inserted = catalog.insertInto('deleted').values({ pipeline: '', epoch: 1.75 }).returning('epoch');
  expect(await inserted.execute()).toEqual([{ epoch: 2 }]);
});

test('keys and members may be longer than an index takes', async () => {
  const { catalog } = await open(await postgres.createDatabase());
  const key = JSON.stringify([randomBytes(10_000).toString('hex')]);
  const store = new KeyedStore(catalog, 1);
  const first = { key, chain: 'c', slot: 5, block: 5, rank: '1', row: '{}' };
  const second = { ...first, rank: '2' };
  await store.add([second, first]);
  expect(await store.of([key])).toEqual([second]);
  await store.settle({ chain: 'c', settled: 5 });
  expect(await store.of([key])).toEqual([{ ...second, slot: -1 }]);
  for await (const keys of store.keys(1)) await store.forget(keys);
  expect(await store.of([key])).toEqual([]);

  const aside = { stage: 'sink', identity: key, chain: 'c', block: 1, cause: '', row: '' };
  for (const rows of [[aside, aside], [aside]]) await saveAside(catalog, { id: 1 }, rows, 0);
  expect(await catalog.selectFrom('set_aside').select('identity').execute()).toEqual([{ identity: key }]);
  const member = { lane: 1, chain: 'c', table: 't', value: key, block: 1, kind: 'added', born: 0, died: 0, mends: 0 };
  expect(await catalog.insertInto('members').values(member).returningAll().execute()).toEqual([member]);
});
