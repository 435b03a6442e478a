import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { critical, messageOf } from './errors.ts';
import { sharedFilesOf } from './shared/open.ts';
import type { SharedFiles } from './shared/shared-files.ts';

/** Where things are inside the state folder. */
export interface Home {
  root: string;
  catalog: string;
  lake: string;
  /** How the files of the lake, the outboxes and the stored answers are kept. */
  files: SharedFiles;
  /** The key that seals secrets, and the token of whoever can read this folder. */
  key: string;
  token: string;
  /** The address and token of a remote server. */
  login: string;
  server: { address: string; lock: string; log: string; scratch: string };
  /** For the one check of the lake, and the one tidying, that may be under way. */
  upkeep: Record<'check' | 'tidy', { lock: string; scratch: string }>;
  /** Marked as in use by whatever reads the lake's files for long. */
  lakeReaders: string;
  /** Held while alerts are sent without a server. */
  alertsLock: string;
  pipeline(name: string): { root: string; lock: string; outbox: string; answers: string; scratch: string };
}

/** Clusters. To ignore these would promise what is not kept. */
const NOT_AVAILABLE = ['CHAINMIRROR_CATALOG', 'CHAINMIRROR_LAKE', 'CHAINMIRROR_TEMPORAL'];

export function openHome(env: NodeJS.ProcessEnv): Home {
  const unbuilt = NOT_AVAILABLE.find((name) => env[name]);
  if (unbuilt) throw critical(`${unbuilt} is set, and this version cannot do what it asks for.`, { hint: 'Unset it.' });
  const wanted = env.CHAINMIRROR_HOME || envPaths('chainmirror', { suffix: '' }).data;
  let root: string;
  try {
    mkdirSync(wanted, { recursive: true, mode: 0o700 });
    root = realpathSync(wanted);
  } catch (error) {
    throw critical(`Cannot use ${wanted} as the home folder: ${messageOf(error)}`, {
      hint: 'Set CHAINMIRROR_HOME to a folder that you can write to.',
    });
  }
  return homeAt(root, env);
}

export function homeAt(root: string, env: NodeJS.ProcessEnv): Home {
  const { files, top } = sharedFilesOf(root, env);
  return {
    root,
    files,
    catalog: join(root, 'catalog.db'),
    lake: join(top, 'lake'),
    key: join(root, 'key'),
    token: join(root, 'token'),
    login: join(root, 'login.json'),
    server: {
      address: join(root, 'server.json'),
      lock: join(root, 'server.lock'),
      log: join(root, 'server.log'),
      scratch: join(root, 'scratch'),
    },
    upkeep: {
      check: { lock: join(root, 'upkeep', 'check.lock'), scratch: join(root, 'upkeep', 'check') },
      tidy: { lock: join(root, 'upkeep', 'tidy.lock'), scratch: join(root, 'upkeep', 'tidy') },
    },
    lakeReaders: join(root, 'upkeep', 'readers.lock'),
    alertsLock: join(root, 'upkeep', 'alerts.lock'),
    pipeline(name) {
      const own = join(root, 'pipelines', name);
      return {
        root: own,
        lock: join(own, 'lock'),
        outbox: join(top, 'pipelines', name, 'outbox'),
        answers: join(top, 'pipelines', name, 'answers'),
        scratch: join(own, 'scratch'),
      };
    },
  };
}
