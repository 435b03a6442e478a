// A pipeline of a cluster moves between machines, and a path on one of them means nothing on the next.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, stat, statfs } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import type { Definition, SinkDefinition } from '../../definition/definition.ts';
import { DefinitionError, type Problem } from '../../definition/problem.ts';
import type { Home } from '../../storage/home.ts';

/** What Linux calls NFS, SMB (three ways), Ceph, Lustre and GPFS. */
const NETWORK_FILE_SYSTEMS = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x00c36400, 0x0bd00bd0, 0x47504653];

const nearestExisting = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));

const isOnNetwork = async (folder: string): Promise<boolean> =>
  NETWORK_FILE_SYSTEMS.includes((await statfs(folder)).type >>> 0);

/** A container's volumes are all on one device. Renaming a file that does not exist tells their mounts apart. */
async function areOnOneMount(one: string, other: string): Promise<boolean> {
  if ((await stat(one)).dev !== (await stat(other)).dev) return false;
  const absent = randomUUID();
  const refusal = await rename(join(one, absent), join(other, absent)).catch(({ code }: NodeJS.ErrnoException) => code);
  return refusal !== 'EXDEV';
}

/** The lake's folder is known to be shared, and so is whatever is mounted with it. */
const isWithLake = async (lake: string, folder: string): Promise<boolean> =>
  isAbsolute(lake) && areOnOneMount(nearestExisting(lake), folder);

async function problemOf(sink: SinkDefinition, lake: string): Promise<Omit<Problem, 'path'> | null> {
  if (sink.type === 'sqlite') {
    const folder = nearestExisting(dirname(sink.path));
    if ((await isWithLake(lake, folder)) && !(await isOnNetwork(folder))) return null;
    return {
      message: `In a cluster a pipeline moves between machines, and they cannot share the SQLite file ${sink.path}.`,
      hint: 'Use a postgres sink, or run this file on one machine: chainmirror run FILE',
    };
  }
  if (sink.type !== 'file' || sink.bucket !== null) return null;
  const folder = nearestExisting(sink.folder);
  if ((await isOnNetwork(folder)) || (await isWithLake(lake, folder))) return null;
  return {
    message: `In a cluster a pipeline moves between machines, and the folder ${sink.folder} is on only one of them.`,
    hint: 'Give s3://BUCKET/PREFIX, or a folder that every server and worker has mounted: on NFS, or on the same mount as CHAINMIRROR_LAKE.',
  };
}

/** Each machine judges for itself: the server when a file is applied, and a worker before it writes. */
export async function requireSharedSinks({ files }: Home, { sinks }: Definition): Promise<void> {
  if (!files.storage) return;
  const problems: Problem[] = [];
  for (const sink of sinks) {
    const problem = await problemOf(sink, files.storage.place);
    if (problem) problems.push({ ...problem, path: ['sinks', sink.name, 'path'] });
  }
  if (problems.length > 0) throw new DefinitionError(problems);
}
