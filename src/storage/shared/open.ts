import { join } from 'node:path';
import { systemClock } from '../../base/clock.ts';
import { critical } from '../../base/errors.ts';
import { parseSize } from '../../base/units.ts';
import { storageAt } from './address.ts';
import { CachedFiles } from './cached-files.ts';
import { localFiles, type SharedFiles } from './shared-files.ts';
import { SharedStorage } from './storage.ts';

const CACHE_SIZE = '10GB';

/** A home's shared files, and the folder that they are under. A cache stays clear of what an embedded run has left. */
export function sharedFilesOf(root: string, env: NodeJS.ProcessEnv): { files: SharedFiles; top: string } {
  if (!env.CHAINMIRROR_LAKE?.trim()) return { files: localFiles, top: root };
  const bytesMax = parseSize(env.CHAINMIRROR_CACHE_SIZE?.trim() || CACHE_SIZE);
  if (bytesMax === null)
    throw critical('CHAINMIRROR_CACHE_SIZE is not a size.', { hint: 'Write it as 500MB or 20GB.' });
  const top = join(root, 'cache');
  const storage = new SharedStorage(storageAt(env.CHAINMIRROR_LAKE, env), systemClock);
  return { files: new CachedFiles(storage, top, bytesMax), top };
}
