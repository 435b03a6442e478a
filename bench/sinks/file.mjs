// Parquet in a folder, against DuckDB writing it from a table in memory.
import { closeSync, fsyncSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { COLUMNS } from '../rig.mjs';

export async function open({ folder }) {
  const duck = await (await DuckDBInstance.create()).connect();
  const pathOf = (place) => join(folder, place);
  return {
    keys: (place) => ({ type: 'file', path: pathOf(place), format: 'parquet' }),
    prepare: (place) => mkdirSync(pathOf(place)),
    async bare(place, rows) {
      const [text, path] = ['rows.txt', 'rows.parquet'].map((name) => join(pathOf(place), name));
      writeFileSync(text, rows.map((row) => `${row}\n`).join(''));
      const types = COLUMNS.map((name) => `${name}: '${name.startsWith('block_') ? 'BIGINT' : 'VARCHAR'}'`);
      await duck.run(`CREATE OR REPLACE TABLE rows AS FROM read_csv('${text}', header = false, columns = {${types}})`);
      return async () => {
        await duck.run(`COPY rows TO '${path}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)`);
        const file = openSync(path, 'r+');
        fsyncSync(file);
        closeSync(file);
      };
    },
    read: async (place) => (await duck.runAndReadAll(`SELECT ${COLUMNS} FROM '${pathOf(place)}/*.parquet'`)).getRows(),
    remove: (place) => rmSync(pathOf(place), { recursive: true }),
    close: () => duck.closeSync(),
  };
}
