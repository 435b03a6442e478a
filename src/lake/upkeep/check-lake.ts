import pLimit from 'p-limit';
import { abandonable, allFinished } from '../../base/changes.ts';
import { critical, MirrorError, withHint } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import { count } from '../../base/units.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Chain } from '../chain-service.ts';
import { CHECKSUMS, withLossesFound } from '../checks/checksums.ts';
import { atOdds } from '../checks/parent-links.ts';
import { holdingsOf, selectHeld } from '../contents.ts';
import type { Collection, Lake } from '../lake.ts';
import { describeRange, fewest } from '../ranges.ts';
import { compare, type Verdict } from './compare.ts';
import { daysOf } from './days.ts';
import { batchesOf, type Found, inspect } from './inspect.ts';
import { amend, awaitsSecondReading, reload, replace, type Stored, storedIn, storedOf, unconfirm } from './records.ts';
import { addFault, addNote, type CheckOptions, emptyTally, type Tally } from './report.ts';
import { dropSpentRecords } from './sweep.ts';
import type { Workshop } from './workshop.ts';

export interface CheckParts extends Workshop {
  engine: Engine;
  lake: Lake;
  /** Fails if the chain has no endpoint, or none that serves the lake's chain. */
  chain(): Promise<Chain>;
}

interface Examined {
  segment: Stored;
  found: Found[];
}

/** Each is a rebuild for every pipeline that has read the segment. */
const RETIRED_RANGES_MAX = 16;
const SEGMENTS_AT_ONCE = 4;
/** After so many in a row, the node is left alone, and the rest of a collection is checked without it. */
const FAILURES_MAX = 3;
const DAYS_MAX = 366;

/** What keeps a check from running up a bill that nobody has asked for. */
export const CHECK_LIMITS = {
  /** With more files gone than this, the lake has been emptied on purpose, or restored without them. */
  lostFiles: 20,
  /** Receipts stand in for a distrusted endpoint's `eth_getLogs` only if the checked ranges come to no more blocks. */
  blocksFromReceipts: 20_000,
};

/** What a reorg has taken is no fault, and would look like one. Afterwards each segment links to the next. */
async function dropOrphans(chain: Chain, lake: Lake): Promise<void> {
  await chain.state('fresh');
  await chain.dropOrphans();
  for (const segment of atOdds(await storedIn(lake))) await chain.cutIfOrphaned(segment);
}

const lastDoubt = async (lake: Lake): Promise<number | null> => (await lake.recall())?.doubted_at ?? null;

/** One check of one chain's part of the lake. */
class LakeCheck {
  readonly tally = emptyTally();
  readonly #parts: CheckParts;
  readonly #options: CheckOptions;
  readonly #limits: typeof CHECK_LIMITS;
  #failures = 0;
  #checkedBlocks = 0;

  constructor(parts: CheckParts, options: CheckOptions, limits: typeof CHECK_LIMITS) {
    this.#limits = limits;
    this.#parts = parts;
    this.#options = options;
  }

