import { appendFile } from 'node:fs/promises';
import { allFinished } from '../base/changes.ts';
import { clamp, numbersFrom, sumOf } from '../base/lists.ts';
import { fetchHeaders, type Header, type Link, linkOf, lower, parentOf, type Raw, toHex } from '../chain/headers.ts';
import { ALL_LOGS } from '../chain/log-filter.ts';
import { asJsonLines } from '../chain/reply.ts';
import { type Execution, fetchExecutions } from '../chain/whole-blocks.ts';
import { convert, describeRange, type Fetching } from './convert.ts';
import type { Draft } from './lake.ts';
import { type BlockTable, fieldNames } from './tables.ts';

/** About so many transactions and logs are in memory at once, for each range being fetched. */
const ITEMS_A_GROUP = 3000;
const BLOCKS_A_GROUP_MAX = 100;

const TRANSACTION_FIELDS = fieldNames('transactions');

/** Each table's objects out of one block. A transaction is merged with its receipt. */
const OBJECTS: Record<BlockTable, (header: Header, execution: Execution | undefined) => Raw[]> = {
  blocks: ({ raw }) => [{ ...raw, transactions: undefined, transactionCount: toHex(raw.transactions.length) }],
  transactions: (header, execution) =>
    (header.raw.transactions as Raw[]).map((transaction) => {
      const receipt = execution?.receipts.get(lower(transaction.hash));
      const merged: Raw = {};
      for (const name of TRANSACTION_FIELDS) merged[name] = transaction[name] ?? receipt?.[name] ?? undefined;
      merged.effectiveGasPrice ??= merged.gasPrice;
      return stamped(merged, header);
    }),
  logs: (header, execution) => execution?.logs.map((log) => stamped(log, header)) ?? [],
};

function stamped(item: Raw, { raw }: Header): Raw {
  item.blockNumber = raw.number;
  item.blockHash = raw.hash;
  item.blockTimestamp = raw.timestamp;
  return item;
}

async function fetchGroup(
  { endpoint, view }: Fetching,
  tables: readonly BlockTable[],
  numbers: readonly number[],
): Promise<{ headers: Header[]; executions: Execution[] }> {
  const full = tables.includes('transactions');
  const inHand = !full && numbers.at(-1) === view.head.number ? [view.head] : [];
  const headers = [
    ...(await fetchHeaders(endpoint, numbers.slice(0, numbers.length - inHand.length), full)),
    ...inHand,
  ];
  const bare = full && headers.find(({ raw }) => raw.transactions.some((item) => typeof item !== 'object'));
  if (bare) throw endpoint.fault('refused', `block ${bare.number}`, 'the node gave hashes in place of transactions');
  const executions = tables.some((table) => table !== 'blocks') ? await fetchExecutions(endpoint, headers) : [];
  return { headers, executions };
}

export interface FetchedBlocks {
  drafts: Draft[];
  to: number;
  /** Blocks, transactions and logs that were read, as a measure of the work. */
  items: number;
  repeatsLogIndex: boolean;
}

/** Fetches whole blocks that link by parent hash, into one draft for each table. Ends early at `itemsMax`. */
export async function fetchBlocks(
  fetching: Fetching,
  tables: readonly BlockTable[],
  range: { from: number; to: number; itemsMax: number; itemsABlock: number },
): Promise<FetchedBlocks> {
  const { endpoint, view, draft } = fetching;
  const { from } = range;
  const files = tables.map((table) => ({ table, path: draft() }));
  const links: Link[] = [];
  let { itemsABlock } = range;
  let [to, items, repeatsLogIndex] = [from - 1, 0, false];
  while (to < range.to && items < range.itemsMax) {
    const count = clamp(Math.ceil(ITEMS_A_GROUP / itemsABlock), 1, BLOCKS_A_GROUP_MAX);
    const { headers, executions } = await fetchGroup(
      fetching,
      tables,
      numbersFrom(to + 1, Math.min(range.to, to + count)),
    );
    for (const header of headers) {
      if (links.length === 0) links.push(parentOf(header));
      if (links.at(-1)?.hash !== header.parentHash) {
        throw endpoint.fault('refused', `block ${header.number}`, 'it does not link to the block before it');
      }
      links.push(linkOf(header));
    }
    for (const file of files) {
      await appendFile(
        file.path,
        asJsonLines(headers.flatMap((header, index) => OBJECTS[file.table](header, executions[index]))),
      );
    }
    const read = headers.length + sumOf(executions, ({ receipts, logs }) => receipts.size + logs.length);
    repeatsLogIndex ||= executions.some(({ logs }) => logs.some((log) => log.repeat));
    [to, items, itemsABlock] = [to + headers.length, items + read, read / headers.length];
  }

  const kept = links.filter(({ number }) => number < from || number === to || number > view.settled);
  const drafts = files.map(async ({ table, path }): Promise<Draft> => {
    const converted = await convert(fetching, table, path, describeRange(from, to));
    const need = { table, filter: ALL_LOGS };
    return { ...converted, need, from, to, links: kept, level: 'linked', endpoint: endpoint.label };
  });
  return { drafts: await allFinished(drafts), to, items, repeatsLogIndex };
}
