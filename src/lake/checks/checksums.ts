import type { Lake } from '../lake.ts';
import type { Stored } from '../upkeep/records.ts';

export const CHECKSUMS = 'checksums';

/**
 * Answers the segments with those marked as lost whose files lack their recorded SHA-256, and stops serving these. It
 * comes before the other checks, which could not read such a file.
 */
export async function withLossesFound(lake: Lake, segments: readonly Stored[]): Promise<Stored[]> {
  const found: Stored[] = [];
  for (const segment of segments) {
    const isLost = segment.absence === null && !(await lake.isIntact(segment));
    if (isLost) await lake.lose(segment);
    found.push(isLost ? { ...segment, absence: 'lost' } : segment);
  }
  return found;
}
