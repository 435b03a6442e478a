// Which of a lane's waiting entries go to its sink together, and when.
import { scoped } from '../../base/changes.ts';
import { sumOf } from '../../base/lists.ts';
import type { Batching } from '../../definition/sink-types/kind.ts';
import { storageType } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import type { Lane, Parcel } from '../lane.ts';
import { selectParcel } from '../past/history.ts';
import { isFinished } from '../step/convoys.ts';
import type { Workbench } from '../workbench.ts';

/** Whatever is asked for. Each is below what fills the outbox, where the rest could never come. */
const BATCH_MAX = { entries: 4000, rowsInEntries: 20, bytes: 512_000_000 };
const FIXED_WIDTH_BYTES = 8;

const canJoin = (a: Parcel, b: Parcel): boolean =>
  a.live === b.live &&
  a.repeat === b.repeat &&
  a.checkpoint.epoch === b.checkpoint.epoch &&
  (a.columns === b.columns || JSON.stringify(a.columns) === JSON.stringify(b.columns));

async function bytesOf(bench: Workbench, lane: Lane, parcel: Parcel): Promise<number> {
  const widths = parcel.columns.map(({ name, type }) => {
    const measure = { VARCHAR: 'strlen', BLOB: 'octet_length' }[storageType(type)];
    return measure ? `coalesce(${measure}(${quoteName(name)}), 0)` : FIXED_WIDTH_BYTES;
  });
  const [found] = await bench.engine.all<{ bytes: number }>(
    `SELECT sum(list_sum([${widths.join(', ')}]))::DOUBLE AS bytes FROM (${await selectParcel(bench, lane, parcel)})`,
  );
  return found?.bytes ?? 0;
}

/** Takes entries until they are enough, or can wait no longer. */
async function gather(
  bench: Workbench,
  lane: Lane,
  first: Parcel,
  batching: Batching,
  signal: AbortSignal,
): Promise<Parcel[]> {
  const { clock, outbox, entryRows } = bench;
  const { rows = batching.bytes ? Number.POSITIVE_INFINITY : entryRows, bytes = BATCH_MAX.bytes, waitMs } = batching;
  const left = { rows: Math.min(rows, BATCH_MAX.rowsInEntries * entryRows), bytes: Math.min(bytes, BATCH_MAX.bytes) };
  // An entry's worth of rows is as much as any sink gets, so that needs no measuring.
  const isMeasured = batching.bytes !== undefined || rows > entryRows;
  const remainingMs = Math.min(waitMs, first.checkpoint.stamp / 1000 + waitMs - clock.now());
  let isLate = remainingMs <= 0;
  if (!isLate) {
    void clock.sleep(remainingMs, signal).then(() => {
      isLate = true;
      outbox.changes.notify();
    });
  }
  const isOver = (): boolean =>
    isLate || lane.draining === true || lane.checkpoint.tracks.every(({ chain }) => isFinished(lane, chain));

  const taken: Parcel[] = [];
  for (let parcel: Parcel | undefined = first; parcel && canJoin(first, parcel) && !signal.aborted; ) {
    const { entry }: Parcel = parcel;
    taken.push(parcel);
    left.rows -= parcel.rows;
    if (isMeasured && parcel.rows > 0) left.bytes -= await bytesOf(bench, lane, parcel);
    if (left.bytes <= 0 || taken.length >= BATCH_MAX.entries) break;
    const next = (): Parcel | undefined => lane.pending.find((one) => one.entry > entry);
    // Enough rows end the waiting. Those that wait already still come along, up to an entry's worth.
    if (left.rows <= 0 && sumOf(taken, ({ rows }) => rows) + (next()?.rows ?? entryRows) >= entryRows) break;
    if (!next() && !isOver()) {
      lane.holding = true;
      outbox.changes.notify();
      await outbox.changes.until(() => next() !== undefined || isOver(), signal);
      lane.holding = false;
    }
    parcel = next();
  }
  return taken;
}

/** The entries of the batch that follows an entry; null once the signal aborts. A batch, once formed, stays as it is. */
export async function nextBatch(
  bench: Workbench,
  lane: Lane,
  after: number,
  signal: AbortSignal,
): Promise<Parcel[] | null> {
  const { outbox } = bench;
  if (!(await outbox.changes.until(() => (lane.pending.at(-1)?.entry ?? 0) > after, signal))) return null;
  const waiting = lane.pending.filter(({ entry }) => entry > after) as [Parcel, ...Parcel[]];
  const formed = waiting.findIndex(({ endsBatch }) => endsBatch);
  const { batching = { waitMs: 0 } } = lane;
  if (formed >= 0) return waiting.slice(0, formed + 1);
  const taken = await scoped(signal, (scope) => gather(bench, lane, waiting[0], batching, scope.signal));
  if (signal.aborted) return null;
  await outbox.endBatchAt(lane, taken.at(-1) as Parcel);
  return taken;
}
