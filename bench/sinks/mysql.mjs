// mysql=mysql://user@127.0.0.1/database, against one transaction of inserts of 5,000 rows each.
import { createConnection } from 'mysql2/promise';
import { COLUMNS, inChunks } from '../rig.mjs';

const ROWS_A_STATEMENT = 5000;

const typeOf = (name, value) =>
  name === 'id' ? 'VARCHAR(768) COLLATE utf8mb4_bin PRIMARY KEY' : typeof value === 'number' ? 'BIGINT' : 'LONGTEXT';

export async function open({ address }) {
  const client = await createConnection({ uri: address, rowsAsArray: true });
  return {
    keys: (table) => ({ type: 'mysql', secret_name: 'OUT', table }),
    secret: address,
    async bare(table, rows) {
      await client.query(
        `CREATE TABLE ${table} (${COLUMNS.map((name, at) => `${name} ${typeOf(name, rows[0][at])}`)})`,
      );
      const statements = inChunks(rows, ROWS_A_STATEMENT).map((some) =>
        client.format(`INSERT INTO ${table} VALUES ?`, [some]),
      );
      return async () => {
        for (const sql of ['BEGIN', ...statements, 'COMMIT']) await client.query(sql);
      };
    },
    read: async (table) => (await client.query(`SELECT ${COLUMNS} FROM ${table}`))[0],
    remove: (table) => client.query(`DROP TABLE ${table}`),
    close: () => client.end(),
  };
}
