// postgres=postgres://user@127.0.0.1/database, against one COPY.
import pg from 'pg';
import { COLUMNS, prepareCopy } from '../rig.mjs';

export async function open({ address }) {
  const client = new pg.Client(address);
  await client.connect();
  return {
    keys: (table) => ({ type: 'postgres', secret_name: 'OUT', schema: 'public', table }),
    secret: address,
    bare: (table, rows) => prepareCopy(client, table, rows),
    read: async (table) => (await client.query({ text: `SELECT ${COLUMNS} FROM ${table}`, rowMode: 'array' })).rows,
    remove: (table) => client.query(`DROP TABLE ${table}`),
    close: () => client.end(),
  };
}
