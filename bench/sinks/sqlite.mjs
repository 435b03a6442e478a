// Against one prepared INSERT, in transactions as large as the sink's.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { COLUMNS, inChunks } from '../rig.mjs';

export const RUNS = 1;

export function open({ folder }) {
  const pathOf = (place) => join(folder, `${place}.db`);
  return {
    keys: (place) => ({ type: 'sqlite', path: pathOf(place), table: 'rows' }),
    bare(rows) {
      const chunks = inChunks(
        rows.map((row) => row.map(String)),
        40_000,
      );
      return (place) => {
        const database = new DatabaseSync(pathOf(place));
        database.exec(`PRAGMA journal_mode = WAL; CREATE TABLE rows (id TEXT PRIMARY KEY, block_number INTEGER,
          block_timestamp INTEGER, transaction_hash TEXT, address TEXT, sender TEXT, recipient TEXT, amount TEXT)`);
        const insert = database.prepare(`INSERT INTO rows VALUES (${COLUMNS.map(() => '?')})`);
        return () => {
          for (const chunk of chunks) {
            database.exec('BEGIN');
            for (const row of chunk) insert.run(...row);
            database.exec('COMMIT');
          }
          database.close();
        };
      };
    },
    *read(place) {
      const database = new DatabaseSync(pathOf(place));
      const { text } = database.prepare(`SELECT group_concat(concat_ws(',', ${COLUMNS}), ' ') AS text FROM rows`).get();
      database.close();
      yield text.split(' ');
    },
    remove: (place) => rmSync(pathOf(place)),
  };
}
