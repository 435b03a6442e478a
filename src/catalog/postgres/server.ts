import pg from 'pg';
import { critical, MirrorError, messageOf, within } from '../../base/errors.ts';
import { failedTls, lacksTls, parseServer, refusedTransport, type Server } from '../../base/postgres-server.ts';
import { CatalogLost } from '../locks.ts';

const CONNECT_MS = 10_000;
const KEEPALIVE_MS = 10_000;

const PASSING = /^(08|25006|25P0[34]|40|53|55P03|57|58)/;
const HINTS: readonly [code: RegExp, hint: string][] = [
  [/^28/, 'Check the user and the password in CHAINMIRROR_CATALOG.'],
  [/^3D/, 'Create the database, or correct its name in CHAINMIRROR_CATALOG.'],
  [/^42501/, 'Use one role on every machine, and let it create a schema: GRANT CREATE ON DATABASE … TO …'],
  [/^53300/, "Raise the server's max_connections."],
  [/^25006/, 'Check that CHAINMIRROR_CATALOG names the primary.'],
];

/** Gives an error of the driver or the server its kind. None of them quotes the password. */
export function explain({ host, port }: pg.ClientConfig, error: unknown): MirrorError {
  if (error instanceof MirrorError) return error;
  const message = `The catalog at ${host}:${port}: ${messageOf(error)}`;
  if (error instanceof pg.DatabaseError) {
    const code = error.code ?? '';
    const details = {
      hint: HINTS.find(([pattern]) => pattern.test(code))?.[1] ?? "See that server's log.",
      cause: error,
    };
    return PASSING.test(code) ? new CatalogLost(message, details) : critical(message, details);
  }
  if (lacksTls(error) || failedTls(error) || messageOf(error).startsWith('SASL'))
    return critical(message, {
      hint: 'Check the password, sslmode and sslrootcert in CHAINMIRROR_CATALOG.',
      cause: error,
    });
  return new CatalogLost(message, {
    hint: 'Check that Postgres is running, and the host and port in CHAINMIRROR_CATALOG.',
    cause: error,
  });
}

function serverAt(url: string): Server {
  try {
    return parseServer(url);
  } catch (error) {
    throw within('Cannot use CHAINMIRROR_CATALOG', error);
  }
}

/** Settings for `pg` with which the catalog's server has just let this process in. */
export async function reachCatalog(url: string): Promise<pg.ClientConfig> {
  const { transports, password, ...server } = serverAt(url);
  let failure: unknown;
  for (const ssl of transports) {
    const config = {
      ...server,
      // As a function, so that an empty one is not looked up in the environment.
      password: () => password,
      ssl,
      application_name: 'chainmirror catalog',
      connectionTimeoutMillis: CONNECT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEPALIVE_MS,
    };
    const client = new pg.Client(config).on('error', () => undefined);
    try {
      await client.connect();
      return config;
    } catch (error) {
      failure = error;
      if (!refusedTransport(error)) break;
    } finally {
      await client.end();
    }
  }
  throw explain(server, failure);
}
