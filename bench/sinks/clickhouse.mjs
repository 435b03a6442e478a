// clickhouse=http://user:password@127.0.0.1:8123/database, against one insert of tab-separated rows.
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { createClient } from '@clickhouse/client';
import { COLUMNS } from '../rig.mjs';

export const SERVER = `import { startClickHouse } from './clickhouse.ts';
  const { url, stop: close } = await startClickHouse();
  const address = url()`;

function typeOf(name, value) {
  if (name === 'id') return 'String';
  return `Nullable(${name === 'amount' ? 'UInt256' : typeof value === 'number' ? 'Int64' : 'String'})`;
}

export async function open({ address }) {
  const client = createClient({ url: address, request_timeout: 60_000 });
  return {
    keys: (table) => ({ type: 'clickhouse', secret_name: 'OUT', table }),
    secret: address,
    bare(rows) {
      const layout = COLUMNS.map((name, at) => `${name} ${typeOf(name, rows[0][at])}`).join(', ');
      const bytes = Buffer.from(rows.map((row) => `${row.join('\t')}\n`).join(''));
      return async (table) => {
        await client.command({ query: `CREATE TABLE ${table} (${layout}) ENGINE = ReplacingMergeTree ORDER BY id` });
        const query = `INSERT INTO ${table} SELECT * FROM input('${layout}') FORMAT TabSeparated`;
        return async () =>
          text((await client.exec({ query, values: Readable.from([bytes], { objectMode: false }) })).stream);
      };
    },
    async *read(table) {
      const query = `SELECT concatWithSeparator(',', ${COLUMNS.map((name) => `toString(${name})`)}) FROM ${table} FINAL`;
      yield `${await buffer((await client.exec({ query })).stream)}`.split('\n');
    },
    remove: (table) => client.command({ query: `DROP TABLE ${table}` }),
    close: () => client.close(),
  };
}
