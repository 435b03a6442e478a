import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { callAt } from '../../src/cli/client.ts';
import { eventually } from './eventually.ts';
import { ModelChain } from './model-chain.ts';
import { serveChain } from './model-node.ts';
import { query, startPostgres } from './postgres.ts';
import { workspace } from './program.ts';

export const tableSink = (from, table) => ({ type: 'postgres', from, secret_name: 'DB', schema: 'public', table });

/** Every transfer into NAME_every, and each recipient's latest into NAME_latest. */
export const twoSinks = (name, sql = 'SELECT id, amount FROM transfers') => ({
  name,
  apiVersion: 3,
  status: 'ACTIVE',
  sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers', version: '1.0.0' } },
  transforms: {
    each: { sql, primary_key: 'id' },
    received: { sql: 'SELECT recipient, amount FROM transfers', primary_key: 'recipient' },
  },
  sinks: { every: tableSink('each', `${name}_every`), latest: tableSink('received', `${name}_latest`) },
});

/** A process that has ended and that nobody has waited for counts as gone. */
export const isGone = (pid) => /^\s*(Z|$)/.test(spawnSync('ps', ['-o', 'stat=', '-p', `${pid}`]).stdout.toString());

export function sinksOf(chain, url) {
  const read = async (table, key) =>
    Object.fromEntries((await query(url, `SELECT * FROM ${table}`)).map((row) => [row[key], row.amount]));
  const wanted = (key) => Object.fromEntries(chain.transfers().map((row) => [row[key], row.amount]));
  return {
    async expectChain(name) {
      expect(await read(`${name}_every`, 'id'), name).toEqual(wanted('id'));
      expect(await read(`${name}_latest`, 'recipient'), name).toEqual(wanted('recipient'));
    },
    /** Has a write of each pipeline wait for a lock, and answers the function that releases it. */
    async hang(running, names) {
      const client = new pg.Client(url);
      client.on('error', () => undefined);
      await client.connect();
      onTestFinished(() => client.end());
      await client.query(`BEGIN; LOCK ${names.map((name) => `${name}_every`)} IN EXCLUSIVE MODE`);
      chain.mine(15);
      await eventually(running, async () =>
        expect(await query(url, 'SELECT DISTINCT relation FROM pg_locks WHERE NOT granted')).toHaveLength(names.length),
      );
      return () => client.query('COMMIT');
    },
  };
}

/** Keeps a Postgres for one `describe`. Answers a function that gives a test a chain, a database and a started server. */
export function useServers() {
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.close());

  return async (seed) => {
    const chain = new ModelChain(8453, seed).mine(120);
    const url = await postgres.createDatabase();
    const space = workspace({ CHAINMIRROR_RPC_BASE: await serveChain(chain) });
    const sinks = sinksOf(chain, url);
    let target = null;
    const server = {
      running: null,
      async start() {
        server.running = space.start('server', 'start', '--foreground', '--port', '0');
        const address = await server.until(() => server.running.stderr.match(/listening at (\S+)\./)[1]);
        target = { url: address, token: readFileSync(join(space.env.CHAINMIRROR_HOME, 'token'), 'utf8').trim() };
        Object.assign(server, target);
      },
      until: (check) => eventually(server.running, check),
      call: (operation, input = {}) => callAt(target, operation, input),
      apply: (definition) => server.call('applyPipeline', { definition }),
      view: (name) => server.call('pipelineStatus', { name }),
      reaches: (name, expected) =>
        server.until(async () => {
          const view = await server.view(name);
          expect(view, JSON.stringify(view)).toMatchObject(expected);
          return view;
        }),
      hang: (...names) => sinks.hang(server.running, names),
      async mirrors(...names) {
        for (const name of names) {
          await server.until(() => sinks.expectChain(name));
          await server.reaches(name, { status: 'ACTIVE', execution_status: 'RUNNING', request: null });
        }
      },
    };
    await server.start();
    await server.call('createSecret', { name: 'DB', value: url });
    return { chain, space, server, sinks, url };
  };
}
