import { appendFileSync } from 'node:fs';
import { asJsonLines } from '../chain/endpoints/reply.ts';
import { type Header, lower, type Raw, toHex } from '../chain/headers.ts';
import { type LogFilter, logTest } from '../chain/log-filter.ts';
import type { Body, Execution } from '../chain/proof/assemble.ts';
import { examineBody } from '../chain/proof/examine.ts';
import type { Finding } from '../chain/proof/finding.ts';
import { proveQuickly, type QuickLog } from '../chain/proof/quick-proof.ts';
import { weightOf } from './segment.ts';
import { fieldNames } from './tables.ts';

/** Blocks to examine, and the files that their rows are added to. It is plain data, so any thread can do it. */
export interface LinesJob {
  bodies: Body[];
  filter: LogFilter;
  files: { logs?: string; transactions?: string };
}

export interface LinesDone {
  findings: Finding[];
  /** Transactions and logs that were read, and the weight of those that were written. */
  items: number;
  rows: number;
  repeatsLogIndex: boolean;
  /** Every log that was written is known to fit the schema. */
  logsFit: boolean;
}

export type LinesOutcome = LinesDone | { block: number; problem: string };

const TRANSACTION_FIELDS = fieldNames('transactions');

export const blockLines = (headers: readonly Header[]): string =>
  asJsonLines(
    headers.map(({ raw }) => ({ ...raw, transactions: undefined, transactionCount: toHex(raw.transactions.length) })),
  );

/** A row's block and time are always the header's. */
function stamped(row: Raw, { raw }: Header): Raw {
  row.blockNumber = raw.number;
  row.blockHash = raw.hash;
  row.blockTimestamp = raw.timestamp;
  return row;
}

/** A transaction is merged with its receipt. */
function transactionRow(transaction: Raw, { receipts }: Execution): Raw {
  const receipt = receipts.get(lower(transaction.hash));
  const merged: Raw = {};
  for (const name of TRANSACTION_FIELDS) merged[name] = transaction[name] ?? receipt?.[name] ?? undefined;
  // A creation has none, whatever its receipt says.
  merged.to = transaction.to;
  merged.effectiveGasPrice ??= merged.gasPrice;
  return merged;
}

/** Its values are known to be hex, so none needs escaping. */
function quickLogLine({ number, hash, timestamp }: Header, log: QuickLog): string {
  const block = `"blockNumber":"${number}","blockHash":"${hash}","blockTimestamp":"${timestamp}"`;
  const transaction = `"transactionHash":"${log.transactionHash}","transactionIndex":"${log.transactionIndex}"`;
  const topics = log.topics.length > 0 ? `"${log.topics.join('","')}"` : '';
  return `{${block},${transaction},"logIndex":"${log.logIndex}","address":"${log.address}","topics":[${topics}],"data":"${log.data()}"}`;
}

/** Strings above about 128 kB each get memory of their own from the system, which costs more than writing them. */
const PIECE_LENGTH = 60_000;

/** Adds a line to a file for each item, and answers their weight. */
export function append<Item>(file: string | undefined, items: readonly Item[], lineOf: (item: Item) => string): number {
  if (!file) return 0;
  let [piece, bytes] = ['', 0];
  for (const [index, item] of items.entries()) {
    piece += `${lineOf(item)}\n`;
    if (piece.length < PIECE_LENGTH && index < items.length - 1) continue;
    appendFileSync(file, piece);
    [piece, bytes] = ['', bytes + piece.length];
  }
  return weightOf(items.length, bytes);
}

export function writeLines({ bodies, filter, files }: LinesJob): LinesOutcome {
  const done: LinesDone = { findings: [], items: 0, rows: 0, repeatsLogIndex: false, logsFit: true };
  const isWanted = logTest(filter);
  for (const body of bodies) {
    const { header } = body;
    const quick = proveQuickly(body);
    if (quick) {
      done.findings.push(...quick.findings);
      done.items += quick.logs.length;
      done.rows += append(files.logs, quick.logs.filter(isWanted), (log) => quickLogLine(header, log));
    }
    done.items += header.raw.transactions.length;
    if (quick && !files.transactions) continue;

    const examined = quick ? examineBody({ ...body, receipts: quick.bareReceipts() }, true) : examineBody(body);
    if (typeof examined === 'string') return { block: header.number, problem: examined };
    const lineOf = (row: Raw): string => JSON.stringify(stamped(row, header));
    const logs = append(files.logs, examined.logs.filter(isWanted), lineOf);
    const transactions = header.raw.transactions as Raw[];
    done.rows += logs + append(files.transactions, transactions, (one) => lineOf(transactionRow(one, examined)));
    done.findings.push(...examined.findings);
    done.items += examined.logs.length;
    done.repeatsLogIndex ||= examined.logs.some(({ repeat }) => repeat);
    done.logsFit &&= logs === 0;
  }
  return done;
}
