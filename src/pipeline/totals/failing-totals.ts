// Finds the groups whose row cannot be made, such as a sum past 256 bits, by halving.
import { POSITION } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteName } from '../../engine/quote.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import { keyText } from '../../sinks/sink.ts';
import { SHARED_KEY, selectTotals } from '../../transforms/aggregates/totals.ts';
import type { Totals } from '../../transforms/plan.ts';
import { rowText } from '../queries.ts';
import { faultIn } from '../set-aside/failing-rows.ts';

export interface FailingTotal {
  key: string;
  /** The last block that added to it. */
  block: number;
  cause: string;
  /** Its key's columns, as JSON. */
  row: string;
}

/** A key that is too narrow is a mistake in the pipeline, and no group's fault. */
export const isOfOneTotal = (error: unknown): boolean => !(valueFaultIn(error) ?? SHARED_KEY).startsWith(SHARED_KEY);

/** A query for the same contributions, less those of the groups that fail. `onFailing` may throw. */
export async function withoutFailingTotals(
  engine: Engine,
  totals: Totals,
  contributions: string,
  onFailing: (total: FailingTotal) => void = () => undefined,
): Promise<string> {
  const names = totals.key.map(({ name }) => name);
  const mark = `hash(${names.map(quoteName).join(', ')})`;
  const failing: bigint[] = [];

  async function search(lowest: bigint, highest: bigint): Promise<void> {
    const part = `SELECT * FROM (${contributions}) WHERE ${mark} BETWEEN ${lowest}::UBIGINT AND ${highest}::UBIGINT`;
    const cause = await faultIn(engine, selectTotals(totals, part));
    if (cause === null || cause.startsWith(SHARED_KEY)) return;
    const [{ low, high, ...total }] = (await engine.all(`
      SELECT min(${mark}) AS low, max(${mark}) AS high, min(${keyText(names)}) AS key, min(${rowText(totals.key)}) AS row,
        max(${POSITION.block})::DOUBLE AS block
      FROM (${part})`)) as [Omit<FailingTotal, 'cause'> & { low: bigint | null; high: bigint }];
    if (low === null) return;
    if (low < high) {
      await search(low, (low + high) / 2n);
      return search((low + high) / 2n + 1n, high);
    }
    onFailing({ ...total, cause });
    failing.push(low);
  }

  await search(0n, 2n ** 64n - 1n);
  const marks = failing.map((one) => `${one}::UBIGINT`).join();
  return failing.length > 0 ? `SELECT * FROM (${contributions}) WHERE ${mark} NOT IN (${marks})` : contributions;
}
