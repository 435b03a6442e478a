import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { critical } from '../../base/errors.ts';
import { tryLock } from '../../catalog/file-lock.ts';
import { lockFile, pipelineLock } from '../../catalog/locks.ts';
import type { Home } from '../../storage/home.ts';

/** Keeps an embedded home to this process, and answers how to release it. */
export function lockHome({ root, server }: Home): () => void {
  const folder = join(root, 'pipelines');
  const pipelines = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  const names = [
    'upkeep/check',
    'upkeep/tidy',
    ...pipelines.filter((entry) => entry.isDirectory()).map(({ name }) => pipelineLock(name)),
  ];
  const unlocks = [server.lock, ...names.map((name) => lockFile(root, name))].map((path) => tryLock(path));
  const unlock = (): void => {
    for (const release of unlocks) release?.();
  };
  if (!unlocks.includes(null)) return unlock;
  unlock();
  throw critical('The home folder is in use.', {
    hint: 'Stop the server (chainmirror server stop) and each "chainmirror run" first.',
  });
}
