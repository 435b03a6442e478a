import { join } from 'node:path';
import { pullAll } from '../storage/shared/shared-files.ts';
import { type ChainService, callService, routedService, type Slice } from './chain-service.ts';
import type { LakeHome } from './lake.ts';

/** The same service, whose slices come with their files on this machine. So files are read ahead as blocks are. */
export function prefetching(service: ChainService, { lake, files }: LakeHome): ChainService {
  if (!files.storage) return service;
  return routedService(async (method, given) => {
    const answer = await callService(service, method, given);
    // Whoever has sent a recipe knows best which files it still needs.
    const pieces = method === 'load' && !(answer as Slice).premade ? (answer as Slice).pieces.flat() : [];
    await pullAll(
      files,
      pieces.map(({ file }) => join(lake, file)),
    );
    return answer;
  });
}
