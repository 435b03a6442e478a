import { appendFile, writeFile } from 'node:fs/promises';
import { clamp, groupBy, sumOf } from '../../base/lists.ts';
import type { Endpoint } from '../../chain/endpoints/endpoint.ts';
import { isRefusal } from '../../chain/endpoints/faults.ts';
import { asJsonLines } from '../../chain/endpoints/reply.ts';
import { type Header, lower, type Raw, toHex } from '../../chain/headers.ts';
import { type LogFilter, longestList, splitFilter } from '../../chain/log-filter.ts';
import type { Asking } from '../convert.ts';
import { describeRange } from '../ranges.ts';

/** One `eth_getLogs`. */
export interface Query {
  filter: LogFilter;
  from: number;
  to: number;
}

/** How many logs the answer to a query has in each block that has any, ascending. */
export interface Answer extends Query {
  blocks: { number: number; logs: number }[];
}

/** An endpoint, and the last header of the range that is being read from it. */
export interface Anchored extends Asking {
  anchor: Header;
}

/** The same source, with its calls counted as verification. */
export const forVerification = (source: Anchored): Anchored => ({
  ...source,
  endpoint: source.endpoint.for('verification'),
});

/** Queries go in batches that stay small in memory, and within a free plan's allowance for a second. */
const BATCH = { queries: 10, rows: 10_000 };
export const ROWS_TO_EXPECT_SOME = 3;

export const paramsOf = ({ filter: { addresses, topics }, from, to }: Query): unknown[] => [
  { fromBlock: toHex(from), toBlock: toHex(to), ...(addresses && { address: addresses }), topics },
];

/** The logs of the first queries, at least of one, from a backend that has shown the anchor in the same batch. */
async function askSome({ endpoint, anchor }: Anchored, queries: readonly Query[]): Promise<Raw[][]> {
  const witness = {
    method: 'eth_getBlockByNumber',
    // A height without a block is shown by a head that has passed it.
    params: [anchor.isNull ? 'latest' : toHex(anchor.number), false],
    accepts: (header: Raw | null) =>
      anchor.isNull ? Number(header?.number) >= anchor.number : lower(header?.hash) === anchor.hash,
    absence: `the backend that answers lacks block ${anchor.number}, or has another`,
  };
  const results = await endpoint.callWitnessed(witness, 'eth_getLogs', queries.map(paramsOf));
  return results.map((logs, index) => {
    const { from, to } = queries[index] as Query;
    const isWithin = (log: Raw | null): boolean => Number(log?.blockNumber) >= from && Number(log?.blockNumber) <= to;
    if (Array.isArray(logs) && logs.every(isWithin)) return logs;
    throw endpoint.fault('garbled', describeRange(from, to), 'the result is not a list of their logs');
  });
}

export async function askAll(source: Anchored, queries: readonly Query[]): Promise<Raw[][]> {
  const results: Raw[][] = [];
  while (results.length < queries.length) results.push(...(await askSome(source, queries.slice(results.length))));
  return results;
}

const inChainOrder = (a: Raw, b: Raw): number =>
  Number(a.blockNumber) - Number(b.blockNumber) || Number(a.logIndex) - Number(b.logIndex);

function answerOf(query: Query, logs: Raw[]): Answer {
  const blocks = groupBy(logs.sort(inChainOrder), (log) => Number(log.blockNumber));
  return { ...query, blocks: [...blocks].map(([number, own]) => ({ number, logs: own.length })) };
}

/**
 * Reads a range into a file by as many queries as the endpoint's caps make of it. It ends early, after a whole window
 * of blocks, at a refusal or at `rowsMax`. `wavered` is a query that was answered with nothing, and then with logs.
 */
export async function readInWindows(
  source: Anchored,
  { filter, from, to }: Query,
  { rowsABlock, rowsMax, path }: { rowsABlock: number; rowsMax: number; path: string },
): Promise<{ answers: Answer[]; wavered?: Query | undefined }> {
  const limits = source.endpoint.logLimits;
  const [parts, width] = [splitFilter(filter, limits.entries), Math.min(limits.blocks, to - from + 1)];
  const answers: Answer[] = [];
  await writeFile(path, '');
  for (let [next, rows] = [from, 0]; next <= to && rows < rowsMax; ) {
    const fitting = Math.min(BATCH.queries / parts.length, BATCH.rows / (rowsABlock * width));
    const windows = clamp(Math.floor(fitting), 1, Math.ceil((to - next + 1) / width));
    const starts = Array.from({ length: windows }, (_, index) => next + index * width);
    const queries = starts.flatMap((start) =>
      parts.map((part) => ({ filter: part, from: start, to: Math.min(to, start + width - 1) })),
    );
    const results = await (parts.length > 1 ? askAll : askSome)(source, queries).catch((error: unknown) => {
      if (isRefusal(error) && answers.length > 0) return [];
      throw error;
    });
    const [asked, logs] = [queries.slice(0, results.length), results.flat()];
    const end = asked.at(-1)?.to;
    if (end === undefined) break;
    // A backend without receipts has the headers all the same, and the next request may reach another.
    if (logs.length === 0 && rowsABlock * (end - next + 1) >= ROWS_TO_EXPECT_SOME) {
      const wavered = asked[(await askAll(source, asked)).findIndex((again) => again.length > 0)];
      if (wavered) return { answers, wavered };
    }
    answers.push(...asked.map((query, index) => answerOf(query, results[index] as Raw[])));
    await appendFile(path, asJsonLines(logs.sort(inChainOrder)));
    [next, rows] = [end + 1, rows + logs.length];
  }
  return { answers };
}

export const rowsOf = ({ blocks }: Answer): number => sumOf(blocks, ({ logs }) => logs);

/**
 * Finds out whether a refusal was of a filter's long lists, whatever its words: then a single block is refused too,
 * until the lists are cut. Answers whether it has learned a lower cap.
 */
export async function learnsListCap(endpoint: Endpoint, { filter, from }: Query): Promise<boolean> {
  const limits = endpoint.logLimits;
  const sent = Math.min(limits.entries, longestList(filter));
  if (sent <= limits.entriesTaken) return false;
  for (let entries = sent; ; entries = Math.ceil(entries / 2)) {
    try {
      await endpoint.call(
        'eth_getLogs',
        paramsOf({ filter: splitFilter(filter, entries)[0] as LogFilter, from, to: from }),
      );
      limits.tookList(entries, sent);
      return entries < sent;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (entries === 1) return false;
    }
  }
}
