import { critical, messageOf } from '../base/errors.ts';
import { withDrafts } from '../base/files.ts';
import type { Link } from '../chain/headers.ts';
import type { ChainView } from '../chain/heads.ts';
import { quoteName } from '../engine/quote.ts';
import { describeRange } from '../lake/convert.ts';
import type { Slice } from '../lake/reader.ts';
import { advanced, isRepeating, type Track, trackOf, withTrack } from './checkpoint.ts';
import { addKeyed, type Made } from './keyed-state.ts';
import type { Lane } from './lane.ts';
import type { NewEntry } from './outbox.ts';
import { type Input, selectLast, selectOutput, withOp, writeEntryFile } from './queries.ts';
import type { Workbench } from './workbench.ts';

/** The errors that DuckDB raises over a value, as opposed to a disk or memory. */
const OF_A_VALUE = /^(Conversion|Invalid Input|Out of Range) Error: /;

async function transform(
  bench: Workbench,
  lane: Lane,
  track: Track,
  inputs: Input[],
  draft: () => string,
): Promise<Made> {
  const { output } = lane;
  const query = inputs.length > 0 ? selectOutput(bench.plan, output, inputs, bench.lake) : null;
  if (lane.checkpoint.keyed) return addKeyed({ ...bench, draft }, lane, track, query);
  const path = draft();
  if (query === null) return { draft: path, rows: 0, deletes: 0 };
  const distinct = output.keyScope === 'row' ? query : selectLast(query, output.key.map(quoteName));
  return { draft: path, rows: await writeEntryFile(bench.engine, withOp(distinct, 'i'), path), deletes: 0 };
}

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
  view: ChainView,
  inputsOf: Map<Lane, Input[]>,
): Promise<void> {
  const { from, to, links } = slice;
  return bench.inTurn(() =>
    withDrafts(bench.scratch, async (draft) => {
      const parts: NewEntry[] = [];
      for (const [lane, inputs] of inputsOf) {
        const track = advanced(trackOf(lane.checkpoint, chain), links.at(-1) as Link, view);
        const made = await transform(bench, lane, track, inputs, draft).catch(async (error: unknown) => {
          throw await explain(bench, lane, slice, inputs, error);
        });
        const [repeat, checkpoint] = [isRepeating(lane.checkpoint), withTrack(lane.checkpoint, track)];
        parts.push({ ...made, lane, chain, repeat, checkpoint, effect: { adds: { from, to, links, inputs } } });
      }
      await bench.outbox.append(parts);
      for (const lane of inputsOf.keys()) await bench.outbox.settle(lane);
    }),
  );
}
