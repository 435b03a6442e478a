import { statedCap } from './faults.ts';

/** After so many answers at the ceiling, a wider range is tried, since what was refused may only have been dense. */
const ANSWERS_TO_PROBE = 8;
const ANSWERS_TO_PROBE_STATED = 500;
/** No provider cuts a reply off below this many logs. */
const SILENT_CAP_MIN = 10;

/** What one endpoint has turned out to allow in an `eth_getLogs`. */
export class LogLimits {
  blocks: number;
  rows = Number.POSITIVE_INFINITY;
  #answersToProbe = 0;
  #longestWholeReply = 0;
  readonly #ceiling: number;

  constructor(ceiling: number) {
    this.#ceiling = ceiling;
    this.blocks = ceiling;
  }

  /** Learns from a refusal, and answers how many blocks to ask for in its place. */
  refused(blocks: number, detail: string): number {
    const cap = statedCap(detail, blocks);
    const half = Math.ceil(blocks / 2);
    if (cap && 'rows' in cap && cap.rows >= SILENT_CAP_MIN) {
      this.rows = cap.rows;
      return half;
    }
    const stated = cap && 'blocks' in cap ? cap.blocks : null;
    this.blocks = Math.min(this.blocks, stated ?? half);
    this.#answersToProbe = stated ? ANSWERS_TO_PROBE_STATED : ANSWERS_TO_PROBE;
    return this.blocks;
  }

  answered(blocks: number): void {
    if (blocks < this.blocks || --this.#answersToProbe > 0) return;
    this.blocks = Math.min(this.#ceiling, this.blocks * 2);
    this.#answersToProbe = 1;
  }

  /** A reply that was cut off in silence is as long as any before it, so only such replies need a second look. */
  maybeCutOff(rows: number): boolean {
    if (rows === 0) return false;
    return this.#longestWholeReply === 0 || rows >= Math.max(SILENT_CAP_MIN, this.#longestWholeReply);
  }

  provedWhole(rows: number): void {
    this.#longestWholeReply = Math.max(this.#longestWholeReply, rows);
  }

  provedCutOff(rows: number): void {
    if (rows >= SILENT_CAP_MIN) this.rows = Math.min(this.rows, rows);
  }
}
