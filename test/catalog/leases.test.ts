import { once } from 'node:events';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { openPostgresState } from '../../src/catalog/postgres/open.ts';
import { type Postgres, realPostgres, startPostgres } from '../support/postgres.ts';
import { needs } from '../support/skip.ts';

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
