import { parseServer, type Server } from '../../base/postgres-server.ts';
import { fromSecret } from '../common/secret.ts';

export type { Server };

export const parseSecret = (name: string, secret: string): Server => fromSecret(name, () => parseServer(secret));
