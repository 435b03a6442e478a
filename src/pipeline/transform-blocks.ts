import { critical, transient } from '../base/errors.ts';
import { POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { valueFaultIn } from '../engine/value-fault.ts';
import { describeRange } from '../lake/convert.ts';
import { withoutFailingRows } from './failing-rows.ts';
import { inPresentColumns, type Recipe } from './history.ts';
import type { NewEntry } from './outbox.ts';
import { type Input, selectLast, selectOutput } from './queries.ts';
import { hasFiles } from './recall.ts';
import { type Made, type Revision, revisePlain } from './revise.ts';
import { reviseKeyed } from './revise-keyed.ts';
import { type AsideRow, clearFailed, describeAside, gatherAside, saveAside } from './set-aside.ts';

export const revise = (revision: Revision): Promise<Made> =>
  (revision.lane.checkpoint.keyed ? reviseKeyed : revisePlain)(revision);

/** Makes a lane's rows of some blocks, setting aside those on which the SQL fails. */
export async function transformBlocks(
  revision: Omit<Revision, 'arriving'>,
  { plan, output }: Pick<Recipe, 'plan' | 'output'>,
  { from, to, inputs }: { from: number; to: number; inputs: readonly Input[] },
): Promise<Made & Pick<NewEntry, 'inputs'>> {
  const { bench, lane, track } = revision;
  const { chain } = track;

  async function make(sound: readonly Input[], aside: readonly AsideRow[]): Promise<Made & Pick<NewEntry, 'inputs'>> {
    const rows = selectOutput(plan, output, sound, bench.lake);
    // Within one block, a key may repeat in an earlier version's rows where it does not in the present ones.
    const lastOfBlock = [...lane.output.key.map(quoteName), POSITION.block];
    const fitted = output === lane.output ? rows : selectLast(inPresentColumns(lane, [rows]), lastOfBlock, lane.output);
    const made = await revise({ ...revision, arriving: sound.some(({ pieces }) => pieces.length > 0) ? fitted : null });
    if (aside.length > 0) bench.log('warn', describeAside(lane.sink, aside));
    return {
      ...made,
      inputs: sound,
      async alongside(db) {
        await made.alongside?.(db);
        await clearFailed(db, lane, chain, from, to);
        await saveAside(db, lane, aside, bench.clock.now());
      },
    };
  }

  async function makeAround(error: unknown): Promise<Made & Pick<NewEntry, 'inputs'>> {
    if (valueFaultIn(error) === null) throw error;
    const aside = await gatherAside(bench.catalog, lane);
    const sound = await withoutFailingRows({ ...bench, plan, output }, inputs, ({ source, mark, ...row }) =>
      aside.add({ ...row, chain, stage: 'transform', identity: [chain, row.block, source, mark].join(' ') }),
    );
    return make(sound, aside.rows);
  }

  return make(inputs, [])
    .catch(makeAround)
    .catch((cause: unknown) => {
      const blocks = describeRange(from, to);
      if (!hasFiles(bench.lake, inputs)) throw transient(`The lake's copy of ${blocks} has gone.`, { cause });
      const fault = valueFaultIn(cause);
      if (fault === null) throw cause;
      throw critical(`The SQL for sink ${lane.sink} fails on ${blocks}: ${fault}`, {
        hint: 'Mend the SQL (TRY_CAST, COALESCE or a WHERE may do) and run again. Nothing has been skipped.',
        cause,
      });
    });
}
