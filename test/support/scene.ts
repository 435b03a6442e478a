import pg from 'pg';
import { afterAll, beforeAll, expect } from 'vitest';
import { tokenChain } from './anvil.ts';
import { eventually } from './eventually.ts';
import { query, startPostgres } from './postgres.ts';
import { workspace } from './program.ts';

/** Base's logs into the table `logs`. */
export const logsPipeline = (source = {}) => ({
  name: 'logs',
  apiVersion: 3,
  sources: { logs: { type: 'dataset', dataset_name: 'base.logs', version: '1.0.0', ...source } },
  sinks: { database: { type: 'postgres', from: 'logs', secret_name: 'DATABASE', schema: 'public', table: 'logs' } },
});

/** Block numbers and the like come back as numbers; `numeric` stays text. */
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

/**
 * Keeps a Postgres server for the tests of one `describe`. Answers a function that gives a test a chain, a database
 * and a workspace of its own, the last with both addresses set.
 */
export function useScenes() {
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.close());

  return async (chainOptions) => {
    // A test that failed may have left it stopped.
    await postgres.start();
    const [chain, url] = await Promise.all([tokenChain(chainOptions), postgres.createDatabase()]);
    const database = { url, query: (sql, values) => query({ connectionString: url, types }, sql, values) };
    const space = workspace({ CHAINMIRROR_RPC_BASE: chain.url, CHAINMIRROR_SECRET_DATABASE: url });
    const logsIn = (table) => database.query(`SELECT * FROM ${table} ORDER BY block_number, log_index`);
    /** Waits until a table holds the chain's logs, and nothing else. */
    async function matchesChain(running, table = 'logs') {
      const expected = await chain.logs();
      await eventually(running, async () => expect(await logsIn(table)).toEqual(expected));
    }
    return { chain, postgres, database, space, logsIn, matchesChain };
  };
}
