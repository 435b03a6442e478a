import { allFinished, scoped } from '../../base/changes.ts';
import { stopped, within } from '../../base/errors.ts';
import type { WriterRow } from '../../sinks/common/position.ts';
import { type Position, RowRefused, type Sighting, type Sink } from '../../sinks/sink.ts';
import { isRemade } from '../checkpoint.ts';
import type { Cursor, Lane, Parcel } from '../lane.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { forgetOvertaken, setAsideNamed, writeAroundRefused } from '../set-aside/refused-rows.ts';
import type { Workbench } from '../workbench.ts';
import { nextBatch } from './batching.ts';
import { type MadeBatch, makeBatch } from './make-batch.ts';

export type Stored = Position | null | 'unkept';

/** The sink no longer has what it acknowledged, as after a failover or a restore; or what waits for it has gone. */
export class SinkWentBack extends Error {}

interface Ready extends MadeBatch {
  /** The batch's last entry. */
  parcel: Parcel;
  /** A `RowRefused`, if a value could not be encoded. */
  encoded: unknown;
}

function keepRefusal(error: unknown): RowRefused {
  if (error instanceof RowRefused) return error;
  throw error;
}

async function discard(sink: Sink, ready: Ready | null): Promise<void> {
  if (ready && !(ready.encoded instanceof RowRefused)) await sink.discard?.(ready.encoded);
  await ready?.free();
}

const isAt = (stored: Position, { entry, checkpoint }: Pick<Parcel, 'entry' | 'checkpoint'>): boolean =>
  stored.entry === entry && stored.checkpoint === JSON.stringify(checkpoint);

/**
 * Moves a cursor to where the sink says it is, which may be past a write whose answer was lost. Answers false if
 * the sink is at no place that the cursor can go on from.
 */
export async function catchUp(outbox: Outbox, cursor: Cursor, stored: Stored): Promise<boolean> {
  if (stored === 'unkept') return true;
  if (stored === null) return cursor.acked === null;
  const written = cursor.pending.find((parcel) => isAt(stored, parcel));
  if (written) await outbox.acknowledge(cursor, written);
  return cursor.acked !== null && isAt(stored, cursor.acked);
}

/** Carries one lane's entries to its sink, in order. */
export class Courier {
  readonly name: string;
  written = { entries: 0, rows: 0, deletes: 0 };
  /** When the call to the sink that is under way began. */
  busySince: number | null = null;
  /** The positions that the table had when this run took it over. */
  writers: WriterRow[] | undefined;

  readonly #create: () => Promise<Sink>;
  readonly #bench: Workbench;
  /** Fails if the pipeline has another owner by now. */
  readonly #confirm: () => Promise<void>;
  #sink: Sink | null = null;
  #closes = 0;
  /** What the sink held when this run took it over; it stays there until the first write. */
  #takenAt: string | undefined;
  #isTaken = false;

  constructor(name: string, create: () => Promise<Sink>, bench: Workbench, confirm: () => Promise<void>) {
    this.#confirm = confirm;
    this.name = name;
    this.#create = create;
    this.#bench = bench;
  }

  get sighting(): Sighting | undefined {
    return this.#sink?.sighting;
  }

  /** Connects, and shuts out any other writer. */
  takeOver(): Promise<Stored> {
    return this.#guarded(async () => {
      const stored = await this.#open();
      this.#takenAt = JSON.stringify(stored);
      const asking = stored === 'unkept' ? undefined : this.#sink?.writers?.();
      this.writers = asking && (await this.#timed(asking));
      return stored;
    });
  }

  /** Runs until the signal aborts. After an error it can be called again, and sends the same batch. */
  deliver(cursor: Lane, signal: AbortSignal, succeeded: () => void): Promise<void> {
    return this.#guarded(async () => {
      if (!this.#sink) {
        const stored = await this.#open();
        if (isRemade(cursor.checkpoint, this.sighting?.incarnation)) throw new SinkWentBack();
        const untouched = cursor.acked === null && JSON.stringify(stored) === this.#takenAt;
        if (!untouched && !(await catchUp(this.#bench.outbox, cursor, stored))) throw new SinkWentBack();
        if (cursor.pending.length === 0) succeeded();
      }
      await scoped(signal, (scope) => this.#sendAll(this.#sink as Sink, cursor, scope, succeeded));
    });
  }

  async close(): Promise<void> {
    const sink = this.#sink;
    this.#sink = null;
    this.#closes++;
    await sink?.close();
  }

  async #open(): Promise<Stored> {
    const closes = this.#closes;
    await this.#confirm();
    const sink = await this.#create();
    if (closes !== this.#closes) throw stopped();
    this.#sink = sink;
    const stored = await this.#timed(sink.open(this.#isTaken ? 'keep' : 'take'));
    this.#isTaken = true;
    if (stored === null) await this.#bench.outbox.noteEmptied(this.name);
    return stored;
  }

  #timed<T>(call: Promise<T>): Promise<T> {
    this.busySince = this.#bench.clock.now();
    return call.finally(() => {
      this.busySince = null;
    });
  }

  async #guarded<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      await this.close();
      throw error instanceof SinkWentBack ? error : within(`Sink ${this.name}`, error);
    }
  }

  /** Each batch is encoded while the one before it is being written. */
  async #sendAll(sink: Sink, cursor: Lane, scope: AbortController, succeeded: () => void): Promise<void> {
    const prepare = async (after: number): Promise<Ready | null> => {
      const parcels = await nextBatch(this.#bench, cursor, after, scope.signal);
      if (!parcels) return null;
      if (!(await this.#bench.outbox.hasFilesOf(parcels))) throw new SinkWentBack();
      const made = await makeBatch(this.#bench, cursor, parcels);
      try {
        return { ...made, parcel: parcels.at(-1) as Parcel, encoded: await sink.encode(made.batch).catch(keepRefusal) };
      } catch (error) {
        await made.free();
        throw error;
      }
    };
    let coming = prepare(0);
    let discarding = Promise.resolve();
    try {
      for (let ready = await coming; ready && !scope.signal.aborted; ready = await coming) {
        const { parcel, batch } = ready;
        coming = prepare(parcel.entry);
        coming.catch(() => undefined);
        const aside = await this.#timed(this.#write(sink, cursor, ready)).finally(async () => {
          // The sink does not stand idle while a file is removed.
          await discarding;
          discarding = discard(sink, ready);
          discarding.catch(() => undefined);
        });
        this.written = {
          entries: this.written.entries + 1,
          rows: this.written.rows + batch.rows - batch.deletes - aside,
          deletes: this.written.deletes + batch.deletes,
        };
        await this.#bench.outbox.acknowledge(cursor, parcel);
        succeeded();
      }
    } finally {
      scope.abort();
      await allFinished([discarding, discard(sink, await coming.catch(() => null))]);
    }
  }

  /** Answers how many rows were set aside. */
  async #write(sink: Sink, lane: Lane, { chainOf, batch, encoded }: Ready): Promise<number> {
    await forgetOvertaken(this.#bench, lane, batch);
    await this.#confirm();
    const outcome =
      encoded instanceof RowRefused ? encoded : await Promise.resolve(sink.write(batch, encoded)).catch(keepRefusal);
    if (outcome instanceof RowRefused) return writeAroundRefused(this.#bench, { sink, lane, chainOf }, batch);
    return setAsideNamed(this.#bench, { sink, lane, chainOf }, batch, outcome ?? []);
  }
}
