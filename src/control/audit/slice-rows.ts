import { critical, transient } from '../../base/errors.ts';
import { writeParquet } from '../../engine/parquet.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import type { Slice } from '../../lake/chain-service.ts';
import type { LakeHome } from '../../lake/lake.ts';
import { describeRange } from '../../lake/ranges.ts';
import type { Need } from '../../lake/segment.ts';
import type { Recipe as SinkRecipe } from '../../pipeline/past/history.ts';
import { hasFiles } from '../../pipeline/past/recall.ts';
import { type Input, selectOutput } from '../../pipeline/queries.ts';
import { type Trial, withoutFailingRows } from '../../pipeline/set-aside/failing-rows.ts';
import { SET_ASIDE_MAX } from '../../pipeline/set-aside/set-aside.ts';
import { inputsFrom } from '../../pipeline/step/convoys.ts';

export interface Recipe extends SinkRecipe {
  needs: Need[];
}

/**
 * Writes an output's rows of a slice, with some more columns. It leaves out the rows on which the SQL fails, as the
 * pipeline does, and answers how many they are.
 */
export async function writeSlice(
  trial: Trial & Recipe & LakeHome,
  { from, to, pieces }: Slice,
  { file, hidden }: { file: string; hidden: string },
): Promise<number> {
  const { engine, lake, plan, output, sources, needs } = trial;
  const write = (sound: readonly Input[]): Promise<number> =>
    writeParquet(engine, `SELECT *, ${hidden} FROM (${selectOutput(plan, output, sound, lake)})`, file);
  const inputs = inputsFrom(sources, needs, pieces);
  const failingMax = SET_ASIDE_MAX.atOnce * Math.ceil((to - from + 1) / SET_ASIDE_MAX.blocks);
  let failing = 0;
  await write(inputs).catch(async (error: unknown) => {
    if (!(await hasFiles(trial, inputs))) throw transient(`The lake's copy of ${describeRange(from, to)} has gone.`);
    if (valueFaultIn(error) === null) throw error;
    const sound = await withoutFailingRows(trial, inputs, ({ block, cause }) => {
      if (++failing <= failingMax) return;
      throw critical(`The SQL fails on more than ${failingMax} rows, such as one of block ${block}: ${cause}`, {
        hint: 'Mend the SQL: TRY_CAST, COALESCE or a WHERE may do.',
      });
    });
    await write(sound);
  });
  return failing;
}
