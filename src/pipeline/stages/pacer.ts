import { sumOf } from '../../base/lists.ts';
import { POSITION } from '../../engine/columns.ts';
import type { ChainService, Slice } from '../../lake/chain-service.ts';
import type { Handler, Throttle } from '../../transforms/stages/stage.ts';
import { trackOf } from '../checkpoint.ts';
import type { Lane } from '../lane.ts';
import { gatherAside } from '../set-aside/set-aside.ts';
import type { Convoy } from '../step/convoys.ts';
import type { Workbench } from '../workbench.ts';
import { rowsAStep } from './handler.ts';
import { passOf } from './members.ts';
import { RateLimiter } from './rate-limiter.ts';
import { type Run, readSound } from './reading.ts';

interface BlockCount {
  block: number;
  rows: number;
}

/** The last block up to which there are at most so many rows. A block is never split, so the first always passes. */
function lastWithin(counts: readonly BlockCount[], rowsMax: number): number {
  let rows = 0;
  for (const [index, count] of counts.entries()) {
    rows += count.rows;
    if (index > 0 && rows > rowsMax) return count.block - 1;
  }
  return Number.POSITIVE_INFINITY;
}

/** Cuts steps down to what their handlers and throttles take at a time, and has them wait for the throttles. */
export class Pacer {
  readonly #limiters = new Map<Throttle, RateLimiter>();

  /** Resolves with the start of a slice, once it may pass. */
  async admit(bench: Workbench, chain: string, convoy: Convoy, whole: Slice, stop: AbortSignal): Promise<Slice> {
    const lanes = new Map(convoy.lanes.flatMap((lane) => lane.output.stages.map((stage) => [stage, lane])));
    const passing = new Map<Throttle, BlockCount[]>();
    let slice = whole;
    for (const [stage, lane] of lanes) {
      if (stage.kind !== 'throttle' && (stage.kind !== 'handler' || slice.rows <= rowsAStep(stage))) continue;
      const limiter = stage.kind === 'throttle' ? this.#limiterOf(stage, bench) : null;
      const { from, to } = slice;
      const inputs = convoy.inputsOf(slice).get(lane) ?? [];
      const counts = await bench.inTurn(() => countRows(bench, lane, stage, { chain, from, to, inputs }));
      const last = lastWithin(counts, limiter?.rowsMax ?? rowsAStep(stage as Handler));
      if (last < to)
        slice = await (bench.chains.get(chain) as ChainService).load(convoy.needs, from, last, bench.entryRows);
      if (stage.kind === 'throttle') passing.set(stage, counts);
    }
    for (const [throttle, counts] of passing) {
      const rows = sumOf(counts, ({ block, rows }) => (block <= slice.to ? rows : 0));
      await bench.gauges.during({ for: 'throttle', node: throttle.name }, () =>
        this.#limiterOf(throttle, bench).admit(rows, stop),
      );
    }
    return slice;
  }

  #limiterOf(throttle: Throttle, { clock }: Workbench): RateLimiter {
    const limiter = this.#limiters.get(throttle) ?? new RateLimiter(throttle, clock);
    this.#limiters.set(throttle, limiter);
    return limiter;
  }
}

/** The rows that reach a stage. What fails on the way is left for the step to set aside. */
async function countRows(
  bench: Workbench,
  lane: Lane,
  { input }: Handler | Throttle,
  blocks: Pick<Run, 'chain' | 'from' | 'to' | 'inputs'>,
): Promise<BlockCount[]> {
  const { stages, plan, catalog } = bench;
  const { add } = await gatherAside(catalog, lane);
  const run: Run = {
    ...blocks,
    plan,
    lane: lane.id,
    pass: passOf(trackOf(lane.checkpoint, blocks.chain)),
    onFailing: add,
  };
  const { bound } = await stages.run(input, run);
  const counts = (rows: string): string =>
    `SELECT ${POSITION.block} AS block, count(*) FROM (${rows}) GROUP BY ALL ORDER BY block`;
  return readSound(bench, bound, run, counts, ([block, rows]) => ({ block: Number(block), rows: Number(rows) }));
}
