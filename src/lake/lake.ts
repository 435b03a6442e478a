import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Selectable, Updateable } from 'kysely';
import type { Clock } from '../base/clock.ts';
import { messageOf, transient } from '../base/errors.ts';
import type { Catalog, Tables } from '../catalog/schema.ts';
import type { Link } from '../chain/headers.ts';
import { ALL_LOGS, intersect, type LogFilter } from '../chain/log-filter.ts';
import { readParquet } from '../engine/parquet.ts';
import type { Home } from '../storage/home.ts';
import type { SharedFiles } from '../storage/shared/shared-files.ts';
import { retire } from './retired.ts';
import { type Level, type Need, type Piece, type Segment, serves } from './segment.ts';
import { selectNothing, type TableName } from './tables.ts';

export interface Collection extends Need {
  id: number;
}

/** Verified rows in a Parquet file that is not in the lake yet. */
export interface Draft {
  need: Need;
  from: number;
  to: number;
  links: Link[];
  level: Level;
  endpoint: string;
  rows: number;
  weight: number;
  path: string;
}

/** The same, once its file is in the lake. */
export interface StoredDraft extends Draft {
  stored: Pick<Tables['segments'], 'file' | 'bytes' | 'digest'>;
}

/** Where the lake's files are. */
export type LakeHome = Pick<Home, 'lake' | 'files'>;

const PAGE = 256;
const BLOCKS_A_FOLDER = 10_000;

export const toSegment = (row: Selectable<Tables['segments']>): Segment => ({
  id: row.id,
  from: row.from_block,
  to: row.to_block,
  fetchedTo: row.fetched_to,
  links: (JSON.parse(row.links) as Link[]).filter(({ number }) => number <= row.to_block),
  level: row.level as Level,
  rows: row.rows,
  weight: row.weight,
  file: row.file,
  digest: row.digest,
});

/** A query for the rows of some pieces of one table. */
export function selectPieces(folder: string, table: TableName, pieces: readonly Piece[]): string {
  const whole = pieces.filter(({ blocks }) => !blocks).map(({ file }) => join(folder, file));
  const selects = pieces.flatMap(({ file, blocks }) =>
    blocks
      ? [`SELECT * FROM ${readParquet([join(folder, file)])} WHERE block_number BETWEEN ${blocks.join(' AND ')}`]
      : [],
  );
  if (whole.length > 0) selects.unshift(`SELECT * FROM ${readParquet(whole)}`);
  return selects.join(' UNION ALL ') || selectNothing(table);
}

/** The chains that the lake has data of. Where one name has had several ids, the newest comes last. */
export async function chainsInLake(catalog: Catalog): Promise<{ name: string; id: number }[]> {
  return catalog
    .selectFrom('collections')
    .select(['chain as name', 'chain_id as id'])
    .groupBy(['chain', 'chain_id'])
    .orderBy((by) => by.fn.max('collections.id'))
    .execute();
}

export const lakesOf = async (catalog: Catalog, home: LakeHome, clock: Clock): Promise<Lake[]> =>
  (await chainsInLake(catalog)).map((chain) => new Lake(catalog, home, chain, clock));

/** One chain's part of the lake: immutable Parquet segments, and the record of what they cover. */
export class Lake {
  readonly folder: string;
  readonly files: SharedFiles;
  /** How many segments this process has added. */
  added = 0;
  /** The lowest block of those that it has added since it last looked for orphans. */
  unsweptFrom = 0;
  readonly catalog: Catalog;
  readonly chain: { chain: string; chain_id: number };
  readonly clock: Clock;

  constructor(catalog: Catalog, home: LakeHome, chain: { name: string; id: number }, clock: Clock) {
    this.folder = home.lake;
    this.files = home.files;
    this.catalog = catalog;
    this.chain = { chain: chain.name, chain_id: chain.id };
    this.clock = clock;
  }

  async collections(): Promise<Collection[]> {
    const rows = await this.catalog
      .selectFrom('collections')
      .selectAll()
      .where((where) => where.and(this.chain))
      .orderBy('id')
      .execute();
    return rows.map(({ id, table, filter }) => ({
      id,
      table: table as TableName,
      filter: JSON.parse(filter) as LogFilter,
    }));
  }

  /** The next segments, from a block on, that hold at least what is needed. */
  async segmentsFrom(need: Need, from: number): Promise<Segment[]> {
    const enough = (await this.collections()).filter((collection) => serves(collection, need));
    const pages = enough.map(({ id }) =>
      this.standing(id)
        .where('absence', 'is', null)
        .where('to_block', '>=', from)
        .orderBy('to_block')
        .limit(PAGE)
        .execute(),
    );
    return (await Promise.all(pages)).flat().map(toSegment);
  }

  /** A collection's segments, newest page first, also those whose files have gone. */
  async *newestFirst(collection: number): AsyncGenerator<Segment[]> {
    for (let [offset, size] = [0, 1]; ; offset += size, size *= 4) {
      const page = await this.standing(collection).orderBy('to_block', 'desc').limit(size).offset(offset).execute();
      if (page.length === 0) return;
      yield page.map(toSegment);
    }
  }

