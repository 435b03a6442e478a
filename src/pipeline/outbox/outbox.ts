import { mkdir, readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { allFinished, Changes } from '../../base/changes.ts';
import type { Clock } from '../../base/clock.ts';
import type { Catalog } from '../../catalog/schema.ts';
import type { Link } from '../../chain/headers.ts';
import { pullAll, type SharedFiles } from '../../storage/shared/shared-files.ts';
import { type Checkpoint, parseCheckpoint, trackOf } from '../checkpoint.ts';
import type { Cursor, Parcel } from '../lane.ts';
import { Ledger } from './ledger.ts';
import {
  forget,
  insertEntry,
  type NewEntry,
  parcelIn,
  parcelsOf,
  saveCheckpoint,
  spanOf,
  storedParcel,
  unsettled,
} from './outbox-rows.ts';
import { settleEntry } from './settle.ts';

/** A pipeline's numbered entries: committed before anything is sent, and kept after, to undo a reorg by. */
export class Outbox {
  readonly changes = new Changes();
  readonly ledger: Ledger;
  /** The tables in memory of entries that have been delivered, for the next step to drop. */
  readonly spentTables: string[] = [];
  readonly #catalog: Catalog;
  readonly #clock: Clock;
  readonly #folder: string;
  readonly #files: SharedFiles;
  readonly pipeline: string;
  readonly #version: number;
  #lastEntry = 0;

  constructor(
    catalog: Catalog,
    { folder, files }: { folder: string; files: SharedFiles },
    pipeline: { name: string; version: number },
    clock: Clock,
  ) {
    this.#clock = clock;
    this.ledger = new Ledger(catalog, folder);
    this.#catalog = catalog;
    this.#folder = folder;
    this.#files = files;
    this.pipeline = pipeline.name;
    this.#version = pipeline.version;
  }

  pathOf(file: string): string {
    return join(this.#folder, file);
  }

  /** Whether the files of some entries are all still there. */
  hasFilesOf(parcels: readonly Parcel[]): Promise<boolean> {
    return pullAll(
      this.#files,
      parcels.flatMap(({ file }) => (file ? this.pathOf(file) : [])),
    );
  }

  /** Reads every cursor, also of sinks that the file lacks for now, and removes the files that a crash left behind. */
  async load(): Promise<Cursor[]> {
    const db = this.#catalog;
    const cursors: Cursor[] = [];
    const files = new Set<string | null>();
    for (const row of await db.selectFrom('lanes').selectAll().where('pipeline', '=', this.pipeline).execute()) {
      const parcels = await parcelsOf(db, row.id);
      for (const { file } of parcels) files.add(file);
      const pending = parcels.filter(({ entry }) => entry > row.acked_entry);
      const acked = row.acked_checkpoint
        ? { entry: row.acked_entry, checkpoint: parseCheckpoint(row.acked_checkpoint) }
        : null;
      cursors.push({
        id: row.id,
        sink: row.sink,
        former: JSON.parse(row.former),
        checkpoint: parseCheckpoint(row.checkpoint),
        acked,
        pending,
        wasEmptied: row.emptied_at !== null,
      });
      this.#lastEntry = Math.max(this.#lastEntry, row.acked_entry, pending.at(-1)?.entry ?? 0);
    }
    // In a cluster such a file may be a later owner's, about to be named. There the sweep sees to them.
    if (this.#files.storage) return cursors;
    await mkdir(this.#folder, { recursive: true });
    await this.#remove((await readdir(this.#folder)).filter((file) => !files.has(file)));
    return cursors;
  }

  /** The last epoch of a deleted pipeline of this name, or 0. */
  async deletedEpoch(): Promise<number> {
    const found = await this.#catalog
      .selectFrom('deleted')
      .select('epoch')
      .where('pipeline', '=', this.pipeline)
      .executeTakeFirst();
    return found?.epoch ?? 0;
  }

  /** Gives a sink a cursor with no history, in place of any it had. */
  async begin(sink: string, given: Checkpoint, replaced: Cursor | undefined): Promise<Cursor> {
    const checkpoint = { ...given, stamp: Math.max(given.stamp, replaced?.checkpoint.stamp ?? 0) };
    const files = replaced ? await parcelsOf(this.#catalog, replaced.id) : [];
    const former = replaced?.former ?? [];
    const values = {
      pipeline: this.pipeline,
      sink,
      former: JSON.stringify(former),
      checkpoint: JSON.stringify(checkpoint),
      acked_entry: 0,
    };
    const { id } = await this.#catalog.transaction().execute(async (db) => {
      if (replaced) await forget(db, replaced.id);
      return db.insertInto('lanes').values(values).returning('id').executeTakeFirstOrThrow();
    });
    await this.#remove(files.map(({ file }) => file));
    return { id, sink, former, checkpoint, acked: null, pending: [] };
  }

  async redefine(cursor: Cursor, checkpoint: Checkpoint): Promise<void> {
    await this.#catalog.transaction().execute((db) => saveCheckpoint(db, cursor, checkpoint));
    cursor.checkpoint = checkpoint;
  }

  /** Commits rows, positions and state as one numbered entry. Calls must not overlap. */
  async append(parts: readonly NewEntry[]): Promise<void> {
    const entry = this.#lastEntry + 1;
    const parcels = new Map<NewEntry, Parcel>();
    const uploads: Promise<void>[] = [];
    for (const part of parts) {
      const { lane, chain, rows, deletes, repeat, inputs } = part;
      const checkpoint = { ...part.checkpoint, stamp: Math.max(this.#clock.now() * 1000, lane.checkpoint.stamp + 1) };
      const { columns } = lane.output;
      const parcel: Parcel = {
        entry,
        chain,
        file: null,
        rows,
        deletes,
        repeat,
        live: isLive(part),
        columns,
        checkpoint,
      };
      if (!lane.batching) parcel.endsBatch = true;
      if (typeof part.draft !== 'string') {
        const { from, links } = spanOf(part);
        parcel.remake = { version: this.#version, inputs, from, end: links.at(-1) as Link, ...part.draft };
      } else if (rows > 0) {
        uploads.push(this.#publish(part.draft, lane, parcel));
      }
      parcels.set(part, parcel);
    }
    await allFinished(uploads);
    await this.#catalog.transaction().execute(async (db) => {
      for (const [part, parcel] of parcels) await insertEntry(db, part, parcel, this.#version);
    });
    this.#lastEntry = entry;
    for (const [{ lane, committed }, parcel] of parcels) {
      committed?.();
      lane.checkpoint = parcel.checkpoint;
      lane.pending.push(parcel);
    }
    this.changes.notify();
  }

  async endBatchAt({ id }: Cursor, parcel: Parcel): Promise<void> {
    await this.#catalog
      .updateTable('entries')
      .set({ parcel: storedParcel({ ...parcel, endsBatch: true }) })
      .where((is) => is.and({ lane: id, entry: parcel.entry }))
      .execute();
    parcel.endsBatch = true;
  }

  /** Moves a cursor past an entry, which its sink now has for good. */
  async acknowledge(cursor: Cursor, { entry, checkpoint }: Parcel): Promise<void> {
    const values = { acked_entry: entry, acked_checkpoint: JSON.stringify(checkpoint), emptied_at: null };
    await this.#catalog.updateTable('lanes').set(values).where('id', '=', cursor.id).execute();
    cursor.acked = { entry, checkpoint };
    this.spentTables.push(...cursor.pending.flatMap((parcel) => (parcel.entry <= entry && parcel.remake?.table) || []));
    cursor.pending = cursor.pending.filter((parcel) => parcel.entry > entry);
    this.changes.notify();
  }

  /** A sink that stores no position says only once, on creating its destination again, that its rows have gone. */
  async noteEmptied(sink: string): Promise<void> {
    await this.#catalog
      .updateTable('lanes')
      .set({ emptied_at: this.#clock.now() })
      .where((is) => is.and({ pipeline: this.pipeline, sink }))
      .where('acked_checkpoint', 'is not', null)
      .execute();
  }

  /** Lets go of delivered entries that no longer stand, and of the files of those deep in the chain. */
  async settle({ id, acked, checkpoint }: Cursor, rowsMax: number): Promise<void> {
    const due = await unsettled(this.#catalog, id)
      .selectAll()
      .where('entry', '<=', acked?.entry ?? 0)
      .where((is) =>
        is.or([
          is('standing_to', '<', is.ref('from_block')),
          ...checkpoint.tracks.map(({ chain, settled }) => is('chain', '=', chain).and('standing_to', '<=', settled)),
        ]),
      )
      .orderBy('entry')
      .execute();
    if (due.length === 0) return;
    await this.#catalog.transaction().execute(async (db) => {
      for (const entry of due) await settleEntry(db, trackOf(checkpoint, entry.chain), entry, rowsMax);
    });
    await this.#remove(due.map((entry) => parcelIn(entry).file));
  }

  async #publish(draft: string, { id }: Cursor, parcel: Parcel): Promise<void> {
    parcel.file = basename(await this.#files.publish(draft, this.pathOf(`${parcel.entry}-${id}`)));
  }

  #remove(files: readonly (string | null)[]): Promise<void> {
    return this.#files.remove(files.flatMap((file) => (file ? this.pathOf(file) : [])));
  }
}

function isLive({ lane, chain, effect, checkpoint }: NewEntry): boolean {
  if ('retractsAbove' in effect) return true;
  if ('mends' in effect || trackOf(lane.checkpoint, chain).earlier) return false;
  return effect.adds.from > (trackOf(checkpoint, chain).backfillThrough ?? effect.adds.from);
}
