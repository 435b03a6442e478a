import { appendFile } from 'node:fs/promises';
import { allFinished } from '../base/changes.ts';
import { usedBuffer } from '../base/garbage.ts';
import { clamp, numbersFrom } from '../base/lists.ts';
import { fetchHeaders, type Header, type Link, linkOf, parentOf } from '../chain/headers.ts';
import { ALL_LOGS, type LogFilter } from '../chain/log-filter.ts';
import { bytesIn } from '../chain/proof/assemble.ts';
import { bloomTest } from '../chain/proof/bloom.ts';
import { examineHeader } from '../chain/proof/examine.ts';
import { misfit } from '../chain/proof/prover.ts';
import { blockLines, type LinesDone, type LinesJob, writeLines } from './block-lines.ts';
import { convert, type Fetching } from './convert.ts';
import type { Draft } from './lake.ts';
import { writeLinesOnThread } from './lines-pool.ts';
import { describeRange } from './ranges.ts';
import { type Level, weightOf } from './segment.ts';
import { type BlockTable, headerFits } from './tables.ts';

/** About so many transactions and logs are in memory at once, for each range being fetched. */
const ITEMS_A_GROUP = 3000;
const BLOCKS_A_GROUP_MAX = 100;
/** Transactions can be far wider than was guessed, so a range's first group of them is so many times smaller. */
const CAUTION = 8;
/** A thread takes long to start, so it is only for large replies with many blocks still to come. */
const FOR_A_THREAD = { bytes: 2 ** 20, blocksBehind: 128 };

export interface BlocksWanted {
  from: number;
  to: number;
  /** Which logs to keep; all, if absent. */
  filter?: LogFilter;
  /** It ends early once it has so many rows. */
  rowsMax: number;
  /** A guess at the transactions and logs in a block. */
  itemsABlock: number;
}

export interface FetchedBlocks {
  drafts: Draft[];
  to: number;
  /** Blocks, transactions and logs that were read, as a measure of the work. */
  items: number;
  repeatsLogIndex: boolean;
}

/** Where each table's rows go, and which logs. */
interface Output extends Pick<LinesJob, 'filter'> {
  files: Partial<Record<BlockTable, string>>;
  mayHoldWanted(bloom: unknown): boolean;
}

async function headersOf({ endpoint, view }: Fetching, numbers: readonly number[], full: boolean): Promise<Header[]> {
  const inHand = !full && numbers.at(-1) === view.head.number ? [view.head] : [];
  const headers = await fetchHeaders(endpoint, numbers.slice(0, numbers.length - inHand.length), full);
  const bare =
    full &&
    headers.find(
      ({ raw, unparsed }) => !unparsed && raw.transactions.some((item) => !item || typeof item !== 'object'),
    );
  if (bare) throw endpoint.fault('refused', `block ${bare.number}`, 'the node gave hashes in place of transactions');
  return [...headers, ...inHand];
}

/** Verifies some blocks, and adds their rows to the files. */
async function takeGroup(
  { endpoint, view, prover }: Fetching,
  headers: readonly Header[],
  { files, filter, mayHoldWanted }: Output,
): Promise<LinesDone & { level: Level }> {
  const ofHeaders = headers.map(examineHeader);
  const needsReceipts = (header: Header, index: number): boolean => {
    if (files.transactions || !files.logs) return Boolean(files.transactions);
    return !ofHeaders[index]?.passed || !prover.trustsBloom(header) || mayHoldWanted(header.raw.logsBloom);
  };
  const bodies = await prover.bodiesOf(endpoint, headers.filter(needsReceipts));
  const bytes = bytesIn(bodies);
  usedBuffer(bytes);
  const behind = view.head.number - (headers[0]?.number ?? 0);
  const write = bytes >= FOR_A_THREAD.bytes && behind > FOR_A_THREAD.blocksBehind ? writeLinesOnThread : writeLines;
  const outcome = await write({ bodies, filter, files });
  if ('problem' in outcome) throw misfit(endpoint, outcome.block, outcome.problem);
  const level = await prover.judge({ endpoint, headers, head: view.head.number }, [...ofHeaders, ...outcome.findings]);
  if (files.blocks) await appendFile(files.blocks, blockLines(headers));
  return { ...outcome, items: weightOf(outcome.items, bytes), level };
}

/** Fetches whole blocks and proves them, as far as the chain allows, into one draft for each table. */
export async function fetchBlocks(
  fetching: Fetching,
  tables: readonly BlockTable[],
  { from, filter = ALL_LOGS, ...wanted }: BlocksWanted,
): Promise<FetchedBlocks> {
  const { endpoint, view, draft } = fetching;
  const files = Object.fromEntries(tables.map((table) => [table, draft()])) as Record<BlockTable, string>;
  await Promise.all(Object.values(files).map((file) => appendFile(file, '')));
  const output = { files, filter, mayHoldWanted: bloomTest(filter) };
  const links: Link[] = [];
  const total = { to: from - 1, items: 0, rows: 0, repeatsLogIndex: false };
  const isKnownToFit = { blocks: true, logs: true, transactions: false };
  const isFull = tables.includes('transactions');
  let [level, itemsABlock]: [Level, number] = ['proven', wanted.itemsABlock * (isFull ? CAUTION : 1)];
  function headersAfter(last: number): Promise<Header[]> {
    const count = clamp(Math.ceil(ITEMS_A_GROUP / itemsABlock), 1, BLOCKS_A_GROUP_MAX);
    return headersOf(fetching, numbersFrom(last + 1, Math.min(wanted.to, last + count)), isFull);
  }
  let ahead: Promise<Header[]> | undefined;
  while (total.to < wanted.to && total.rows < wanted.rowsMax) {
    const headers = await (ahead ?? headersAfter(total.to));
    // The next headers travel beside these receipts, unless the range may end here.
    const last = total.to + headers.length;
    const goesOn = total.rows > 0 && total.rows + 2 * ITEMS_A_GROUP < wanted.rowsMax && last < wanted.to;
    ahead = goesOn ? headersAfter(last) : undefined;
    ahead?.catch(() => undefined);
    for (const header of headers) {
      if (links.length === 0) links.push(parentOf(header));
      if (links.at(-1)?.hash !== header.parentHash) {
        throw endpoint.fault('refused', `block ${header.number}`, 'it does not link to the block before it');
      }
      links.push(linkOf(header));
    }
    const blocks = headers.filter(({ isNull }) => !isNull);
    const group = await takeGroup(fetching, blocks, output);
    if (group.level === 'linked') level = 'linked';
    total.to = last;
    total.items += headers.length + group.items;
    total.rows += headers.length + group.rows;
    total.repeatsLogIndex ||= group.repeatsLogIndex;
    isKnownToFit.logs &&= group.logsFit;
    isKnownToFit.blocks &&= blocks.every(({ raw }) => headerFits(raw));
    itemsABlock = 1 + group.items / headers.length;
  }

  const { to } = total;
  const kept = links.filter(({ number }) => number < from || number === to || number > view.settled);
  const drafts = tables.map(async (table): Promise<Draft> => {
    const converted = await convert(fetching, table, files[table], describeRange(from, to), isKnownToFit[table]);
    const need = { table, filter: table === 'logs' ? filter : ALL_LOGS };
    return { ...converted, need, from, to, links: kept, level, endpoint: endpoint.label };
  });
  return { ...total, drafts: await allFinished(drafts) };
}