  /** Records segments in one transaction. */
  async add(drafts: readonly StoredDraft[]): Promise<Segment[]> {
    const recorded = await this.catalog.transaction().execute(async (db) => {
      const segments: Segment[] = [];
      for (const draft of drafts) segments.push(await this.#record(db, draft));
      return segments;
    });
    this.added += recorded.length;
    this.unsweptFrom = Math.min(this.unsweptFrom, ...recorded.map(({ from }) => from));
    return recorded;
  }

  async #record(
    db: Catalog,
    { need, stored, from, to, links, level, endpoint, rows, weight }: StoredDraft,
  ): Promise<Segment> {
    const name = { ...this.chain, table: need.table, filter: JSON.stringify(intersect(need.filter, ALL_LOGS)) };
    const collection =
      (await db
        .selectFrom('collections')
        .select('id')
        .where((where) => where.and(name))
        .executeTakeFirst()) ??
      (await db.insertInto('collections').values(name).returning('id').executeTakeFirstOrThrow());
    const values = {
      ...stored,
      ...{ collection: collection.id, from_block: from, to_block: to, fetched_to: to, links: JSON.stringify(links) },
      ...{ level, endpoint, rows, weight, confirmed: 0, read_at: this.clock.now(), created_at: this.clock.now() },
    };
    return toSegment(await db.insertInto('segments').values(values).returningAll().executeTakeFirstOrThrow());
  }

  /**
   * Stops serving a segment's blocks after `last`, or all of them. The file stays, since a pipeline may yet have to
   * retract what it made of those rows.
   */
  async cut({ id, from, links }: Segment, last = -1): Promise<void> {
    const linked = links.findLast(({ number }) => number <= last)?.number ?? from - 1;
    await this.catalog.transaction().execute(async (db) => {
      const row = await db.selectFrom('segments').selectAll().where('id', '=', id).executeTakeFirst();
      if (!row || row.to_block <= linked) return;
      await db.updateTable('segments').set({ to_block: linked }).where('id', '=', id).execute();
      const { collection, file, to_block } = row;
      const created_at = this.clock.now();
      await retire(db, { collection, file, from_block: linked + 1, to_block, reason: 'reorg', created_at });
    });
  }

  async isIntact({ file, digest }: Segment): Promise<boolean> {
    if (file === null) return true;
    const path = join(this.folder, file);
    // Pulling checks a file, and what this machine has of it says nothing of what others would get.
    if (this.files.storage) return this.files.pull(path, 'anew');
    try {
      return hash('sha256', await readFile(path)) === digest;
    } catch (error) {
      // These say nothing of the file, which would be deleted for them.
      if (!['EMFILE', 'ENFILE', 'ENOMEM'].includes((error as NodeJS.ErrnoException).code ?? '')) return false;
      throw transient(`Cannot read the lake: ${messageOf(error)}`, {
        hint: 'Raise the limit on open files or memory.',
      });
    }
  }

  async hasFile({ file }: Segment): Promise<boolean> {
    return file === null || this.files.has(join(this.folder, file));
  }

  /** In a cluster it is the reader's machine that checks a file's content. */
  canServe(segment: Segment): Promise<boolean> {
    return this.files.storage ? this.hasFile(segment) : this.isIntact(segment);
  }

  /** Stops serving a segment whose file is gone or damaged, so that its blocks are fetched again. */
  async lose({ id, file }: Segment): Promise<void> {
    const { numUpdatedRows } = await this.catalog
      .updateTable('segments')
      .set({ absence: 'lost' })
      .where((is) => is.and({ id, file }))
      .where('absence', 'is', null)
      .executeTakeFirst();
    if (file && numUpdatedRows > 0) await this.files.remove([join(this.folder, file)]);
  }

  /** What has been read lately is not evicted. */
  async noteRead(segments: readonly Segment[]): Promise<void> {
    const ids = segments.map(({ id }) => id);
    await this.catalog.updateTable('segments').set({ read_at: this.clock.now() }).where('id', 'in', ids).execute();
  }

  /** What an endpoint served at the checked level has to be read once more, and a check is due at once. */
  async doubt(endpoint: string): Promise<void> {
    const ids = (await this.collections()).map(({ id }) => id);
    await this.catalog.transaction().execute(async (db) => {
      await db
        .updateTable('segments')
        .set({ confirmed: 0 })
        .where('collection', 'in', ids)
        .where((is) => is.and({ endpoint, level: 'checked' }))
        .execute();
      await this.remember({ doubted_at: this.clock.now() }, db);
    });
  }

  async remember(facts: Updateable<Tables['upkeep']>, db = this.catalog): Promise<void> {
    await db
      .insertInto('upkeep')
      .values({ checked_at: this.clock.now(), ...facts, ...this.chain })
      .onConflict((conflict) => conflict.columns(['chain', 'chain_id']).doUpdateSet(facts))
      .execute();
  }

  recall(): Promise<Selectable<Tables['upkeep']> | undefined> {
    return this.catalog
      .selectFrom('upkeep')
      .selectAll()
      .where((is) => is.and(this.chain))
      .executeTakeFirst();
  }

  /** A query for a collection's segments, less those that a reorg has taken whole. */
  standing(collection: number) {
    return this.catalog
      .selectFrom('segments')
      .selectAll()
      .where('collection', '=', collection)
      .whereRef('to_block', '>=', 'from_block');
  }

  /** Moves a draft's file into the lake, where no record names it yet. */
  async store({ need, from, to, rows, path }: Draft): Promise<StoredDraft['stored']> {
    if (rows === 0) return { file: null, bytes: 0, digest: null };
    const content = await readFile(path);
    const digest = hash('sha256', content);
    const { chain, chain_id } = this.chain;
    const group = from - (from % BLOCKS_A_FOLDER);
    const folder = `${chain}-${chain_id}/${need.table}/${group}`;
    const published = await this.files.publish(path, join(this.folder, folder, `${from}-${to}`), digest);
    return { file: `${folder}/${basename(published)}`, bytes: content.length, digest };
  }
}
