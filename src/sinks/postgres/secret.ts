import { within } from '../../base/errors.ts';
import { parseServer, type Server } from '../../base/postgres-server.ts';

export type { Server };

export function parseSecret(name: string, secret: string): Server {
  try {
    return parseServer(secret);
  } catch (error) {
    throw within(`Cannot use the secret ${name}`, error);
  }
}
