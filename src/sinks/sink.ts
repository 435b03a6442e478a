import { critical, type ErrorDetails, MirrorError } from '../base/errors.ts';
import type { Lock } from '../catalog/locks.ts';
import type { Column } from '../engine/columns.ts';
import type { Engine } from '../engine/engine.ts';
import { quoteName } from '../engine/quote.ts';
import type { WriterRow } from './common/position.ts';

/** The column of a batch that says what to do with a row: `i` a key's first row, `u` a later one, `d` delete. */
export const OP = '_gs_op';

/** One outbox entry or several, as one sink gets them. A key appears in it at most once, and no key is NULL. */
export interface Batch {
  /** A query with `columns` (each as its `storageType`), `OP` and the `POSITION` columns, in no promised order. */
  query: string;
  /** May be an earlier version's columns. */
  columns: readonly Column[];
  rows: number;
  /** How many of `rows` are deletes. */
  deletes: number;
  /** The sink may hold these rows from an earlier pass, so a row found under an `i` key is not someone else's. */
  repeat: boolean;
  /** Stored with the rows, by a sink that can. */
  position: Position;
  /**
   * Higher than that of any earlier batch, whatever has happened since, and the same when a batch is sent again.
   * It is about the time at which the batch was made, in microseconds since 1970.
   */
  version: number;
  /** 32 hex digits, the same when a batch is sent again, and different for any other batch of any sink. */
  id: string;
  /** False for backfill: blocks that the chain had before the sink began, and blocks that are sent a second time. */
  live: boolean;
}

/** SQL for a row's key, as a JSON array of its columns' text. */
export const keyText = (key: readonly string[]): string =>
  `to_json([${key.map((name) => `${quoteName(name)}::VARCHAR`).join(', ')}])::VARCHAR`;

/** A row that the destination can never take. */
export interface Refused {
  /** Its `keyText`. */
  key: string;
  cause: string;
}

/** Some row of a batch is one that the destination can never take. The pipeline finds it, and sets it aside. */
export class RowRefused extends MirrorError {
  constructor(message: string, details?: ErrorDetails) {
    super('critical', message, details);
  }
}

export const notOurTotals = (why: string): Error =>
  critical(`An aggregate never overwrites totals that it did not compute, and ${why}.`, {
    hint: 'Drop the table, or name another one.',
  });

/** What encoding needs of a batch. */
export type Rows = Pick<Batch, 'query' | 'columns' | 'rows' | 'deletes'>;

/** How far a sink has got. */
export interface Position {
  /** Rises whenever the sink's history is started anew. At most 2^53. */
  epoch: number;
  /** Rises with each batch, not always by one. */
  entry: number;
  /** Opaque text, from which a pipeline that lost its home folder can go on. */
  checkpoint: string;
}

/** A pipeline's claim to be the only one of its name in a cluster. */
export type Lease = Pick<Lock, 'token' | 'confirm'>;

export interface SinkContext {
  pipeline: string;
  /** Differs for each start of a pipeline, and stays the same when a sink is opened again after a failure. */
  writer: string;
  /** Only in a cluster. With it, `open` frees what an earlier owner has left locked. */
  lease?: Lease | undefined;
  columns: readonly Column[];
  key: readonly string[];
  /** Several blocks can write one key, so a row that an `i` overwrites must come back on that key's `d`. */
  keyRepeats: boolean;
  /** Its rows are an aggregate's, so `open` refuses a table that has rows and no position. */
  holdsTotals?: boolean;
  engine: Engine;
  /** A folder for temporary files, which the engine can reach. It is emptied at each start. */
  scratch: string;
  /** A secret's text: Goldsky's JSON, or a connection URL. Throws when there is none. */
  secret(name: string): string;
  /** The sink's own, kept while it is opened again after failures, and empty at each start. */
  notes: Record<string, unknown>;
  /** Where `print` writes. */
  stdout: NodeJS.WritableStream;
}

/** What a sink that stores no position can tell of its destination. */
export interface Sighting {
  /** Differs when the destination is deleted and made again, by anyone. */
  incarnation: string | undefined;
  /** Looked up only for an aggregate. */
  hasRows?: boolean;
}

/**
 * One connection to a destination. Retries, undo and checkpoints belong to the pipeline: after any error it closes
 * this sink, opens a new one and sends the batch again. Errors are `MirrorError`s, of the right kind.
 */
export interface Sink<Encoded = unknown> {
  /**
   * Connects, makes the destination ready for `columns`, and answers with the position stored there: null if there
   * is none or its table has gone, `'unkept'` from a sink that stores none.
   *
   * `take` makes this writer the only one whose writes are accepted. `keep` fails critically if another has taken over,
   * and so does `take` if the other has a later lease.
   */
  open(claim: 'take' | 'keep'): Promise<Position | null | 'unkept'>;
  /** What `open` saw. A `write` that finds another incarnation fails for the time being. */
  readonly sighting?: Sighting | undefined;
  /** The positions of all the sinks, of any pipeline, that share the table. None if it has no rows. */
  writers?(): Promise<WriterRow[]>;
  /** Work that needs no connection. It runs for the next batch while the present one is being written. */
  encode(batch: Batch): Promise<Encoded>;
  /**
   * Resolves once the destination has the whole batch for good. A sink that stores positions commits rows and
   * position together, and fails critically if another writer has taken over. Called once for each `encode`, in order.
   *
   * A sink that stores no position may leave out rows that it can never take, and name them, to be set aside.
   * Naming a delete stops the pipeline, as a wrong row would stay: send one that is too large as its key alone.
   */
  write(batch: Batch, encoded: Encoded): Promise<void> | Promise<Refused[]>;
  /**
   * Fails as `write` would, and leaves nothing behind. A sink whose `write` can throw `RowRefused` must have it;
   * `encode` may throw one without.
   */
  rehearse?(batch: Batch, encoded: Encoded): Promise<void>;
  /** Frees what `encode` made, written or not. */
  discard?(encoded: Encoded): Promise<void>;
  /** Never fails and never hangs; a call in flight is cut off. */
  close(): Promise<void>;
}
