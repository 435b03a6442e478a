import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { abandonable } from '../../base/changes.ts';
import { transient } from '../../base/errors.ts';
import { writeParquet } from '../../engine/parquet.ts';
import type { Draft } from '../lake.ts';
import { describeRange, isInRanges, type Range } from '../ranges.ts';
import { mergeLinks } from '../segment.ts';
import { differences, type Fingerprint, fingerprintOf } from './fingerprint.ts';
import { awaitsSecondReading, reload, type Stored, selectStored } from './records.ts';
import { type Rereading, reread, selectDrafts } from './reread.ts';

/** How a segment compares with the chain. */
export interface Verdict {
  /** The segment's record when it was compared. */
  segment: Stored;
  /** What its range should hold. */
  truth: Draft;
  /** Where the segment holds something else, or may have. */
  differing: Range[];
  /** Where the new reading was the one that receipts showed to be wrong. */
  overruled: Range[];
}

const selectDraft = (draft: Draft): string => selectDrafts(draft.need, [draft]);

const isSameFile = async ({ to, fetchedTo, digest }: Stored, { rows, path }: Draft): Promise<boolean> =>
  to === fetchedTo && digest === (rows > 0 ? hash('sha256', await readFile(path)) : null);

/** What can still be known of a segment's rows. */
async function fingerprintKnown({ lake, engine }: Rereading, segment: Stored): Promise<Fingerprint | null> {
  if (segment.absence === null && (await lake.isIntact(segment)))
    return fingerprintOf(engine, selectStored(lake, [segment]), { ...segment, width: 1 });
  const kept = JSON.parse(segment.fingerprint ?? 'null') as Fingerprint | null;
  return kept?.to === segment.to ? kept : null;
}

/** A reading of filtered logs, with the blocks in dispute taken from their receipts. */
async function decided(rereading: Rereading, reading: Draft, disputed: readonly Range[]): Promise<Draft> {
  if (disputed.length === 0 || reading.level !== 'checked') return reading;
  const { need } = reading;
  const proven: Draft[] = [];
  for (const range of disputed) proven.push(await reread(rereading, { ...range, need, wholeBlocks: true }));
  const path = rereading.draft();
  const query = `
    SELECT * FROM (${selectDraft(reading)}) WHERE NOT ${isInRanges(disputed)} UNION ALL ${selectDrafts(need, proven)}
    ORDER BY block_number, transaction_index, log_index`;
  return { ...reading, path, rows: await writeParquet(rereading.engine, query, path) };
}

/** Whether a reading is of the fork that a segment is of. If not, a reorg has to explain that. */
async function isSameFork({ chain, signal }: Rereading, segment: Stored, reading: Draft): Promise<boolean> {
  if (mergeLinks([...segment.links, ...reading.links])) return true;
  if (await abandonable(chain.cutIfOrphaned(segment), signal)) return false;
  throw transient(`The endpoints disagree about the hashes of ${describeRange(segment.from, segment.to)}.`, {
    hint: `Check that ${reading.endpoint} follows the same chain as the others.`,
  });
}

/** Reads a segment's range again, and compares. Answers null if a reorg has come between. */
export async function compare(rereading: Rereading, asked: Stored, deep: boolean): Promise<Verdict | null> {
  const { lake, engine } = rereading;
  const { from, to, collection: need } = asked;
  const rowsABlock = asked.rows / (asked.fetchedTo - from + 1);
  const wanted = { from, to, need, rowsABlock, wholeBlocks: deep || asked.level !== 'checked' };
  const reading = await reread(rereading, { ...wanted, avoid: asked.endpoint });
  const [segment] = await reload(lake, [asked]);
  if (segment?.to !== to || !(await isSameFork(rereading, segment, reading))) return null;
  const agreed = { segment, truth: reading, differing: [], overruled: [] };
  if (await isSameFile(segment, reading)) return agreed;

  const known = await fingerprintKnown(rereading, segment);
  if (known) {
    const disputed = await differences(engine, known, selectDraft(reading));
    const truth = await decided(rereading, reading, disputed);
    if (truth === reading) return { ...agreed, differing: disputed };
    const ofTruth = await fingerprintOf(engine, selectDraft(truth), { from, to, width: 1 });
    const differing = await differences(engine, known, selectDraft(truth));
    return { segment, truth, differing, overruled: await differences(engine, ofTruth, selectDraft(reading)) };
  }

  // Of the old rows only their number is left. That is enough where they had been borne out, but proves nothing.
  const isProving = reading.level === 'proven' && segment.level !== 'proven';
  const isVouched = (draft: Draft): boolean =>
    !isProving && !awaitsSecondReading(segment) && (to < segment.fetchedTo || draft.rows === segment.rows);
  if (isVouched(reading)) return agreed;
  let truth = reading;
  if (reading.level === 'checked') {
    const other = await reread(rereading, { ...wanted, avoid: reading.endpoint });
    const ofOther = await fingerprintOf(engine, selectDraft(other), { from, to, width: 1 });
    truth = await decided(rereading, reading, await differences(engine, ofOther, selectDraft(reading)));
  }
  const isSame = isVouched(truth) || (await isSameFile(segment, truth));
  return { ...agreed, truth, differing: isSame ? [] : [{ from, to }] };
}
