import { critical, messageOf } from '../base/errors.ts';
import { withDrafts } from '../base/files.ts';
import { sumOf } from '../base/lists.ts';
import type { Link } from '../chain/headers.ts';
import type { ChainState, Slice } from '../lake/chain-service.ts';
import { describeRange } from '../lake/convert.ts';
import { advanced, isRepeating, trackOf, withTrack } from './checkpoint.ts';
import { replacedBy } from './history.ts';
import type { Lane } from './lane.ts';
import type { NewEntry } from './outbox.ts';
import { type Input, selectOutput } from './queries.ts';
import { type Made, type Revision, revisePlain } from './revise.ts';
import { reviseKeyed } from './revise-keyed.ts';
import type { Workbench } from './workbench.ts';

/** The errors that DuckDB raises over a value, as opposed to a disk or memory. */
const OF_A_VALUE = /^(Conversion|Invalid Input|Out of Range) Error: /;

export const revise = (revision: Revision): Promise<Made> =>
  (revision.lane.checkpoint.keyed ? reviseKeyed : revisePlain)(revision);

/** Finds the first block that a transform fails on, by halving. */
async function explain(bench: Workbench, lane: Lane, slice: Slice, inputs: Input[], error: unknown): Promise<unknown> {
  if (!OF_A_VALUE.test(messageOf(error))) return error;
  let { from, to } = slice;
  let cause = error;
  while (from < to) {
    const middle = Math.floor((from + to) / 2);
    const narrowed = inputs.map(
      ({ source, pieces }): Input => ({
        source,
        pieces: pieces.map(({ file, blocks = [from, to] }) => ({
          file,
          blocks: [Math.max(from, blocks[0]), Math.min(middle, blocks[1])],
        })),
      }),
    );
    try {
      await bench.engine.all(
        `SELECT count(COLUMNS(*)) FROM (${selectOutput(bench.plan, lane.output, narrowed, bench.lake)})`,
      );
      from = middle + 1;
    } catch (earlier) {
      [to, cause] = [middle, earlier];
    }
  }
  const [said = ''] = messageOf(cause).replace(OF_A_VALUE, '').split('\n');
  return critical(`The SQL for sink ${lane.sink} fails on ${describeRange(from, to)}: ${said}`, {
    hint: 'Mend the SQL (TRY_CAST, COALESCE or a WHERE may do) and run again. Nothing has been skipped.',
    cause,
  });
}

/** Transforms a slice for the lanes that stand just before it, and commits the result as one entry. */
export function step(
  bench: Workbench,
  chain: string,
  slice: Slice,
  view: ChainState,
  inputsOf: Map<Lane, Input[]>,
): Promise<void> {
  const { from, to, links } = slice;
  return bench.inTurn(() =>
    withDrafts(bench.scratch, async (draft) => {
      for (const table of bench.outbox.spentTables.splice(0)) await bench.engine.run(`DROP TABLE ${table}`);
      const parts: NewEntry[] = [];
      for (const [lane, inputs] of inputsOf) {
        const before = trackOf(lane.checkpoint, chain);
        const track = advanced(before, links.at(-1) as Link, view);
        const arriving = inputs.length > 0 ? selectOutput(bench.plan, lane.output, inputs, bench.lake) : null;
        const replaces = before.earlier?.replaced ?? false;
        const leaving = replaces
          ? { from, to, entries: await replacedBy(bench, lane, chain, from, to), isTop: false }
          : null;
        const made = await revise({ bench, lane, before, track, arriving, leaving, draft }).catch(
          async (error: unknown) => {
            throw await explain(bench, lane, slice, inputs, error);
          },
        );
        const [repeat, checkpoint] = [isRepeating(lane.checkpoint), withTrack(lane.checkpoint, track)];
        parts.push({
          ...made,
          lane,
          chain,
          repeat,
          checkpoint,
          effect: { adds: { from, to, links, inputs }, replaces },
        });
      }
      await bench.outbox.append(parts);
      bench.onStep(
        [...inputsOf.values()].flat(),
        sumOf(parts, ({ rows }) => rows),
      );
      for (const lane of inputsOf.keys()) await bench.outbox.settle(lane);
    }),
  );
}
