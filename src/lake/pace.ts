import { clamp } from '../base/lists.ts';
import type { LogLimits } from '../chain/endpoints/log-limits.ts';

/** Until a range has been seen, blocks are taken to be as full as Ethereum's, and only a few are asked for. */
const FIRST_GUESS = { blocks: 12, rowsABlock: 400 };
const GROWTH_MAX = 8;
const BLOCKS_MAX = 1_000_000;
/** How much of an endpoint's cap on results to aim for. */
const SHARE_OF_CAP = 0.7;
/** A query with fewer rows than this is not worth a range, with its headers and its file, of its own. */
const ROWS_TO_STAND_ALONE = 4000;
export const QUERIES_A_RANGE_MAX = 50;

export const rowsUnder = (limits: LogLimits): number => limits.rows * SHARE_OF_CAP;

/** Sizes the next range from how dense the last ones were. */
export class Pace {
  #widest = FIRST_GUESS.blocks;
  #rowsABlock: number | undefined;
  #sounding: Promise<void> | undefined;
  #endSounding = (): void => undefined;

  observe(blocks: number, rows: number): void {
    const density = rows / blocks;
    // A dense stretch is believed at once and a sparse one by degrees, as too much costs more than too little.
    this.#rowsABlock = Math.max(density, (density + (this.#rowsABlock ?? 0) / 2) / 1.5);
    this.#widest = Math.max(this.#widest, blocks);
    this.#endSounding();
  }

  /** While this is a guess and a range is under way: resolves when any range is seen, or that one is given up. */
  get sounding(): Promise<void> | undefined {
    return this.#sounding;
  }

  expect(range: Promise<unknown>): void {
    if (!this.isGuess || this.#sounding) return;
    this.#sounding = new Promise<unknown>((resolve) => {
      this.#endSounding = () => resolve(undefined);
      range.then(resolve, resolve);
    }).then(() => {
      this.#sounding = undefined;
    });
  }

  /** Less is more likely to get through, and the blocks before a faulty one then do. */
  failed(blocks: number): void {
    this.#widest = Math.min(this.#widest, Math.ceil(blocks / 2) / GROWTH_MAX);
  }

  get isGuess(): boolean {
    return this.#rowsABlock === undefined;
  }

  /** Whether a range of so many blocks is as wide as it is only because none that is much wider has been seen. */
  isOutgrowing(blocks: number): boolean {
    return blocks >= this.#widest * GROWTH_MAX;
  }

  rowsIn(blocks: number): number {
    return blocks * (this.#rowsABlock ?? FIRST_GUESS.rowsABlock);
  }

  /** How many blocks should hold about so many rows. */
  span(rows: number): number {
    return clamp(Math.floor(rows / this.rowsIn(1)), 1, Math.min(BLOCKS_MAX, this.#widest * GROWTH_MAX));
  }

  /** The same for a range of `eth_getLogs`. Under a low cap on blocks it is made of many queries. */
  spanUnder(limits: LogLimits, rows: number): number {
    const query = this.span(Math.min(rows, rowsUnder(limits)));
    if (query <= limits.blocks) return query;
    if (this.rowsIn(limits.blocks) >= ROWS_TO_STAND_ALONE) return limits.blocks;
    return limits.blocks * Math.min(QUERIES_A_RANGE_MAX, Math.floor(this.span(rows) / limits.blocks));
  }
}
