import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { asJsonLines } from '../../src/chain/endpoints/reply.ts';
import { selectDataset } from '../../src/datasets/dataset.ts';
import { findDataset } from '../../src/datasets/datasets.ts';
import { CHAIN_ORDER } from '../../src/engine/columns.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { selectFromJson } from '../../src/lake/tables.ts';

/** What each of some datasets makes of a node's objects, in chain order, with every value as text. */
export async function viewsOf(objects, ...names) {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-test-'));
  const engine = await openEngine({ folders: [folder] });
  try {
    const file = join(folder, 'objects.json');
    writeFileSync(file, asJsonLines(objects));
    const views = names.map(findDataset).map((dataset) => {
      const rows = selectDataset(dataset, `(${selectFromJson(dataset.table, file, 2 ** 24)})`);
      const columns = dataset.columns.map(({ name }) => `"${name}"::VARCHAR AS "${name}"`);
      return engine.all(`SELECT ${columns.join()} FROM (${rows}) ORDER BY ${CHAIN_ORDER.join()}`);
    });
    return await Promise.all(views);
  } finally {
    engine.close();
    rmSync(folder, { recursive: true });
  }
}

/** A pipeline that copies each of some sources into the SQLite table of its name. */
export const intoSqlite = (sources) => ({
  name: 'copy',
  apiVersion: 3,
  sources: Object.fromEntries(
    Object.entries(sources).map(([name, source]) => [name, { type: 'dataset', version: '1.0.0', ...source }]),
  ),
  sinks: Object.fromEntries(
    Object.keys(sources).map((name) => [`${name}_sink`, { type: 'sqlite', from: name, path: 'out.db', table: name }]),
  ),
});
