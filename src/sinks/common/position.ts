import { randomUUID } from 'node:crypto';
import { critical, type MirrorError, transient } from '../../base/errors.ts';
import type { Lease, Position } from '../sink.ts';

export const BOOKKEEPING_SCHEMA = 'chainmirror';
export const BOOKKEEPING_PREFIX = '_chainmirror_';

/** The version of the bookkeeping that this program reads and writes. */
export const FORMAT = 1;

/** A sink's row of bookkeeping. The position is NULL before the first write, and once it is void. */
export interface PositionRow {
  format: number;
  writer: string;
  epoch: number | string | null;
  entry: number | string | null;
  checkpoint: string | null;
}

export interface WriterRow extends PositionRow {
  pipeline: string;
  sink: string;
}

export const positionIn = ({ epoch, entry, checkpoint }: PositionRow): Position | null =>
  checkpoint === null ? null : { epoch: Number(epoch), entry: Number(entry), checkpoint };

export function checkFormat({ format }: PositionRow): void {
  if (format <= FORMAT) return;
  throw critical(
    `Its position is stored in format ${format}, and this version of Chainmirror reads format ${FORMAT}.`,
    {
      hint: 'Upgrade Chainmirror.',
    },
  );
}

export function checkWriter(row: PositionRow, writer: string): void {
  checkFormat(row);
  if (row.writer === writer) return;
  throw critical('Another run of this pipeline has taken over the table.', {
    hint: 'Run a pipeline in one place only, or give each of the two its own name.',
  });
}

/** In a cluster, a writer's name begins with its lease's token. */
export const newWriter = (lease: Lease | undefined): string => (lease ? `${lease.token}:` : '') + randomUUID();

const tokenOf = (writer: string): number => Number(/^(\d+):/.exec(writer)?.[1]);

/** Throws unless `writer` may have the sink. An owner that has been replaced cannot take it back. */
export function checkClaim(row: PositionRow, claim: 'take' | 'keep', writer: string): void {
  if (claim === 'keep' || tokenOf(row.writer) > tokenOf(writer)) checkWriter(row, writer);
  else checkFormat(row);
}

/** Transient, because opening the sink again finds out what is left. */
export const tableReplaced = (): MirrorError => transient('The table or its position was dropped or replaced.');

/** Whether a batch has yet to be applied. Throws unless `writer` still holds the sink. */
export function isDue(row: PositionRow | undefined, writer: string, { epoch, entry }: Position): boolean {
  if (!row) throw tableReplaced();
  checkWriter(row, writer);
  const stored = positionIn(row);
  return !(stored?.epoch === epoch && stored.entry >= entry);
}
