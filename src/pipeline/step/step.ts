import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import type { Link } from '../../chain/headers.ts';
import type { ChainState, Slice } from '../../lake/chain-service.ts';
import { advanced, backfillThrough, isRepeating, trackOf, withTrack } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import type { NewEntry } from '../outbox/outbox-rows.ts';
import { replacedBy } from '../past/history.ts';
import type { Input } from '../queries.ts';
import { passOf } from '../stages/members.ts';
import type { Workbench } from '../workbench.ts';
import { countMisfits } from './misfits.ts';
import { discardPremade, selectPremade } from './premade.ts';
import { transformBlocks } from './transform-blocks.ts';

/** Transforms a slice for the lanes that stand just before it, and commits the result as one entry. */
export function step(
  bench: Workbench,
  chain: string,
  slice: Slice,
  view: ChainState,
  inputsOf: Map<Lane, Input[]>,
): Promise<void> {
  const { from, to, links, revision } = slice;
  return bench.inTurn(() =>
    withDrafts(bench.scratch, async (draft) => {
      for (const table of bench.outbox.spentTables.splice(0)) await bench.engine.run(`DROP TABLE ${table}`);
      const parts: NewEntry[] = [];
      for (const [lane, inputs] of inputsOf) {
        const before = {
          ...trackOf(lane.checkpoint, chain),
          backfillThrough: backfillThrough(lane.checkpoint, chain, view.head.number),
        };
        const history = { bench, lane, track: advanced(before, links.at(-1) as Link, view) };
        const span = { from, to, links, revision, sources: inputs.map(({ source }) => source) };
        const replaces = before.earlier?.replaced ?? false;
        const leaving = replaces ? { from, to, entries: await replacedBy(history, span), isTop: false } : null;
        const recipe = { plan: bench.plan, output: lane.output };
        const premade = await selectPremade(bench, slice, lane.output, inputs);
        const blocks = { from, to, inputs, premade, pass: passOf(before) };
        parts.push({
          ...(await bench.gauges.during({ for: 'sql', node: lane.sink }, () =>
            transformBlocks({ ...history, before, leaving, draft }, recipe, blocks),
          )),
          lane,
          chain,
          repeat: isRepeating(lane.checkpoint),
          checkpoint: withTrack(lane.checkpoint, history.track),
          effect: { adds: span, replaces },
        });
      }
      await bench.outbox.append(parts);
      discardPremade(bench, slice);
      for (const { lane, rows } of parts) bench.gauges.made(lane.sink, rows);
      await countMisfits(bench, [...inputsOf.values()].flat());
      bench.onStep(
        {
          chain,
          from,
          to,
          rows: slice.rows,
          inputs: [...inputsOf.values()].flat().filter(({ pieces }) => pieces.length > 0),
        },
        sumOf(parts, ({ rows }) => rows),
      );
      for (const lane of inputsOf.keys()) await bench.outbox.settle(lane, bench.entryRows);
    }),
  );
}
