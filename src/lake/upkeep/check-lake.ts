import pLimit from 'p-limit';
import { abandonable, allFinished } from '../../base/changes.ts';
import { MirrorError } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import type { Engine } from '../../engine/engine.ts';
import { CHECKSUMS, withLossesFound } from '../checks/checksums.ts';
import { daysOf } from '../checks/missing-blocks.ts';
import { atOdds } from '../checks/parent-links.ts';
import { holdingsOf, selectHeld } from '../contents.ts';
import { describeRange } from '../convert.ts';
import { type Lake, toSegment } from '../lake.ts';
import type { LocalChain } from '../local-chain.ts';
import { fewest } from '../ranges.ts';
import { compare, type Verdict } from './compare.ts';
import { batchesOf, type Found, inspect } from './inspect.ts';
import { amend, awaitsSecondReading, reload, replace, type Stored, toStored } from './records.ts';
import { addFault, addNote, type CheckOptions, emptyTally, type Tally } from './report.ts';
import { dropSpentRecords } from './sweep.ts';
import type { Workshop } from './workshop.ts';

export interface CheckParts extends Workshop {
  engine: Engine;
  lake: Lake;
  /** Fails if the chain has no endpoint, or none that serves the lake's chain. */
  chain(): Promise<LocalChain>;
}

/** Each is a rebuild for every pipeline that has read the segment. */
const RETIRED_RANGES_MAX = 16;
const SEGMENTS_AT_ONCE = 4;
/** After so many in a row, the node is left alone, and the rest is checked without it. */
const FAILURES_MAX = 3;
const DAYS_MAX = 366;

/** What a reorg has taken is no fault, and would look like one. Afterwards each segment links to the next. */
async function dropOrphans(chain: LocalChain, lake: Lake): Promise<void> {
  await chain.state('fresh');
  await chain.dropOrphans();
  const rows = await Promise.all((await lake.collections()).map(({ id }) => lake.standing(id).execute()));
  for (const segment of atOdds(rows.flat().map(toSegment))) await chain.cutIfOrphaned(segment);
}

/** One check of one chain's part of the lake. */
class LakeCheck {
  readonly tally = emptyTally();
  readonly #parts: CheckParts;
  readonly #options: CheckOptions;
  #failures = 0;

  constructor(parts: CheckParts, options: CheckOptions) {
    this.#parts = parts;
    this.#options = options;
  }

