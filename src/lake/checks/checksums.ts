import pLimit from 'p-limit';
import type { Lake } from '../lake.ts';
import type { Stored } from '../upkeep/records.ts';

export const CHECKSUMS = 'checksums';

/** In a cluster each file is a round trip, and one at a time would not keep up with a fast chain. */
const FILES_AT_ONCE = { here: 1, shared: 16 };

/**
 * Answers the segments with those marked as lost whose files lack their recorded SHA-256, and stops serving these. It
 * comes before the other checks, which could not read such a file.
 */
export function withLossesFound(lake: Lake, segments: readonly Stored[]): Promise<Stored[]> {
  return pLimit(FILES_AT_ONCE[lake.files.storage ? 'shared' : 'here']).map(segments, async (segment) => {
    if (segment.absence !== null || (await lake.isIntact(segment))) return segment;
    await lake.lose(segment);
    return { ...segment, absence: 'lost' };
  });
}
