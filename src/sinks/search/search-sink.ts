import { transient } from '../../base/errors.ts';
import type { SearchSinkDefinition } from '../../definition/sink-types/search.ts';
import { checkClaim, FORMAT, isDue, positionIn, tableReplaced, type WriterRow } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { type Batch, notOurTotals, OP, type Position, RowRefused, type Sink, type SinkContext } from '../sink.ts';
import { documentOf, idOf, idsIn, sendBulk, writeBulkFile } from './bulk.ts';
import { Cluster } from './cluster.ts';
import { findIndex, hasDocuments, prepareIndex } from './mapping.ts';
import {
  type Bookmark,
  documentVersion,
  type Owner,
  preparePositions,
  readBookmark,
  readBookmarks,
  type Seen,
  writeBookmark,
} from './positions.ts';

/** Writes the rows and then the position. Versions make it harmless to send a batch again, or for one to arrive late. */
export class SearchSink implements Sink<string | null> {
  readonly #index: string;
  readonly #context: SinkContext;
  readonly #cluster: Cluster;
  readonly #owner: Owner;
  /** Of the last write. */
  #refused = new Map<string, string>();

  constructor({ name, index, secretName }: SearchSinkDefinition, context: SinkContext) {
    this.#index = index;
    this.#context = context;
    this.#cluster = new Cluster(secretName, context.secret(secretName));
    this.#owner = { index_uuid: '', pipeline: context.pipeline, sink: name };
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null> {
    const { columns, writer, holdsTotals } = this.#context;
    this.#owner.index_uuid = (await prepareIndex(this.#cluster, this.#index, columns)).uuid;
    await preparePositions(this.#cluster);
    const seen = await readBookmark(this.#cluster, this.#owner);
    const held = seen._source;
    if (held) checkClaim(held, claim, writer);
    // With a bookmark, they are of a first batch that was cut off.
    if (holdsTotals && !held && (await hasDocuments(this.#cluster, this.#index)))
      throw notOurTotals(`the index ${this.#index} has documents already`);
    await this.#store(held ?? { epoch: null, entry: null, checkpoint: null, version: 0 }, seen);
    return held ? positionIn(held) : null;
  }

  async writers(): Promise<WriterRow[]> {
    return (await hasDocuments(this.#cluster, this.#index)) ? readBookmarks(this.#cluster, this.#owner.index_uuid) : [];
  }

  async encode({ query, columns, rows, version }: Batch): Promise<string | null> {
    if (rows === 0) return null;
    const versioned = `,"version":${documentVersion(version)},"version_type":"external_gte"}}`;
    const action = (name: string): string => `'{"${name}":{"_id":', ${idOf(this.#context)}, '${versioned}'`;
    return writeBulkFile(
      this.#context,
      `SELECT CASE ${OP} WHEN 'd' THEN concat(${action('delete')}) ELSE concat(${action('index')}, ${documentOf(columns)}) END
      FROM (${query}) b`,
    );
  }

  async write({ position, version }: Batch, path: string | null): Promise<void> {
    // A bulk request would create a missing index, with a mapping of the server's own guessing.
    const [index, seen] = await Promise.all([
      findIndex(this.#cluster, this.#index),
      readBookmark(this.#cluster, this.#owner),
    ]);
    if (index?.uuid !== this.#owner.index_uuid) throw tableReplaced();
    if (!isDue(seen._source, this.#context.writer, position)) return;
    if (path) {
      this.#refused = await sendBulk(this.#cluster, this.#index, path);
      for (const cause of this.#refused.values()) throw new RowRefused(cause);
    }
    await this.#store({ ...position, version }, seen);
  }

  /** The write that failed has learnt what becomes of each row. */
  async rehearse(_batch: Batch, path: string | null): Promise<void> {
    for (const id of path ? idsIn(path) : []) {
      const cause = this.#refused.get(id);
      if (cause) throw new RowRefused(cause);
    }
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#cluster.close();
  }

  async #store(place: Pick<Bookmark, keyof Position | 'version'>, seen: Partial<Seen>): Promise<void> {
    const bookmark = { ...place, ...this.#owner, format: FORMAT, index: this.#index, writer: this.#context.writer };
    // Opening the sink again finds out who has written it.
    if (!(await writeBookmark(this.#cluster, bookmark, seen))) throw transient('Its position was changed meanwhile.');
  }
}
