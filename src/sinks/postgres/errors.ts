import pg from 'pg';
import { critical, type ErrorKind, MirrorError, messageOf, transient } from '../../base/errors.ts';
import { failedTls, lacksTls } from '../../base/postgres-server.ts';
import { RowRefused } from '../sink.ts';
import type { Server } from './secret.ts';

const LONGEST_DETAIL = 300;

const CHECK_LOGIN = 'Check the user, password and database in the secret.';
const CHECK_SERVER = 'Check that the server is running, and the host and port in the secret.';
const CHECK_VALUE = 'Change the column, or cast or filter the value in a SQL transform.';

/** By the start of the SQLSTATE; the first match counts. */
const BY_CODE: readonly [pattern: RegExp, kind: ErrorKind, hint: string][] = [
  [/^28000/, 'critical', "Check the user and the sslmode in the secret, and the server's pg_hba.conf."],
  [/^28/, 'critical', CHECK_LOGIN],
  [/^3D/, 'critical', 'Create the database, or correct its name in the secret.'],
  [/^42501/, 'critical', 'Give the role the privilege or the row policy that it lacks: see docs/sinks/postgres.md.'],
  [/^23505/, 'critical', 'Two rows with different keys agree in another unique index. Drop it, or make it the key.'],
  [/^21000/, 'critical', "Two of the pipeline's keys are one in the key column's type. Make it TEXT."],
  [/^(22|23|54)/, 'critical', CHECK_VALUE],
  [/^P0/, 'critical', 'A trigger refused a row. Change the trigger, or filter the row in a SQL transform.'],
  [/^25006/, 'transient', 'The server is read-only, as during a failover. Check that the secret names the primary.'],
  [/^53100/, 'transient', "Free some space on the server's disk."],
  [/^53300/, 'transient', 'Close other connections, raise max_connections, or connect through a pooler.'],
  [/^(40|55P03|55006)/, 'transient', 'Another transaction is in the way. Look for it in pg_stat_activity.'],
  [/^(08|25P0[34]|53|57|58|XX000)/, 'transient', "If this goes on, see the server's log."],
];

/** A value, NOT NULL, a check, a size limit or a trigger. A unique or foreign key depends on other rows too. */
const OF_ONE_ROW = /^(22|23502|23514|54000|P0001)/;

/** Poolers refuse a login under the code of a lost connection or an internal error. */
const POOLER_CODE = /^(08P01|XX000)/;
const LOGIN_REFUSED =
  /authentication failed|wrong password|no such (database|user)|user not found|does not exist|(ssl|tls).* required|startup parameter/i;

export const sqlStateOf = (error: unknown): string | undefined =>
  error instanceof pg.DatabaseError ? error.code : undefined;

function fromServer(place: string, error: pg.DatabaseError): MirrorError {
  const code = error.code ?? '08P01';
  const details = [error.detail, error.where].flatMap(
    (text) => text?.slice(0, LONGEST_DETAIL).replace(/\s+/g, ' ') ?? [],
  );
  const message = `${place}: ${[error.message, ...details].join('; ')} (${code})`;
  if (POOLER_CODE.test(code) && LOGIN_REFUSED.test(error.message)) {
    return critical(message, { hint: 'Check the user, password, database and settings in the secret.', cause: error });
  }
  const [, kind = 'critical', hint = error.hint ?? 'Check the table and its triggers against the pipeline.'] =
    BY_CODE.find(([pattern]) => pattern.test(code)) ?? [];
  if (OF_ONE_ROW.test(code)) return new RowRefused(message, { hint, cause: error });
  return new MirrorError(kind, message, { hint, cause: error });
}

/** Gives an error of the driver or the server its kind and its hint. */
export function explain({ host, port }: Server, error: unknown): MirrorError {
  if (error instanceof MirrorError) return error;
  const place = `Postgres at ${host}:${port}`;
  if (error instanceof pg.DatabaseError) return fromServer(place, error);
  const message = `${place}: ${messageOf(error)}`;
  if (lacksTls(error)) {
    return critical(message, { hint: 'Turn on TLS in the server, or set sslmode=prefer to do without.', cause: error });
  }
  if (failedTls(error)) {
    const hint =
      "Add sslrootcert=PATH with the server's CA certificate, and use a host name that its certificate lists. " +
      'sslmode=require without sslrootcert encrypts, but checks neither.';
    return critical(message, { hint, cause: error });
  }
  if (messageOf(error).startsWith('SASL')) return critical(message, { hint: CHECK_LOGIN, cause: error });
  return transient(message, { hint: CHECK_SERVER, cause: error });
}
