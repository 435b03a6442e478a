import { writeFile } from 'node:fs/promises';
import { chunked } from '../../base/lists.ts';
import { fetchHeader, fetchHeaders, type Link } from '../../chain/headers.ts';
import { readParquet, writeParquet } from '../../engine/parquet.ts';
import { quoteText } from '../../engine/quote.ts';
import type { Fetching } from '../convert.ts';
import { executionOf } from './sample.ts';

/** What a reply holds for one block. */
export interface BlockSummary extends Link {
  /** Null when the node gave none. */
  timestamp: number | null;
  logs: number;
  indexes: number;
  lastTransaction: number | null;
}

const HEADERS_AT_ONCE = 400;

export function summarize({ engine }: Fetching, path: string): Promise<BlockSummary[]> {
  // Some nodes write a timestamp of zero for "unknown". Distinct indexes are counted quickest as bits, 64 at a time.
  return engine.all<BlockSummary>(`
    SELECT block_number::DOUBLE AS number, block_hash AS hash, nullif(block_timestamp, 0)::DOUBLE AS timestamp,
      sum(logs)::INTEGER AS logs, sum(bit_count(indexes))::INTEGER AS indexes, max(last)::DOUBLE AS "lastTransaction"
    FROM (
      SELECT block_number, block_hash, block_timestamp, count(*) AS logs, max(transaction_index) AS last,
        bit_or(1::UBIGINT << (log_index & 63)::UBIGINT) AS indexes
      FROM ${readParquet([path])} GROUP BY block_number, block_hash, block_timestamp, log_index >> 6
    ) GROUP BY ALL ORDER BY number`);
}

/**
 * A filter can hide that a log shares its index, and so has another id. Blocks where that could be are looked at
 * until one, with logs in two transactions, shows how this endpoint numbers them.
 */
export async function hidesRepeats(fetching: Fetching, blocks: readonly BlockSummary[]): Promise<boolean> {
  const endpoint = fetching.endpoint.for('verification');
  const doubtful = blocks.filter(({ lastTransaction }) => lastTransaction !== 0);
  for (const block of doubtful.sort((a, b) => (b.lastTransaction ?? 0) - (a.lastTransaction ?? 0))) {
    if (endpoint.learned.numbersLogsByBlock) break;
    const { logs } = await executionOf({ ...fetching, endpoint }, await fetchHeader(endpoint, block.number));
    if (logs.some((log) => log.repeat)) return true;
  }
  return false;
}

/** For a node that leaves the time out of its logs. */
export async function withTimestamps(
  fetching: Fetching,
  path: string,
  blocks: readonly BlockSummary[],
): Promise<string> {
  const { endpoint, engine, draft } = fetching;
  const times: string[] = [];
  for (const group of chunked(blocks, HEADERS_AT_ONCE)) {
    const headers = await fetchHeaders(
      endpoint,
      group.map(({ number }) => number),
    );
    const foreign = headers.find(({ hash }, index) => hash !== group[index]?.hash);
    if (foreign) throw endpoint.fault('refused', `block ${foreign.number}`, 'its logs are from another fork');
    times.push(...headers.map(({ number, timestamp }) => `${number},${timestamp}\n`));
  }
  const [csv, filled] = [draft(), draft()];
  await writeFile(csv, times.join(''));
  const query = `
    SELECT logs.* REPLACE (times.time AS block_timestamp) FROM ${readParquet([path])} logs
    JOIN read_csv(${quoteText(csv)}, auto_detect = false, hive_partitioning = false,
      columns = {number: 'BIGINT', time: 'BIGINT'}) times ON times.number = logs.block_number`;
  await writeParquet(engine, query, filled);
  return filled;
}
