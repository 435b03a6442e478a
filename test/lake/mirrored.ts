import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, renameSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect } from 'vitest';
import { openEngine } from '../../src/engine/engine.ts';
import { workspace } from '../support/program.ts';

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => path.endsWith('.parquet'))
    .map((path) => join(folder, path));

/** Has `eth_getLogs` leave out the logs that `chain.omits` picks, while that is set. Receipts stay honest. */
export function forgetful(chain) {
  const honest = chain.methods.eth_getLogs;
  chain.methods.eth_getLogs = (filter) => honest(filter).filter((log) => !chain.omits?.(log));
  return chain;
}

export const isLog =
  ({ id }) =>
  (log) =>
    id === `log_${log.blockHash}_${Number(log.logIndex)}`;

/** A home whose chain is `model`, with ways to fill its lake, to check it and to meddle with it. */
export function mirrored(chain, urls, name = 'model') {
  const space = workspace({ [`CHAINMIRROR_RPC_${name.toUpperCase()}`]: urls });
  const lake = join(space.home, 'lake');
  function catalog(sql) {
    const database = new DatabaseSync(join(space.home, 'catalog.db'), { timeout: 5000 });
    try {
      return database.prepare(sql).all();
    } finally {
      database.close();
    }
  }
  const pipelineOf = (dataset, options = { end_block: chain.head }, own = dataset) => ({
    name: own.replaceAll('_', '-'),
    apiVersion: 3,
    sources: { rows: { type: 'dataset', dataset_name: `${name}.${dataset}`, ...options } },
    sinks: { out: { type: 'sqlite', from: 'rows', path: join(space.folder, 'out.db'), table: own } },
  });
  const ids = (table) => space.sqlite(`SELECT id FROM ${table} ORDER BY id`).map(({ id }) => id);
  const segmentAt = (table, block) =>
    catalog(`SELECT segments.* FROM segments JOIN collections ON collections.id = collection
      WHERE "table" = '${table}' AND ${block} BETWEEN from_block AND to_block`)[0];
  return {
    space,
    lake,
    catalog,
    pipelineOf,
    ids,
    segmentAt,
    /** Runs a pipeline to its end, and answers its rows' ids. */
    async mirror(dataset, options = undefined, own = dataset) {
      const { code, stderr } = await space.run('run', space.write(pipelineOf(dataset, options, own)));
      expect(code, stderr).toBe(0);
      return ids(own);
    },
    async check(...flags) {
      const { code, stdout, stderr } = await space.run('dataset', 'check', name, '--output', 'json', ...flags);
      expect(stdout, stderr).not.toBe('');
      return { code, ...JSON.parse(stdout) };
    },
    repairs: () =>
      catalog(`SELECT from_block, to_block FROM retired WHERE reason = 'repair' ORDER BY from_block`).map(
        Object.values,
      ),
    /** Rewrites a segment as `SELECT … FROM rows`, with a digest that fits, as if it had been taken in that way. */
    async doctor(table, block, select) {
      const { id, file } = segmentAt(table, block);
      const [engine, path] = [await openEngine({ folders: [lake] }), join(lake, file)];
      const rows = await engine.run(`COPY (WITH rows AS (FROM '${path}') ${select}) TO '${path}.new' (FORMAT parquet)`);
      engine.close();
      renameSync(`${path}.new`, path);
      const digest = createHash('sha256').update(readFileSync(path)).digest('hex');
      catalog(`UPDATE segments SET rows = ${rows}, digest = '${digest}' WHERE id = ${id}`);
    },
    /** As if nothing in the lake had been touched for two minutes. */
    age() {
      const then = new Date(Date.now() - 120_000);
      catalog('UPDATE segments SET read_at = 0');
      for (const path of filesIn(lake)) utimesSync(path, then, then);
    },
  };
}

/** A home in which a transfer from the middle of final history is missing, as the node left it out. */
export async function withOmission(chain, urls) {
  const middle = chain.transfers().filter(({ block }) => block.number > chain.head / 2);
  // A pipeline compares a few blocks with their receipts, and so may notice by itself.
  for (const victim of middle.filter((_, index) => index % 7 === 0).slice(0, 10)) {
    const home = mirrored(chain, urls);
    chain.omits = isLog(victim);
    const ids = await home.mirror('erc20_transfers');
    chain.omits = null;
    if (!ids.includes(victim.id)) return { ...home, victim };
  }
  throw new Error('The pipeline noticed every omission.');
}
