// Against one prepared INSERT, in transactions as large as the sink's.
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { COLUMNS, inChunks } from '../rig.mjs';

export function open({ folder }) {
  const pathOf = (place) => join(folder, `${place}.db`);
  return {
    keys: (place) => ({ type: 'sqlite', path: pathOf(place), table: 'rows' }),
    bare(place, rows) {
      const database = new DatabaseSync(pathOf(place));
      database.exec(`PRAGMA journal_mode = WAL; CREATE TABLE rows (id TEXT PRIMARY KEY, block_number INTEGER,
        block_timestamp INTEGER, transaction_hash TEXT, address TEXT, sender TEXT, recipient TEXT, amount TEXT)`);
      const insert = database.prepare(`INSERT INTO rows VALUES (${COLUMNS.map(() => '?')})`);
      const chunks = inChunks(
        rows.map((row) => row.map(String)),
        40_000,
      );
      return () => {
        for (const chunk of chunks) {
          database.exec('BEGIN');
          for (const row of chunk) insert.run(...row);
          database.exec('COMMIT');
        }
        database.close();
      };
    },
    *read(place) {
      const database = new DatabaseSync(pathOf(place));
      for (const row of database.prepare(`SELECT ${COLUMNS} FROM rows`).iterate()) yield Object.values(row);
      database.close();
    },
  };
}
