import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { type ClusterSettings, clusterSettingsIn } from '../base/cluster-settings.ts';
import { critical, messageOf } from '../base/errors.ts';
import { sharedFilesOf } from './shared/open.ts';
import type { SharedFiles } from './shared/shared-files.ts';

/** Where things are inside the state folder. */
export interface Home {
  root: string;
  /** Null in the embedded mode. */
  cluster: ClusterSettings | null;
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
  workerScratch: string;
  /** For the one check of the lake, and the one tidying, that may be under way. */
  upkeep: Record<'check' | 'tidy', { scratch: string }>;
  /** Marked as in use by whatever reads the lake's files for long. */
  lakeReaders: string;
  pipeline(name: string): { root: string; outbox: string; answers: string; scratch: string };
}

export function openHome(env: NodeJS.ProcessEnv): Home {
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
  const cluster = clusterSettingsIn(env);
  const { files, top } = sharedFilesOf(root, env);
  return {
    root,
    files,
    cluster,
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
    workerScratch: join(root, 'worker'),
    upkeep: {
      check: { scratch: join(root, 'upkeep', 'check') },
      tidy: { scratch: join(root, 'upkeep', 'tidy') },
    },
    lakeReaders: join(root, 'upkeep', 'readers.lock'),
    pipeline(name) {
      const own = join(root, 'pipelines', name);
      return {
        root: own,
        outbox: join(top, 'pipelines', name, 'outbox'),
        answers: join(top, 'pipelines', name, 'answers'),
        scratch: join(own, 'scratch'),
      };
    },
  };
}
