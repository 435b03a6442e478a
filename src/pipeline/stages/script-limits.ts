/** What a script may use for one row. */
export const SCRIPT_MAX = {
  /** Calls and turns of a loop. Unlike time, these do not depend on how busy the machine is. */
  steps: 50_000_000,
  /** For what takes no steps, such as a huge BigInt. */
  ms: 30_000,
  memoryBytes: 128 * 2 ** 20,
  resultBytes: 4_000_000,
};

/** What a script's thread says of one row: its result as JSON, or a failure. After a `limit`, the thread is spent. */
export type Verdict = { result: string } | { thrown: string } | { limit: string };
