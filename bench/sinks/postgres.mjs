// postgres=postgres://user@127.0.0.1/database, against one COPY.
import { buffer } from 'node:stream/consumers';
import pg from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import { COLUMNS, prepareCopy } from '../rig.mjs';

export const SERVER = `import { startPostgres } from './postgres.ts';
  const { createDatabase, close } = await startPostgres({ settings: { fsync: 'on' } });
  const address = await createDatabase()`;

export async function open({ address }) {
  const client = new pg.Client(address);
  await client.connect();
  return {
    keys: (table) => ({ type: 'postgres', secret_name: 'OUT', schema: 'public', table }),
    secret: address,
    bare: (rows) => (table) => prepareCopy(client, table, rows),
    async *read(table) {
      yield `${await buffer(client.query(copyTo(`COPY ${table} (${COLUMNS}) TO STDOUT (DELIMITER ',')`)))}`.split('\n');
    },
    remove: (table) => client.query(`DROP TABLE ${table}`),
    close: () => client.end(),
  };
}
