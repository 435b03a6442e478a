import { writeFile } from 'node:fs/promises';
import { chunked } from '../base/lists.ts';
import { isFault, isRefusal } from '../chain/faults.ts';
import { fetchHeader, fetchHeaders, type Header, type Link, linkOf, parentOf, toHex } from '../chain/headers.ts';
import { type LogFilter, matchesLog } from '../chain/log-filter.ts';
import { type Execution, fetchExecutions, type Log } from '../chain/whole-blocks.ts';
import { quoteText } from '../engine/quote.ts';
import { convert, describeRange, type Fetching, writeSegmentFile } from './convert.ts';
import { type Draft, readParquet } from './lake.ts';
import { mergeLinks } from './segment.ts';

/** Why a range has to be read from receipts. */
export type Refusal = 'one block is too much' | 'log indexes repeat';

/** What a reply holds for one block. */
interface BlockSummary extends Link {
  /** Null when the node gave none. */
  timestamp: number | null;
  logs: number;
  indexes: number;
  lastTransaction: number | null;
}

const HEADERS_AT_ONCE = 400;

const filterParams = ({ addresses, topics }: LogFilter, from: number, to: number): unknown[] => [
  { fromBlock: toHex(from), toBlock: toHex(to), ...(addresses && { address: addresses }), topics },
];

function summarize({ engine }: Fetching, path: string): Promise<BlockSummary[]> {
  // Some nodes write a timestamp of zero for "unknown".
  return engine.all<BlockSummary>(`
    SELECT block_number::DOUBLE AS number, block_hash AS hash, nullif(block_timestamp, 0)::DOUBLE AS timestamp,
      count(*)::INTEGER AS logs, list_unique(list(log_index))::INTEGER AS indexes,
      max(transaction_index)::DOUBLE AS "lastTransaction"
    FROM ${readParquet([path])} GROUP BY ALL ORDER BY number`);
}

/** All the logs of a block that the reply has some of, from its receipts. */
async function logsFromReceipts({ endpoint }: Fetching, block: BlockSummary): Promise<Log[]> {
  const header = await fetchHeader(endpoint, block.number);
  if (header.hash !== block.hash || header.timestamp !== (block.timestamp ?? header.timestamp)) {
    throw endpoint.fault('refused', `block ${block.number}`, "its logs disagree with the block's header");
  }
  const [{ logs }] = (await fetchExecutions(endpoint, [header])) as [Execution];
  return logs;
}

/**
 * A filter can hide that a log shares its index, and so has another id. Blocks where that could be are looked at
 * until one, with logs in two transactions, shows how this endpoint numbers them.
 */
async function hidesRepeats(fetching: Fetching, blocks: readonly BlockSummary[]): Promise<boolean> {
  const doubtful = blocks.filter(({ lastTransaction }) => lastTransaction !== 0);
  for (const block of doubtful.sort((a, b) => (b.lastTransaction ?? 0) - (a.lastTransaction ?? 0))) {
    if (fetching.endpoint.learned.numbersLogsByBlock) break;
    const logs = await logsFromReceipts(fetching, block);
    if (logs.some((log) => log.repeat)) return true;
    fetching.endpoint.learned.numbersLogsByBlock ||= logs[0]?.transactionHash !== logs.at(-1)?.transactionHash;
  }
  return false;
}

/** Asks for the end of a range again, from the last block that the reply has, which must give no more logs. */
async function isCutOff(
  fetching: Fetching,
  filter: LogFilter,
  blocks: readonly BlockSummary[],
  to: number,
): Promise<boolean> {
  const last = blocks.at(-1) as BlockSummary;
  const end = await fetching.endpoint.call('eth_getLogs', filterParams(filter, last.number, to));
  if (!Array.isArray(end) || end.length !== last.logs) return true;
  // With all the logs in one block, asking again meets the same cap, and only receipts can tell.
  if (blocks.length > 1) return false;
  if ((await logsFromReceipts(fetching, last)).filter((log) => matchesLog(filter, log)).length !== last.logs)
    return true;
  const after =
    last.number < to ? await fetching.endpoint.call('eth_getLogs', filterParams(filter, last.number + 1, to)) : [];
  return !Array.isArray(after) || after.length > 0;
}

