// What a sink whose table can be read offers to `pipeline audit` and `--adopt`. `comparison.ts` has the method.
import { OP, type Position } from '../sink.ts';

/**
 * Our rows reach a reader as a query for the context's columns, each as its `storageType`, and this text column.
 * It is where a batch has its operation, so a sink's own encoding carries it along.
 */
export const TAG = OP;

/** The table's rows whose block column lies in a range, both ends included. Null stands for all its rows. */
export type Scope = { column: string; from: number; to: number } | null;

/** The rows whose key's hash starts with `bucket`: how many, and the sum of their weights in decimal digits. */
export interface Digest {
  bucket: string;
  rows: number;
  sum: string;
}

/** MD5 in hex, of the `lineOf` a row's key and of all its compared columns. Equal values give equal hashes. */
interface Hashes {
  key: string;
  row: string;
}

export interface HeldRow extends Hashes {
  /** A JSON array of the key's values, as text. */
  shown: string;
  /** Finds the row again, in a table that a sink created. */
  locator: string | null;
}

/** One of our rows, as it would be in the table's own types. */
export interface Probe extends Hashes {
  tag: string;
  /** The hash of the table's row with that key, and whether it is in scope. Looked up only in an indexed table. */
  held: string | null;
  inScope: boolean;
}

/** The text of each compared column, in one of our rows and in the table's row with its key. */
export interface Pair {
  tag: string;
  ours: (string | null)[];
  theirs: (string | null)[];
}

/** A table and its bookkeeping, as of one moment. */
export interface TableView {
  /** Quoted. */
  name: string;
  /** Those of the context's columns that the table has, in their order. The key's are all among them. */
  columns: string[];
  /** It has a unique index on exactly the key. */
  isIndexed: boolean;
  position: Position | null;
  /** A sink created it. */
  isCreated: boolean;
  /** Who else has written to it, or may have, in words. */
  otherWriters: string[];
  /**
   * For each of `columns`, a DuckDB expression over our row `b` that guesses the text which the table hashes.
   * A wrong guess only costs time: it makes a bucket differ, whose rows `probe` then finds to be the same.
   */
  guesses: string[];
  /** The lowest and highest value of a column, up to `atMost`; null if there is none. */
  blocks(column: string, atMost?: number): Promise<{ lowest: number; highest: number } | null>;
  /** One scan. A bucket is the first `digits` digits of a key's hash. */
  digests(scope: Scope, digits: number): Promise<Digest[]>;
  /** One scan, a few thousand rows at a time. */
  rowsIn(scope: Scope, buckets: readonly string[]): AsyncIterable<HeldRow[]>;
  probe(query: string, scope: Scope): AsyncIterable<Probe[]>;
  pairs(query: string): AsyncIterable<Pair[]>;
}

/** Each change is made only if the table's row is still as it was seen, so that a writer's later work stays. */
export interface Repair {
  /** Rows to write. The tag is the hash of the row that was seen under that key, or empty if there was none. */
  rows: string;
  removals: AsyncIterable<Pick<HeldRow, 'locator' | 'row'>[]>;
  /** Gets the stored position once the sink's writer has been made to wait. If it throws, nothing is changed. */
  fence(position: Position | null): Promise<void>;
}

/** It never creates, alters or claims anything, and connects only when it is used. */
export interface TableReader {
  /** `work` gets null if there is no table. */
  snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T>;
  /** One transaction, which leaves the position where it is. The table must be indexed. */
  repair(repair: Repair): Promise<void>;
  close(): Promise<void>;
}
