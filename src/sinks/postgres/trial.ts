import { critical } from '../../base/errors.ts';
import { Connection, DEADLINES } from './connection.ts';
import { parseSecret } from './secret.ts';

interface Found {
  version: string;
  encrypted: boolean | null;
  readOnly: boolean;
  writes: boolean;
}

const QUESTION = `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
  (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()) AS encrypted,
  current_setting('transaction_read_only')::boolean AS "readOnly",
  has_database_privilege(current_database(), 'CREATE')
    OR EXISTS (SELECT FROM pg_namespace WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE'))
    OR EXISTS (SELECT FROM pg_class WHERE relkind IN ('r', 'p') AND has_table_privilege(oid, 'INSERT')) AS writes`;

export async function tryPostgres(name: string, value: string): Promise<string> {
  const server = parseSecret(name, value);
  const { host, port, user, database } = server;
  const connection = new Connection(server, { ...DEADLINES, transactionMs: DEADLINES.connectMs });
  try {
    await connection.connect();
    const [found] = (await connection.transaction(() => connection.query<Found>(QUESTION))) as [Found];
    const place = `Postgres ${found.version} at ${host}:${port}`;
    if (found.readOnly) throw critical(`${place} is read-only.`, { hint: 'Name the primary in the secret.' });
    if (!found.writes) {
      throw critical(`${place}: ${user} has no permission to create or write a table in ${database}.`, {
        hint: 'Give the role the privileges that docs/sinks/postgres.md lists.',
      });
    }
    return `${place} lets ${user} write to ${database}${found.encrypted ? ', over TLS' : ''}.`;
  } finally {
    connection.close();
  }
}
