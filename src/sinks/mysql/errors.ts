import { critical, MirrorError, messageOf, transient } from '../../base/errors.ts';
import { RowRefused } from '../sink.ts';

const LONGEST_MESSAGE = 400;

/** NOT NULL, a range, a value, a length, a trigger's signal, JSON, a row's size and a check. */
const OF_ONE_ROW = [1048, 1264, 1265, 1292, 1366, 1406, 1644, 3140, 1118, 3819, 4025];

/** By the server's number for an error. */
const KNOWN: readonly [numbers: number[], kind: typeof critical, hint: string][] = [
  [[1045, 1130, 1251, 1698, 1820, 3118, 4151], critical, 'Check the user and the password in the secret.'],
  [[3159], critical, 'The server asks for TLS. Set ssl-mode=required in the secret.'],
  [[1044, 1142, 1143, 1227], critical, 'Give the user the permissions that docs/sinks/mysql.md lists.'],
  [[1049], critical, 'Create the database, or correct its name in the secret.'],
  [[1205, 1213], transient, 'Another transaction is in the way. Look for it with SHOW PROCESSLIST.'],
  [
    [1290, 1792, 1836],
    transient,
    'The server is read-only, as during a failover. Check that the secret names the primary.',
  ],
  [[1021, 1114], transient, "Free some space on the server's disk."],
  [[1040, 1203, 1226], transient, 'Close other connections, or raise the limit.'],
  [[1054, 1060, 1146, 1412], transient, 'The table was dropped or replaced.'],
  [
    [1030, 1037, 1041, 1047, 1053, 1105, 1158, 1159, 1160, 1161, 1180, 1317, 1927, 1969, 3024, 3101, 4031],
    transient,
    "If this goes on, see the server's log.",
  ],
];

const codeOf = (error: unknown): string => (error as { code?: string }).code ?? '';

export const lacksTls = (error: unknown): boolean => codeOf(error) === 'HANDSHAKE_NO_SSL_SUPPORT';

/** Gives an error of the client or the server its kind and its hint. */
export function explain(place: string, cause: unknown): MirrorError {
  if (cause instanceof MirrorError) return cause;
  const message = `${place}: ${messageOf(cause).slice(0, LONGEST_MESSAGE)}`;
  const { errno = 0 } = cause as { errno?: number };
  if (OF_ONE_ROW.includes(errno))
    return new RowRefused(message, {
      hint: 'Change the column, or cast or filter the value in a SQL transform.',
      cause,
    });
  const [, kind, hint] = KNOWN.find(([numbers]) => numbers.includes(errno)) ?? [];
  if (kind) return kind(message, { hint, cause });
  if (errno >= 1000)
    return critical(message, { hint: 'Check the table and its triggers against the pipeline.', cause });
  if (lacksTls(cause))
    return critical(message, { hint: 'Turn on TLS in the server, or set ssl-mode=preferred.', cause });
  if (codeOf(cause) === 'HANDSHAKE_SSL_ERROR' && !/socket|ECONNRESET/i.test(message)) {
    const tls = "TLS failed. Add ssl-ca=PATH with the server's CA certificate, and use a host name that it lists.";
    return critical(message, { hint: tls, cause });
  }
  return transient(message, { hint: 'Check that the server is running, and the host and port in the secret.', cause });
}