  async run(): Promise<void> {
    const { lake, engine, signal } = this.#parts;
    // A lake of which nothing has to be read again can be checked without its node.
    const answers = await this.#withNode((chain) => abandonable(dropOrphans(chain, lake), signal));
    if (!answers) {
      addNote(this.tally, `The node could not say whether there has been a reorg. ${this.tally.error}`);
      this.tally.error = null;
    }
    await dropSpentRecords(lake);
    const all = await storedIn(lake);
    this.#checkedBlocks = sumOf(all, ({ level, from, to }) => (level === 'checked' ? to - from + 1 : 0));
    if (this.#options.automatic) await this.#leaveIfEmptied(all);
    // Transactions are held against blocks, so those are mended first.
    const isBlocks = ({ table }: { table: string }): number => Number(table === 'blocks');
    for (const collection of (await lake.collections()).sort((a, b) => isBlocks(b) - isBlocks(a))) {
      const left = await this.#checkCollection(collection);
      // A node prunes from the oldest end, so what failed there says nothing of the newest.
      if (answers) this.#failures = 0;
      for (const { segment, found } of left.toReversed()) await this.#dealWith(segment, found);
      if (answers) this.#failures = 0;
    }
    this.tally.dates = await daysOf(engine, selectHeld(lake.folder, await holdingsOf(lake), 'blocks'), DAYS_MAX);
  }

  /** Whatever next needs those blocks fetches them, as after an eviction. */
  async #leaveIfEmptied(all: readonly Stored[]): Promise<void> {
    const { lake } = this.#parts;
    const isThere = await pLimit(SEGMENTS_AT_ONCE).map(all, (one) => one.absence === 'evicted' || lake.hasFile(one));
    const gone = all.filter((_, index) => !isThere[index]);
    if (gone.length <= this.#limits.lostFiles) return;
    for (const segment of gone) await amend(lake.catalog, segment, { absence: 'evicted' });
    addNote(this.tally, `${count(gone.length)} of its files have gone. They are fetched again when they are needed.`);
  }

  /** Goes through a collection from its oldest end. Answers the segments that it came to after giving the node up. */
  async #checkCollection(collection: Collection): Promise<Examined[]> {
    const { lake, paced } = this.#parts;
    const inTurn = pLimit(this.#options.automatic ? 1 : SEGMENTS_AT_ONCE);
    const left: Examined[] = [];
    const take = async (one: Examined): Promise<void> => {
      if (this.#failures >= FAILURES_MAX) left.push(one);
      else await this.#dealWith(one.segment, one.found);
    };
    for (const batch of batchesOf(await storedOf(lake, collection))) {
      const examined = await paced(() => this.#examine(batch));
      this.tally.segments += examined.length;
      this.tally.rows += sumOf(examined, ({ segment }) => (segment.absence ? 0 : segment.rows));
      await allFinished(examined.map((one) => inTurn(take, one)));
    }
    return left;
  }

  #affordReceipts = (endpoint: string): void => {
    if (this.#checkedBlocks <= this.#limits.blocksFromReceipts) return;
    const cost = `${count(this.#checkedBlocks)} blocks would have to be read from receipts, at two calls each`;
    throw critical(`Endpoint ${endpoint} is distrusted, so up to ${cost}.`, {
      hint: `Add another endpoint, or wait a day, or pay for that: chainmirror dataset check ${this.#parts.lake.chain.chain} --deep --repair`,
    });
  };

  /** What the files alone show to be wrong with each segment. */
  async #examine(batch: readonly Stored[]): Promise<Examined[]> {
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
    const { lake, scratch } = this.#parts;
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
          const doubtedAt = await lastDoubt(lake);
          const verdict = await compare(
            { ...this.#parts, chain, draft, purpose, affordReceipts: this.#affordReceipts },
            segment,
            deep,
          );
          this.tally.segments_read_again++;
          if (verdict) await this.#actOn(verdict, found);
          // The endpoint that has just borne it out may be the one that was caught meanwhile.
          if ((await lastDoubt(lake)) !== doubtedAt) await unconfirm(lake, segment);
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
  async #withNode(work: (chain: Chain) => Promise<void>): Promise<boolean> {
    if (this.#failures >= FAILURES_MAX) return false;
    try {
      await work(await this.#parts.chain());
      this.#failures = 0;
      return true;
    } catch (error) {
      if (!(error instanceof MirrorError) || this.#parts.signal.aborted) throw error;
      this.#failures++;
      this.tally.error ??= withHint(error);
      return false;
    }
  }
}

/** Checks all that the lake has of a chain, and mends it if asked to. */
export async function checkLake(parts: CheckParts, options: CheckOptions, limits = CHECK_LIMITS): Promise<Tally> {
  const check = new LakeCheck(parts, options, limits);
  await check.run();
  return check.tally;
}
