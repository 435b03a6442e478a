// Parquet in a folder, against DuckDB writing it from a table in memory.
import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { COLUMNS } from '../rig.mjs';

export async function open({ folder }) {
  const duck = await (await DuckDBInstance.create()).connect();
  const pathOf = (place) => join(folder, place);
  return {
    keys: (place) => ({ type: 'file', path: pathOf(place), format: 'parquet' }),
    prepare: (place) => mkdirSync(pathOf(place)),
    async bare(rows) {
      const text = pathOf('rows.txt');
      writeFileSync(text, rows.map((row) => `${row}\n`).join(''));
      const types = COLUMNS.map((name) => `${name}: '${name.startsWith('block_') ? 'BIGINT' : 'VARCHAR'}'`);
      await duck.run(`CREATE OR REPLACE TABLE rows AS FROM read_csv('${text}', header = false, columns = {${types}})`);
      return (place) => async () => {
        const path = join(pathOf(place), 'rows.parquet');
        await duck.run(`COPY rows TO '${path}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)`);
        const file = openSync(path, 'r+');
        fsyncSync(file);
        closeSync(file);
      };
    },
    async *read(place) {
      const text = pathOf('rows.txt');
      await duck.run(
        `COPY (SELECT ${COLUMNS} FROM '${pathOf(place)}/*.parquet') TO '${text}' (FORMAT csv, HEADER false)`,
      );
      yield readFileSync(text, 'latin1').split('\n');
    },
    remove: (place) => rmSync(pathOf(place), { recursive: true }),
    close: () => duck.closeSync(),
  };
}
