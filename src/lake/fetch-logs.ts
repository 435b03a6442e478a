import { stat } from 'node:fs/promises';
import { clamp } from '../base/lists.ts';
import { isFault, isRefusal } from '../chain/endpoints/faults.ts';
import { fetchHeaders, type Header, linkOf, parentOf } from '../chain/headers.ts';
import { type LogFilter, longestList } from '../chain/log-filter.ts';
import { findCutOff } from './checked/cut-off.ts';
import {
  type Anchored,
  type Answer,
  learnsListCap,
  paramsOf,
  type Query,
  ROWS_TO_EXPECT_SOME,
  readInWindows,
} from './checked/queries.ts';
import { compareWithReceipts, distrust, drawSample } from './checked/sample.ts';
import { hidesRepeats, summarize, withTimestamps } from './checked/summary.ts';
import { convert, type Fetching } from './convert.ts';
import type { Draft } from './lake.ts';
import { QUERIES_A_RANGE_MAX, rowsUnder } from './pace.ts';
import { describeRange } from './ranges.ts';
import { mergeLinks } from './segment.ts';

/** Why a range has to be read from receipts. */
export type WhyReceipts = 'one block is too much' | 'log indexes repeat' | 'the endpoint is distrusted';

interface Download extends Pick<Draft, 'path' | 'rows' | 'weight'> {
  /** Absent where one query went unparsed into the file, and so had no witness. */
  answers?: Answer[] | undefined;
  /** The last block that was read. */
  to: number;
  /** Its header and the anchor's, as they were once the logs had come. */
  again: Promise<Header[]>;
}

/** Below this many rows, parsing a reply costs less than asking again for its end. */
const ROWS_TO_LEAVE_UNPARSED = 500;
const PARSED_ROWS_MAX = 60_000;
const USUAL_LOG_BYTES = 600;

/** A number says to try again with that many blocks. */
function download(
  fetching: Fetching,
  source: Anchored,
  query: Query,
  rowsABlock: number,
): Promise<Download | WhyReceipts | number> {
  const { endpoint, spool } = fetching;
  const limits = endpoint.logLimits;
  const [count, entries] = [query.to - query.from + 1, longestList(query.filter)];
  const width = Math.min(count, limits.blocks);
  const isOneLarge = width === count && entries <= limits.entries && rowsABlock * count >= ROWS_TO_LEAVE_UNPARSED;
  return spool.lend(async (path) => {
    let read: { answers?: Answer[]; wavered?: Query | undefined } = {};
    try {
      if (isOneLarge) await endpoint.callIntoFile('eth_getLogs', paramsOf(query), path);
      else read = await readInWindows(source, query, { rowsABlock, rowsMax: PARSED_ROWS_MAX, path });
    } catch (error) {
      if (isFault(error, 'unsupported')) return 'one block is too much';
      if (isFault(error, 'silent')) limits.refused(width, '');
      if (!isRefusal(error)) throw error;
      if (await learnsListCap(endpoint, query)) return count;
      if (width === 1) return 'one block is too much';
      const fewer = limits.refused(width, error.detail);
      // Under a cap on blocks the range can stay, as several queries.
      if (fewer === limits.blocks) return Math.min(count, fewer * QUERIES_A_RANGE_MAX);
      return clamp(Math.floor(rowsUnder(limits) / rowsABlock), 1, fewer);
    }
    const { answers, wavered } = read;
    if (wavered)
      await distrust(source, describeRange(wavered.from, wavered.to), 'eth_getLogs gave no logs, and then some');
    limits.answered(width, entries);
    const to = answers?.at(-1)?.to ?? query.to;
    const again = fetchHeaders(endpoint, [...new Set([to, query.to])]);
    again.catch(() => undefined);
    fetching.onDownloaded?.(to - query.from + 1, (await stat(path)).size / USUAL_LOG_BYTES);
    return { ...(await convert(fetching, 'logs', path, describeRange(query.from, query.to))), answers, to, again };
  });
}

