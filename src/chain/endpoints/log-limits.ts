import { statedCap, suggestedBlocks } from './faults.ts';

/** After so many ranges at the limit, a wider query is tried, since what was refused may only have been dense. */
const RANGES_TO_PROBE = { first: 4, most: 256 };
/** No provider cuts a reply off below this many logs. */
const SILENT_CAP_MIN = 10;

const isRound = (rows: number): boolean => rows === 25 || rows % 50 === 0 || (rows >= 64 && (rows & (rows - 1)) === 0);

/** What one endpoint has turned out to allow in an `eth_getLogs`. Its fields are plain, so that it can be copied. */
export class LogLimits {
  blocks: number;
  rows = Number.POSITIVE_INFINITY;
  /** In a filter's list of addresses, or of topics at one position. */
  entries = Number.POSITIVE_INFINITY;
  /** The longest such list that it has taken. */
  entriesTaken = 1;
  private readonly ceiling: number;
  private rangesToProbe = 0;
  private patience = RANGES_TO_PROBE.first;
  private rangesWithCutLists = 0;
  private longestWholeReply = 0;
  private lastCutOff = 0;

  constructor(ceiling: number) {
    this.ceiling = ceiling;
    this.blocks = ceiling;
  }

  /** Learns from a refusal, and answers how many blocks to ask for in its place. */
  refused(blocks: number, detail: string): number {
    const cap = statedCap(detail, blocks);
    // A suggestion is only advice, and one that barely shrinks the range could be followed for ever.
    const fewer = Math.min(Math.ceil(blocks / 2), suggestedBlocks(detail, blocks) ?? blocks);
    if (cap && 'rows' in cap && cap.rows >= SILENT_CAP_MIN) {
      this.rows = cap.rows;
      return fewer;
    }
    const stated = cap && 'blocks' in cap ? cap.blocks : null;
    const wasProbe = blocks === this.blocks && this.rangesToProbe <= 0;
    this.patience = wasProbe ? Math.min(RANGES_TO_PROBE.most, this.patience * 2) : this.patience;
    this.blocks = Math.min(this.blocks, stated ?? fewer);
    this.rangesToProbe = stated ? RANGES_TO_PROBE.most : this.patience;
    return this.blocks;
  }

  /** A range has been read by queries of so many blocks, with lists of so many entries. */
  answered(blocks: number, entries: number): void {
    this.entriesTaken = Math.max(this.entriesTaken, Math.min(this.entries, entries));
    if (entries > this.entries && ++this.rangesWithCutLists % RANGES_TO_PROBE.most === 0) this.entries *= 2;
    if (blocks < this.blocks || --this.rangesToProbe > 0) return;
    if (this.rangesToProbe < 0) this.patience = RANGES_TO_PROBE.first;
    this.blocks = Math.min(this.ceiling, this.blocks * 2);
  }

  tookList(entries: number, refused: number): void {
    this.entriesTaken = Math.max(this.entriesTaken, entries);
    if (entries < refused) this.entries = entries;
  }

  /**
   * A reply that was cut off in silence is as long as any before it. Where backends differ it is at least of a round
   * length, or of one that was cut off before.
   */
  maybeCutOff(rows: number): boolean {
    if (rows === 0) return false;
    if (this.longestWholeReply === 0 || isRound(rows) || rows === this.lastCutOff) return true;
    return rows >= Math.max(SILENT_CAP_MIN, this.longestWholeReply);
  }

  /** A length is taken for a cap once it recurs, as a backend that is behind cuts a reply off anywhere. */
  proved(rows: number, wasCutOff: boolean): void {
    if (!wasCutOff) this.longestWholeReply = Math.max(this.longestWholeReply, rows);
    else if (rows === this.lastCutOff && rows >= SILENT_CAP_MIN) this.rows = Math.min(this.rows, rows);
    else this.lastCutOff = rows;
  }
}
