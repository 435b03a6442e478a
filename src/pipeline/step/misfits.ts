import { count } from '../../base/units.ts';
import { selectPieces } from '../../lake/lake.ts';
import type { PlannedSource } from '../../transforms/plan.ts';
import type { Input } from '../queries.ts';
import type { Workbench } from '../workbench.ts';

const totals = new WeakMap<PlannedSource, number>();

/** Counts the logs that sources cannot decode. It warns of the first, and again at each tenfold. */
export async function countMisfits({ plan, engine, lake, log }: Workbench, inputs: readonly Input[]): Promise<void> {
  for (const source of plan.sources) {
    const pieces = source.misfit ? inputs.find((input) => input.source === source.name)?.pieces : undefined;
    if (!pieces?.length) continue;
    const [found] = await engine.all<{ logs: bigint; example: string }>(`
      SELECT count(*) AS logs, min(transaction_hash) AS example
      FROM (${selectPieces(lake, source.table, pieces)}) WHERE ${source.misfit}`);
    const before = totals.get(source) ?? 0;
    const total = before + Number(found?.logs);
    totals.set(source, total);
    if (Math.floor(Math.log10(total)) === Math.floor(Math.log10(before))) continue;
    log(
      'warn',
      `Source ${source.name} has left out ${count(total)} of the logs with its event's topic, as they have another layout. One is in transaction ${found?.example}. If that is not meant, check which parameters are indexed.`,
    );
  }
}