/** For a node that leaves the time out of its logs. */
async function withTimestamps(fetching: Fetching, path: string, blocks: readonly BlockSummary[]): Promise<string> {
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
  await writeSegmentFile(engine, query, filled);
  return filled;
}

function download(
  fetching: Fetching,
  filter: LogFilter,
  from: number,
  to: number,
): Promise<{ path: string; rows: number } | Refusal | number> {
  const { endpoint, spool } = fetching;
  const count = to - from + 1;
  return spool.lend(async (json) => {
    try {
      await endpoint.callIntoFile('eth_getLogs', filterParams(filter, from, to), json);
    } catch (error) {
      if (isFault(error, 'unsupported')) return 'one block is too much';
      if (isFault(error, 'silent')) endpoint.logLimits.refused(count, '');
      if (!isRefusal(error)) throw error;
      return count === 1 ? 'one block is too much' : endpoint.logLimits.refused(count, error.detail);
    }
    endpoint.logLimits.answered(count);
    return convert(fetching, 'logs', json, describeRange(from, to));
  });
}

/** One try at a range. A number says to try again with that many blocks. */
async function tryRange(
  fetching: Fetching,
  filter: LogFilter,
  from: number,
  to: number,
): Promise<Draft | Refusal | number> {
  const { endpoint, view } = fetching;
  const limits = endpoint.logLimits;
  const [count, place] = [to - from + 1, describeRange(from, to)];

  // The last header is evidence that the node has the range. Read again afterwards, it pins the range to one fork.
  const ends = await fetchHeaders(endpoint, [...new Set([from, to])]);
  const [first, anchor] = [ends[0], ends.at(-1)] as [Header, Header];
  const reply = await download(fetching, filter, from, to);
  if (typeof reply !== 'object') return reply;

  let { path, rows } = reply;
  const blocks = rows > 0 ? await summarize(fetching, path) : [];
  if (blocks.some(({ number }, index) => number < from || number > to || number === blocks[index - 1]?.number)) {
    throw endpoint.fault('refused', place, 'the reply has logs of other blocks, or of two forks');
  }
  const doubled = blocks.find(({ logs, indexes }) => logs !== indexes);
  if (doubled) return doubled.number > from ? doubled.number - from : 'one block is too much';
  if (await hidesRepeats(fetching, blocks)) return 'log indexes repeat';
  if (limits.maybeCutOff(rows)) {
    if (await isCutOff(fetching, filter, blocks, to)) {
      limits.provedCutOff(rows);
      return count === 1 ? 'one block is too much' : Math.ceil(count / 2);
    }
    limits.provedWhole(rows);
  }
  if (blocks.some(({ timestamp }) => timestamp === null)) path = await withTimestamps(fetching, path, blocks);

  const again = await fetchHeader(endpoint, to);
  const all = mergeLinks([parentOf(first), ...[first, anchor, again, ...blocks].map(linkOf)]);
  if (!all) throw endpoint.fault('refused', place, 'the chain changed while they were read');
  const links = all.filter(({ number }) => number < from || number === to || number > view.settled);
  return { need: { table: 'logs', filter }, from, to, links, level: 'checked', endpoint: endpoint.label, rows, path };
}

/**
 * Fetches the filtered logs of a range of final blocks, or of as much of its start as the endpoint will give. With
 * `expectsRows`, an empty reply is asked for once more, as it may have come from a backend that lacks the range.
 */
export async function fetchLogs(
  fetching: Fetching,
  filter: LogFilter,
  { from, to, expectsRows }: { from: number; to: number; expectsRows: boolean },
): Promise<Draft | Refusal> {
  let count = Math.min(to - from + 1, fetching.endpoint.logLimits.blocks);
  for (let doubts = expectsRows ? 1 : 0; ; ) {
    const outcome = await tryRange(fetching, filter, from, from + count - 1);
    if (typeof outcome === 'number') count = Math.min(outcome, count - 1);
    else if (typeof outcome === 'string' || outcome.rows > 0 || doubts-- === 0) return outcome;
  }
}
