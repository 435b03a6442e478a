// One document for each sink and index. An index that is made again has another uuid, and so no position.
import { hash } from 'node:crypto';
import { POSITIONS_INDEX } from '../../definition/sink-types/search.ts';
import type { WriterRow } from '../common/position.ts';
import type { Cluster } from './cluster.ts';
import { createIndex, findIndex } from './mapping.ts';

export interface Bookmark extends WriterRow {
  index: string;
  index_uuid: string;
  /** That of the last batch. */
  version: number;
}

/** What a document was when it was read, for a write that must not replace any other. */
export interface Seen {
  _seq_no: number;
  _primary_term: number;
}

export type Owner = Pick<Bookmark, 'index_uuid' | 'pipeline' | 'sink'>;

/** A write by hand adds 1 to a document's version, which leaves it below the next batch's. */
export const documentVersion = (batchVersion: number): bigint => BigInt(batchVersion) * 1000n;

const pathOf = ({ index_uuid, pipeline, sink }: Owner): string =>
  `/${POSITIONS_INDEX}/_doc/${hash('md5', JSON.stringify([index_uuid, pipeline, sink]))}`;

export async function preparePositions(cluster: Cluster): Promise<void> {
  if (await findIndex(cluster, POSITIONS_INDEX)) return;
  await createIndex(cluster, POSITIONS_INDEX, {
    settings: { number_of_shards: 1, auto_expand_replicas: '0-1' },
    mappings: { dynamic: false, properties: { index_uuid: { type: 'keyword' } } },
  });
}

export async function readBookmark(cluster: Cluster, owner: Owner): Promise<Partial<Seen & { _source: Bookmark }>> {
  const request = `GET ${pathOf(owner)}`;
  return (await cluster.call<object>('read its position', request, undefined, [404])).json as object;
}

/** False if it is no longer as it was seen. */
export async function writeBookmark(cluster: Cluster, bookmark: Bookmark, seen: Partial<Seen>): Promise<boolean> {
  const condition =
    seen._seq_no === undefined ? 'op_type=create' : `if_seq_no=${seen._seq_no}&if_primary_term=${seen._primary_term}`;
  const { status } = await cluster.call('store its position', `PUT ${pathOf(bookmark)}?${condition}`, bookmark, [409]);
  return status !== 409;
}

/** Those of every sink that has opened the index. */
export async function readBookmarks(cluster: Cluster, index_uuid: string): Promise<Bookmark[]> {
  const doing = 'read the positions';
  if ((await cluster.call(doing, `POST /${POSITIONS_INDEX}/_refresh`, undefined, [404])).status === 404) return [];
  const { json } = await cluster.call<{ hits: { hits: { _source: Bookmark }[] } }>(
    doing,
    `POST /${POSITIONS_INDEX}/_search?allow_partial_search_results=false`,
    { size: 1000, query: { term: { index_uuid } } },
  );
  return json.hits.hits.map(({ _source }) => _source);
}
