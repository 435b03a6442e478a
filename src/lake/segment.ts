import type { Link } from '../chain/headers.ts';
import { covers, type LogFilter } from '../chain/log-filter.ts';
import type { TableName } from './tables.ts';

/** Rows that someone wants from the lake. The filter is `ALL_LOGS` for other tables than logs. */
export interface Need {
  table: TableName;
  filter: LogFilter;
}

export const serves = (wide: Need, narrow: Need): boolean =>
  wide.table === narrow.table && covers(wide.filter, narrow.filter);

/**
 * How a segment was verified. `linked`: whole blocks, joined by parent hashes, with a receipt for each transaction.
 * `proven`: the same, with each header's hash and receipts root worked out anew.
 * `checked`: an `eth_getLogs` range, anchored by the hash of its last block.
 */
export type Level = 'proven' | 'linked' | 'checked';

/** Every row that some need selects from a range of blocks of one fork. */
export interface Segment {
  id: number;
  from: number;
  to: number;
  /** Above `to` once a reorg has taken the end, whose rows stay in the file. */
  fetchedTo: number;
  /** Ascending. Always the block before `from`, and `to`; near the head, every block that is known. */
  links: Link[];
  level: Level;
  rows: number;
  /** See `weightOf`. */
  weight: number;
  file: string | null;
  digest: string | null;
}

/** A usual row's JSON is mostly names and values that repeat. What a wide one has beyond that is held in full. */
const ROW_BYTES = { usual: 1200, held: 300 };

/** Work is sized in rows, so wide ones count as several. `bytes` are those of their JSON. */
export const weightOf = (rows: number, bytes: number): number =>
  rows + Math.ceil(Math.max(0, bytes - rows * ROW_BYTES.usual) / ROW_BYTES.held);

/** The rows of some blocks in one file. */
export interface Piece {
  file: string;
  /** Absent when that is the whole file. */
  blocks?: [from: number, to: number];
}

export const hashAt = (links: readonly Link[], number: number): string | undefined =>
  links.find((link) => link.number === number)?.hash;

/** The highest link of a segment that a node with this head can be asked about. */
export const anchorOf = ({ links }: Segment, head: number): Link =>
  links.findLast(({ number }) => number <= head) ?? { number: -1, hash: '' };

/** Ascending, one for each block; null if two of them disagree. */
export function mergeLinks(links: readonly Link[]): Link[] | null {
  const hashes = new Map<number, string>();
  for (const { number, hash } of links) {
    if ((hashes.get(number) ?? hash) !== hash) return null;
    hashes.set(number, hash);
  }
  return [...hashes].map(([number, hash]) => ({ number, hash })).sort((a, b) => a.number - b.number);
}

export function piecesOf(segments: readonly Segment[], from: number, to: number): Piece[] {
  return segments.flatMap((segment): Piece[] => {
    const blocks: [number, number] = [Math.max(from, segment.from), Math.min(to, segment.to)];
    if (segment.file === null || blocks[0] > blocks[1]) return [];
    const whole = blocks[0] === segment.from && blocks[1] === segment.fetchedTo;
    return [whole ? { file: segment.file } : { file: segment.file, blocks }];
  });
}

/** A run of segments from one block on, or else the first later block that any segment holds. */
export type Coverage = { run: Segment[] } | { heldFrom: number };

/** Each segment of a run links to the one before, so that the last one's hash vouches for them all. */
export function coverageFrom(candidates: readonly Segment[], from: number, to: number, rowsMax: number): Coverage {
  const run: Segment[] = [];
  let [next, rows] = [from, 0];
  while (next <= to) {
    const previous = run.at(-1);
    const continues = (segment: Segment): boolean =>
      previous
        ? segment.from === next && hashAt(segment.links, next - 1) === hashAt(previous.links, next - 1)
        : segment.from <= next && segment.to >= next;
    const [found] = candidates.filter(continues).sort((a, b) => b.to - a.to);
    if (!found || (previous && rows + found.weight > rowsMax)) break;
    run.push(found);
    rows += found.weight;
    next = found.to + 1;
  }
  return run.length > 0 ? { run } : { heldFrom: Math.min(...candidates.map((segment) => segment.from)) };
}

/** Every block that the segments hold, once. Where they overlap, the earlier start wins. */
export function piecesOnce(segments: readonly Segment[]): Piece[] {
  let next = 0;
  return segments
    .toSorted((a, b) => a.from - b.from)
    .flatMap((segment) => {
      const pieces = piecesOf([segment], next, segment.to);
      next = Math.max(next, segment.to + 1);
      return pieces;
    });
}
