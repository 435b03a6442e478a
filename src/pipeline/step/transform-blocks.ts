import { critical, transient } from '../../base/errors.ts';
import { POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import { describeRange } from '../../lake/ranges.ts';
import { reviseKeyed } from '../keyed/revise-keyed.ts';
import type { NewEntry } from '../outbox/outbox-rows.ts';
import { inPresentColumns, type Recipe } from '../past/history.ts';
import { hasFiles } from '../past/recall.ts';
import { type Input, selectLast, selectOutput } from '../queries.ts';
import { withoutFailingRows } from '../set-aside/failing-rows.ts';
import {
  type AsideRow,
  clearFailed,
  describeAside,
  failedRow,
  gatherAside,
  saveAside,
} from '../set-aside/set-aside.ts';
import type { Pass } from '../stages/members.ts';
import { reviseTotals } from '../totals/revise-totals.ts';
import { type Made, type Revision, revisePlain } from './revise.ts';

interface Blocks {
  from: number;
  to: number;
  inputs: readonly Input[];
  pass: Pass;
  /** A query for the output's rows of these inputs, if another process has made them. */
  premade?: string | null;
}

export function revise(revision: Revision): Promise<Made> {
  const { output, checkpoint } = revision.lane;
  if (output.totals) return reviseTotals(revision, output.totals);
  return (checkpoint.keyed ? reviseKeyed : revisePlain)(revision);
}

/** Makes a lane's rows of some blocks, setting aside those on which the SQL or a stage fails. */
export async function transformBlocks(
  revision: Omit<Revision, 'arriving'>,
  { plan, output }: Pick<Recipe, 'plan' | 'output'>,
  { from, to, inputs, pass, premade }: Blocks,
): Promise<Made & Pick<NewEntry, 'inputs'>> {
  const { bench, lane, track } = revision;
  const { chain } = track;
  let aside = output.stages.length > 0 ? await gatherAside(bench.catalog, lane) : null;
  const onFailing = (row: AsideRow): void => aside?.add(row);
  const explain = async (cause: unknown): Promise<never> => {
    const blocks = describeRange(from, to);
    if (!(await hasFiles(bench, inputs))) throw transient(`The lake's copy of ${blocks} has gone.`, { cause });
    const fault = valueFaultIn(cause);
    if (fault === null) throw cause;
    throw critical(`The SQL for sink ${lane.sink} fails on ${blocks}: ${fault}`, {
      hint: 'Mend the SQL (TRY_CAST, COALESCE or a WHERE may do) and run again. Nothing has been skipped.',
      cause,
    });
  };
  const { bound, change } = await bench.stages
    .run(output, { plan, inputs, lane: lane.id, chain, from, to, pass, onFailing })
    .catch(explain);

  async function make(sound: readonly Input[]): Promise<Made & Pick<NewEntry, 'inputs'>> {
    const rows = (sound === inputs && premade) || selectOutput(plan, bound, sound, bench.lake);
    // Within one block, a key may repeat in an earlier version's rows where it does not in the present ones.
    const lastOfBlock = [...lane.output.key.map(quoteName), POSITION.block];
    const fitted =
      output === lane.output || output.totals
        ? rows
        : selectLast(inPresentColumns(lane, [rows]), lastOfBlock, lane.output);
    const made = await revise({ ...revision, arriving: sound.some(({ pieces }) => pieces.length > 0) ? fitted : null });
    const failed = aside?.rows ?? [];
    if (failed.length > 0) bench.log('warn', describeAside(lane.sink, failed));
    return {
      ...made,
      inputs: sound,
      async alongside(db) {
        await made.alongside?.(db);
        await clearFailed(db, lane, chain, from, to);
        await saveAside(db, lane, failed, bench.clock.now());
        await change?.alongside(db);
      },
      committed: change?.committed,
    };
  }

  async function makeAround(error: unknown): Promise<Made & Pick<NewEntry, 'inputs'>> {
    if (valueFaultIn(error) === null) throw error;
    aside ??= await gatherAside(bench.catalog, lane);
    const trial = { ...bench, plan, output: bound };
    return make(await withoutFailingRows(trial, inputs, (row) => onFailing(failedRow(chain, row))));
  }

  return make(inputs).catch(makeAround).catch(explain);
}