/** One try at a range. A number says to try again with that many blocks. */
async function tryRange(fetching: Fetching, wanted: Query, rowsABlock: number): Promise<Draft | WhyReceipts | number> {
  const { endpoint, engine, view } = fetching;
  const { filter, from } = wanted;

  // Read again afterwards, the last header pins the range to one fork.
  const ends = await fetchHeaders(endpoint, [...new Set([from, wanted.to])]);
  const [first, anchor] = [ends[0], ends.at(-1)] as [Header, Header];
  const source = { ...fetching, anchor };
  const reply = await download(fetching, source, wanted, rowsABlock);
  if (typeof reply !== 'object') return reply;

  let { path, rows, weight, answers, to } = reply;
  const place = describeRange(from, to);
  const blocks = rows > 0 ? await summarize(fetching, path) : [];
  if (blocks.some(({ number }, index) => number < from || number > to || number === blocks[index - 1]?.number)) {
    throw endpoint.fault('refused', place, 'the reply has logs of other blocks, or of two forks');
  }
  const doubled = blocks.find(({ logs, indexes }) => logs !== indexes);
  if (doubled) return doubled.number > from ? doubled.number - from : 'one block is too much';

  const { sampling } = endpoint.learned;
  const isOddlyEmpty = rows === 0 && rowsABlock * (to - from + 1) >= ROWS_TO_EXPECT_SOME;
  const isDue = await sampling.isDue(
    { from, to, queries: answers?.length ?? 1, isOddlyEmpty },
    endpoint.lacks('eth_getBlockReceipts'),
  );
  const served = { filter, from, to, path, blocks, first };
  const cutting = findCutOff(source, answers ?? [{ ...wanted, blocks }], answers !== undefined);
  const drawing = isDue ? drawSample(source, served) : [];
  await Promise.allSettled([cutting, drawing]);
  // A reply that was cut off would fail its sample, and is no reason for distrust.
  const cut = await cutting;
  if (cut && cut.from > from) return cut.from - from;
  if (cut) return cut.to === from ? 'one block is too much' : Math.ceil((cut.to - from + 1) / 2);
  const drawn = await drawing;
  for (const block of drawn) await compareWithReceipts(source, engine, served, block);
  if (drawn.length > 0) sampling.passed(from);
  if (await hidesRepeats(fetching, blocks)) return 'log indexes repeat';
  if (blocks.some(({ timestamp }) => timestamp === null)) path = await withTimestamps(fetching, path, blocks);

  const all = mergeLinks([parentOf(first), ...[first, anchor, ...(await reply.again), ...blocks].map(linkOf)]);
  if (!all) throw endpoint.fault('refused', place, 'the chain changed while they were read');
  if (endpoint.health.distrusted) throw endpoint.fault('distrusted', place, 'another range has failed its sample');
  const links = all.filter(({ number }) => number < from || number === to || (number > view.settled && number < to));
  const need = { table: 'logs', filter } as const;
  return { need, from, to, links, level: 'checked', endpoint: endpoint.label, rows, weight, path };
}

/**
 * Fetches the filtered logs of a range at the checked level, or of as much of its start as the endpoint will give.
 * `rows` is about how many the range is expected to hold.
 */
export async function fetchLogs(
  fetching: Fetching,
  filter: LogFilter,
  { from, to, rows }: { from: number; to: number; rows: number },
): Promise<Draft | WhyReceipts> {
  const { health, logLimits } = fetching.endpoint;
  if (health.distrusted) return 'the endpoint is distrusted';
  // Each new try has fewer blocks, or narrower queries, or shorter lists.
  for (let count = Math.min(to - from + 1, logLimits.blocks * QUERIES_A_RANGE_MAX); ; ) {
    const outcome = await tryRange(fetching, { filter, from, to: from + count - 1 }, rows / (to - from + 1));
    if (typeof outcome !== 'number') return outcome;
    count = outcome;
  }
}
