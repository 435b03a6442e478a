// Writes the difference that a comparison found, beside a writer that may be running.
import { transient } from '../../base/errors.ts';
import { POSITION } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import { parseCheckpoint, tipOf, trackOf } from '../../pipeline/checkpoint.ts';
import { changesOf, VERDICT } from '../../sinks/audit/comparison.ts';
import type { Repair } from '../../sinks/audit/table-reader.ts';
import type { Position } from '../../sinks/sink.ts';
import type { Output } from '../../transforms/plan.ts';
import { CHAIN, chainMoved } from './expected.ts';
import { type Frame, isResending } from './frame.ts';
import type { Finding } from './judge.ts';
import type { Subject } from './subject.ts';

/**
 * The writer may have gone on since the comparison, but only along the same fork. Had it retracted a block, a row
 * of that block which is put back now would never be retracted again.
 */
export async function requireContinuation(
  { chain: serviceOf }: Pick<Subject, 'chain'>,
  seen: Position | null,
  now: Position | null,
): Promise<void> {
  if (seen?.epoch === now?.epoch && seen?.entry === now?.entry) return;
  const later = now && parseCheckpoint(now.checkpoint);
  if (!seen || !later || later.epoch !== seen.epoch || isResending(later))
    throw transient('The pipeline was started anew during the audit.', { hint: 'Audit it again.' });
  for (const track of parseCheckpoint(seen.checkpoint).tracks) {
    const [before, after] = [tipOf(track), tipOf(trackOf(later, track.chain))];
    if (!before || before.hash === after?.hash) continue;
    if (!after || after.number < before.number) throw chainMoved();
    if ((await (await serviceOf(track.chain)).areCanonical([before, after])).includes(false)) throw chainMoved();
  }
}

/** SQL: whether a row is of a block that is not final, on a chain where the sink has no position. */
async function unguarded(subject: Subject, { asked, tips }: Frame): Promise<string> {
  const tests = ['false'];
  for (const chain of new Set(asked.flatMap((pass) => (tips.has(pass.chain) ? [] : pass.chain)))) {
    const { final } = await (await subject.chain(chain)).state('recent');
    tests.push(`${CHAIN} = ${quoteText(chain)} AND ${POSITION.block} > ${final}`);
  }
  return `(${tests.join(' OR ')})`;
}

/** What to write, or null if nothing may be; and why the rest stays. */
export async function planRepair(
  subject: Subject,
  output: Output,
  { view, frame, found }: Finding,
): Promise<{ repair: Repair | null; notes: string[] }> {
  const { engine } = subject;
  const anyWhere = async (test: string): Promise<boolean> =>
    (await engine.all(`SELECT 1 FROM (${found.faulty}) WHERE ${test} LIMIT 1`)).length > 0;
  const notFinal = await unguarded(subject, frame);
  const notes = (await anyWhere(notFinal))
    ? ['Rows of blocks that are not final are left, since no pipeline would retract them after a reorg.']
    : [];
  const hasExtras = found.extra > 0 && found.extras !== null;
  if (hasExtras && frame.extrasStayBecause) notes.push(`The extra rows stay: ${frame.extrasStayBecause}.`);
  const deletes = hasExtras && !frame.extrasStayBecause;
  const writable = `NOT ${notFinal}${frame.changesBecause ? ` AND ${VERDICT} = 'missing'` : ''}`;
  if (!deletes && !(await anyWhere(writable))) return { repair: null, notes };
  if (!view.isIndexed) {
    const remedy = `Add one on (${output.key.join(', ')}).`;
    return {
      repair: null,
      notes: [`Nothing is repaired: the table has no unique index on exactly the key. ${remedy}`],
    };
  }

  const repair: Repair = {
    ...changesOf(engine, found, { writes: writable, deletes }),
    fence: (now) => requireContinuation(subject, view.position, now),
  };
  return { repair, notes };
}
