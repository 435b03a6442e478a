/** Our rows for some blocks, both ends included. */
export interface Sample {
  /** Gives the context's `columns`, each as its `storageType`, in one row for each key. Hidden columns may follow. */
  query: string;
  blockColumn: string;
  from: number;
  to: number;
}

/** Counts of rows. */
export interface Comparison {
  same: number;
  onlyOurs: number;
  onlyTheirs: number;
  changed: number;
  /** One difference in words, with its key, and for a changed row the column and both values, abridged. */
  example: string | null;
}

/** A view of a table that another tool filled. It creates, alters and claims nothing. */
export interface TableReader {
  /** The highest value of the column, at most `atMost`; null if there is no table or no such row. */
  highest(blockColumn: string, atMost?: number): Promise<number | null>;
  /** Compares our rows with the table's rows whose block column lies in the range, matched by key. */
  compare(sample: Sample): Promise<Comparison>;
  close(): Promise<void>;
}