  async run(): Promise<void> {
    const { lake, engine, signal, paced } = this.#parts;
    // A lake of which nothing has to be read again can be checked without its node.
    if (!(await this.#withNode((chain) => abandonable(dropOrphans(chain, lake), signal)))) {
      addNote(this.tally, `The node could not say whether there has been a reorg. ${this.tally.error}`);
      this.tally.error = null;
    }
    await dropSpentRecords(lake);
    const inTurn = pLimit(this.#options.automatic ? 1 : SEGMENTS_AT_ONCE);
    // Transactions are held against blocks, so those are mended first.
    const isBlocks = ({ table }: { table: string }): number => Number(table === 'blocks');
    for (const collection of (await lake.collections()).sort((a, b) => isBlocks(b) - isBlocks(a))) {
      const rows = await lake.standing(collection.id).orderBy('from_block').execute();
      for (const batch of batchesOf(rows.map((row) => toStored(collection, row)))) {
        const examined = await paced(() => this.#examine(batch));
        this.tally.segments += examined.length;
        this.tally.rows += sumOf(examined, ({ segment }) => (segment.absence ? 0 : segment.rows));
        await allFinished(examined.map(({ segment, found }) => inTurn(() => this.#dealWith(segment, found))));
      }
    }
    this.tally.dates = await daysOf(engine, selectHeld(lake.folder, await holdingsOf(lake), 'blocks'), DAYS_MAX);
  }

  /** What the files alone show to be wrong with each segment. */
  async #examine(batch: readonly Stored[]): Promise<{ segment: Stored; found: Found[] }[]> {
    const { lake, engine } = this.#parts;
    const segments = await withLossesFound(lake, await reload(lake, batch));
    // What has been proven twice and came out the same is how this chain is.
    const open = segments.filter(({ absence, level, confirmed }) => !absence && !(level === 'proven' && confirmed));
    const all = await inspect(lake, engine, open);
    return segments.map((segment) => {
      const { from, to, absence } = segment;
      if (absence === 'lost')
        return { segment, found: [{ check: CHECKSUMS, from, to, detail: 'their file is gone or damaged' }] };
      return { segment, found: all.filter((one) => one.from <= to && one.to >= from) };
    });
  }

  async #dealWith(segment: Stored, found: readonly Found[]): Promise<void> {
    const { scratch } = this.#parts;
    const { deep, repair, automatic } = this.#options;
    const isOddAgain = automatic && segment.confirmed && segment.absence === null;
    const isWanted =
      (found.length > 0 && repair && !isOddAgain) ||
      (segment.absence !== 'lost' && (awaitsSecondReading(segment) || (deep && segment.level !== 'proven')));
    const purpose = found.length > 0 ? 'repair' : 'check';
    const isDone =
      isWanted &&
      (await this.#withNode((chain) =>
        withDrafts(scratch, async (draft) => {
          const verdict = await compare({ ...this.#parts, chain, draft, purpose }, segment, deep);
          this.tally.segments_read_again++;
          if (verdict) await this.#actOn(verdict, found);
        }),
      ));
    if (!isDone) this.#report(segment, found, false);
  }

  async #actOn({ segment, truth, differing, overruled }: Verdict, found: readonly Found[]): Promise<void> {
    const { lake } = this.#parts;
    const { deep, repair } = this.#options;
    for (const { from, to } of overruled)
      addNote(this.tally, `${truth.endpoint} gave other logs for ${describeRange(from, to)} than their receipts hold.`);
    if (deep && truth.level !== 'proven')
      addNote(this.tally, "This chain's roots cannot be recomputed, so its blocks were compared with their receipts.");

    const ranges = fewest(differing, RETIRED_RANGES_MAX);
    const isRight = ranges.length === 0 && segment.absence !== 'lost';
    if (isRight) {
      const level = truth.level === 'checked' || segment.level === 'proven' ? segment.level : truth.level;
      await amend(lake.catalog, segment, { level, confirmed: Number(level === 'checked' || found.length > 0) });
    } else if (repair && !(await replace(lake, segment, truth, ranges))) return;

    const check = deep ? 'proof' : 'second reading';
    const detail = 'the rows that the lake served are not those that the chain has';
    const faults = found.length > 0 ? found : ranges.map((range) => ({ ...range, check, detail }));
    if (faults.length === 0 || !(repair || isRight)) return this.#report(segment, faults, false);
    const left = (await this.#examine([segment])).flatMap((one) => one.found);
    if (left.length > 0) this.#report(segment, left, false);
    else if (!isRight) this.#report(segment, faults, true);
  }

  #report({ collection: { table }, endpoint }: Stored, found: readonly Found[], repaired: boolean): void {
    for (const { check, from, to, detail } of found)
      addFault(this.tally, { check, table, from_block: from, to_block: to, detail, endpoint, repaired });
  }

  /** Answers whether the work was done. A range that cannot be read must not keep the others from their check. */
  async #withNode(work: (chain: LocalChain) => Promise<void>): Promise<boolean> {
    if (this.#failures >= FAILURES_MAX) return false;
    try {
      await work(await this.#parts.chain());
      this.#failures = 0;
      return true;
    } catch (error) {
      if (!(error instanceof MirrorError) || this.#parts.signal.aborted) throw error;
      this.#failures++;
      this.tally.error ??= [error.message, error.hint ?? []].flat().join('\n');
      return false;
    }
  }
}

/** Checks all that the lake has of a chain, and mends it if asked to. */
export async function checkLake(parts: CheckParts, options: CheckOptions): Promise<Tally> {
  const check = new LakeCheck(parts, options);
  await check.run();
  return check.tally;
}
