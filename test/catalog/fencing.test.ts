import { join } from 'node:path';
import { expect, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { CONTENTS, changes, PLAIN_TABLE, usePostgres } from '../sinks/postgres-rig.ts';
import { expectFailure } from '../sinks/rig.ts';
import { clusterVariables } from '../support/catalog.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query, realPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { sinksOf, twoSinks } from '../support/served.ts';
import { needs } from '../support/skip.ts';

needs(realPostgres).describe('in a cluster', () => {
  const db = usePostgres();
  const owner = (token, confirm = async () => undefined) => ({ writer: `${token}:owner`, lease: { token, confirm } });

  test.each([
    ['with its bookkeeping', ''],
    ['with nowhere to keep a position', 'GRANT SELECT, INSERT, UPDATE, DELETE ON t TO ROLE'],
  ])(
    'an owner of a Postgres sink %s, frozen before its commit, neither blocks nor undoes its successor',
    async (_, grants) => {
      await db.fresh();
      await db.sql(PLAIN_TABLE);
      const secret = grants ? (await db.role(grants)).secret : db.url;
      let confirm = async () => undefined;
      const old = await db.opened({ secret, ...owner(9, () => confirm()) });
      const neighbour = await db.opened({ secret, pipeline: 'other', ...owner(1) });
      let sending = null;
      const thaw = await new Promise((frozen) => {
        confirm = () => new Promise(frozen);
        sending = old.send(changes('i', 'a', 1));
      });
      const successor = await db.opened({ secret, ...owner(10) });
      await successor.send(changes('i', 'a', 2));
      thaw();
      await expectFailure(sending, 'transient', /Postgres/);
      const late = db.opened({ secret, ...owner(9, () => Promise.reject(transient('replaced'))) });
      await expectFailure(late, 'transient', /replaced/);
      await neighbour.send(changes('i', 'b', 3));
      expect(await db.values(CONTENTS)).toEqual(['a2', 'b3']);
    },
  );

  async function setUp(seed) {
    await db.fresh();
    const chain = new ModelChain(8453, seed).mine(120);
    const variables = {
      ...clusterVariables(await db.server.createDatabase(), join(workspace().folder, 'shared')),
      CHAINMIRROR_RPC_BASE: await serveChain(chain),
      CHAINMIRROR_SECRET_DB: db.url,
    };
    const machine = (more = {}) => {
      const space = workspace({ ...variables, ...more });
      return { ...space, file: space.write(twoSinks('pipe')) };
    };
    const sinks = sinksOf(chain, db.url);
    const mirrors = (running) => eventually(running, () => sinks.expectChain('pipe'));
    return { chain, sinks, machine, mirrors, catalog: variables.CHAINMIRROR_CATALOG };
  }

  test('a run outlasts a restart of the catalog; frozen inside a write, it is replaced, and ends on waking', async () => {
    const { chain, sinks, machine, mirrors, catalog } = await setUp(1);
    const [one, other] = [machine(), machine()];
    const old = one.start('run', one.file);
    await mirrors(old);
    const mining = setInterval(() => chain.mine(), 50);
    await db.server.stop();
    chain.reorg(20);
    await db.server.start().finally(() => clearInterval(mining));
    await mirrors(old);

    const release = await sinks.hang(old, ['pipe']);
    process.kill(old.pid, 'SIGSTOP');
    await release();
    chain.reorg(30, 40);
    const successor = other.start('run', other.file);
    await mirrors(successor);
    expect(await successor.stop()).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/lock timeout/) });
    const state = () =>
      query(
        catalog,
        'SELECT *, (SELECT count(*) FROM chainmirror_catalog.entries) FROM chainmirror_catalog.lanes ORDER BY id',
      );
    const before = await state();
    process.kill(old.pid, 'SIGCONT');
    expect(await old.ended).toMatchObject({ code: 1, stderr: expect.stringMatching(/taken over by another process/) });
    expect(await state()).toEqual(before);
    await sinks.expectChain('pipe');
  });

  test('wrong variables are named, and the password is never shown', async () => {
    const { machine, catalog } = await setUp(2);
    expect(await machine().run('secret', 'list')).toMatchObject({ code: 0 });
    const { secret: stranger } = await db.role();
    await db.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    const at = (url) => ({ CHAINMIRROR_CATALOG: url });
    for (const [variables, message] of [
      [{ CHAINMIRROR_KEY: 'hunter2' }, /not the key of this cluster/],
      [{ CHAINMIRROR_TEMPORAL: '', CHAINMIRROR_KEY: ' ' }, /CHAINMIRROR_TEMPORAL, CHAINMIRROR_KEY are not set/],
      [at('mysql://me:hunter2@db.invalid/x'), /not a Postgres URL/],
      [at('postgres://me:hunter2/x@db.invalid/x'), /CHAINMIRROR_CATALOG: it is not a valid URL/],
      [at(stranger.replace('hunter2', 'hunter2x')), /authentication failed.*\n.*password in CHAINMIRROR_CATALOG/],
      [at(stranger), /permission denied.*\n.*GRANT CREATE/],
      [at(catalog.replace(/\w+$/, 'latin')), /encoding LATIN1/],
      [at(`${catalog}_not`), /does not exist.*\n.*Create the database/],
    ]) {
      const { code, stderr } = await machine(variables).run('secret', 'list');
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(message) });
      expect(stderr).not.toMatch(/hunter2|\n +at /);
    }
  });
});
