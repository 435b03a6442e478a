import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { Bus, EVERYONE, Unreachable } from '../../src/cluster/bus.ts';
import {
  type Postgres,
  pgbouncerProgram,
  query,
  realPostgres,
  startPgBouncer,
  startPostgres,
} from '../support/postgres.ts';
import { needs } from '../support/skip.ts';

const soon = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

needs(realPostgres).describe('the bus', () => {
  let postgres: Postgres;
  let url: string;
  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.createDatabase();
  });
  afterAll(() => postgres.close());

  async function join(options = {}) {
    const bus = await Bus.open({ connection: { connectionString: url }, key: 'k', ...options });
    onTestFinished(() => bus.close());
    return bus;
  }
  const echoing = async (options) => {
    const bus = await join(options);
    bus.serve('test', { echo: (value) => value, hang: () => new Promise(() => undefined) });
    return bus;
  };

  test('carries values of any size up to its limit, side by side, and no listener can read them', async () => {
    const [caller, callee, listener] = [await join(), await echoing(), new pg.Client(url)];
    const heard = [];
    await listener.connect();
    onTestFinished(() => listener.end());
    listener.on('notification', ({ payload }) => heard.push(Buffer.from(payload.split(' ')[1], 'base64')));
    const listening = await query(url, "SELECT query FROM pg_stat_activity WHERE query ~ 'LISTEN chain[m]irror'");
    for (const row of listening) await listener.query(row.query);

    const { echo } = caller.reach(callee.address, 'test');
    const lengths = [0, 1, ...Array.from({ length: 40 }, (_, index) => 5700 + index * 5), 2_000_000];
    const values = lengths.map((length) => ({ word: 'hunter2', bytes: randomBytes(length), limit: Infinity }));
    const answers = await Promise.all(values.map((value) => echo(value)));
    expect(answers.map(({ bytes }, index) => bytes.equals(values[index].bytes))).not.toContain(false);
    expect(answers[0]).toEqual(values[0]);
    await expect(echo(Buffer.alloc(17 * 2 ** 20))).rejects.toThrow('too large');
    await soon(() => expect(heard.length).toBeGreaterThan(lengths.length));
    expect(heard.filter((bytes) => bytes.includes('hunter2'))).toEqual([]);
  });

  test("keeps an error's kind and hint, between processes and within one", async () => {
    const [caller, callee] = [await join(), await join()];
    callee.serve('test', { fail: () => Promise.reject(transient('Spent.', { hint: 'Wait.', patient: true })) });
    for (const bus of [caller, callee]) {
      const failing = bus.reach(callee.address, 'test').fail();
      await expect(failing).rejects.toMatchObject({
        kind: 'transient',
        message: 'Spent.',
        hint: 'Wait.',
        patient: true,
      });
    }
  });

  test('tells everyone who has the key', async () => {
    const buses = [await join({ key: 'other' }), await join(), await join()];
    const heard = [];
    for (const [index, bus] of buses.entries()) bus.serve('news', { hear: (word) => heard.push(`${index} ${word}`) });
    buses[0].tell(EVERYONE, 'news').hear('a');
    buses[1].tell(EVERYONE, 'news').hear('b');
    await soon(() => expect(heard.toSorted()).toEqual(['0 a', '1 b', '2 b']));
  });

  test('gives up on a service that is not there, a process that is not, and a call past its deadline', async () => {
    const [caller, callee] = [await join({ tickMs: 250 }), await echoing()];
    await expect(caller.reach(callee.address, 'other').echo()).rejects.toThrow(Unreachable);
    await expect(caller.reach('nobody', 'test').echo()).rejects.toThrow(Unreachable);
    await expect(callee.reach(callee.address, 'test', { deadlineMs: 10 }).hang()).rejects.toThrow('took over');
  });

  needs({ pgbouncer: pgbouncerProgram }).test('refuses a pooler that would lose its calls', async () => {
    const pooler = await startPgBouncer(postgres);
    onTestFinished(pooler.close);
    const joining = join({ connection: { connectionString: pooler.through(url) }, tickMs: 50 });
    await expect(joining).rejects.toMatchObject({ kind: 'critical', hint: expect.stringContaining('session mode') });
  });

  test('fails a call whose answer a restart of the catalog has lost, and then goes on', async () => {
    const [caller, callee] = [await join(), await echoing()];
    let finish: () => void;
    callee.serve('slow', { work: () => new Promise((resolve) => (finish = resolve)) });
    const lost = caller
      .reach(callee.address, 'slow')
      .work()
      .catch((error) => error);
    await soon(() => expect(finish).toBeDefined());
    await postgres.stop();
    finish();
    await postgres.start();
    expect(await lost).toBeInstanceOf(Unreachable);
    await soon(async () => expect(await caller.reach(callee.address, 'test').echo(7)).toBe(7));
  });
});
