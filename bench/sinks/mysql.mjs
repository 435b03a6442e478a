// mysql=mysql://user@127.0.0.1/database, against one transaction of inserts of 5,000 rows each.
import { createConnection } from 'mysql2/promise';
import { COLUMNS, inChunks } from '../rig.mjs';

export const RUNS = 1;
export const BLOCKS = 2500;
export const SERVER = `import { startMariaDb } from './mysql.ts';
  const { url, stop: close } = await startMariaDb(['--max-allowed-packet=16M', '--innodb-log-file-size=96M']);
  const address = url()`;

const ROWS_A_STATEMENT = 5000;

const typeOf = (name, value) =>
  name === 'id' ? 'VARCHAR(768) COLLATE utf8mb4_bin PRIMARY KEY' : typeof value === 'number' ? 'BIGINT' : 'LONGTEXT';

export async function open({ address }) {
  const client = await createConnection({ uri: address, rowsAsArray: true });
  return {
    keys: (table) => ({ type: 'mysql', secret_name: 'OUT', table }),
    secret: address,
    bare(rows) {
      const lists = inChunks(rows, ROWS_A_STATEMENT).map((some) => client.format('?', [some]));
      return async (table) => {
        await client.query(
          `CREATE TABLE ${table} (${COLUMNS.map((name, at) => `${name} ${typeOf(name, rows[0][at])}`)})`,
        );
        const statements = lists.map((list) => `INSERT INTO ${table} VALUES ${list}`);
        return async () => {
          for (const sql of ['BEGIN', ...statements, 'COMMIT']) await client.query(sql);
        };
      };
    },
    async *read(table) {
      const texts = COLUMNS.map((name) => `CONVERT(${name} USING ascii)`);
      yield (await client.query(`SELECT concat_ws(',', ${texts}) FROM ${table}`))[0].flat();
    },
    remove: (table) => client.query(`DROP TABLE ${table}`),
    close: () => client.end(),
  };
}
