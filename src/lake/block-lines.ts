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

const SET_APART = ['blockNumber', 'blockHash', 'blockTimestamp', 'to', 'effectiveGasPrice'];
const MERGED_FIELDS = fieldNames('transactions').filter((name) => !SET_APART.includes(name));

export const blockLines = (headers: readonly Header[]): string =>
  asJsonLines(
    headers.map(({ raw }) => ({ ...raw, transactions: undefined, transactionCount: toHex(raw.transactions.length) })),
  );

/** A row's block and time are always the header's. */
const blockOf = ({ number, hash, timestamp }: Header): Raw => ({
  blockNumber: String(number),
  blockHash: hash,
  blockTimestamp: String(timestamp),
});

/** Nearly every value is hex, and finding that it needs no escapes takes a third of the time of escaping it. */
function member(name: string, value: unknown): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'string' && /^\w*$/.test(value)
    ? `,"${name}":"${value}"`
    : `,"${name}":${JSON.stringify(value)}`;
}

/** A transaction is merged with its receipt. */
function transactionLine(opening: string, transaction: Raw, { receipts }: Execution): string {
  const receipt = receipts.get(lower(transaction.hash));
  const merged = (name: string): unknown => transaction[name] ?? receipt?.[name];
  // A creation has no recipient, whatever its receipt says.
  let line = opening + member('to', transaction.to);
  for (const name of MERGED_FIELDS) line += member(name, merged(name));
  return `${line}${member('effectiveGasPrice', merged('effectiveGasPrice') ?? merged('gasPrice'))}}`;
}

/** Its values are known to be hex, so none needs escaping. */
function quickLogLine(opening: string, log: QuickLog): string {
  const transaction = `"transactionHash":"${log.transactionHash}","transactionIndex":"${log.transactionIndex}"`;
  const topics = log.topics.length > 0 ? `"${log.topics.join('","')}"` : '';
  return `${opening},${transaction},"logIndex":"${log.logIndex}","address":"${log.address}","topics":[${topics}],"data":"${log.data()}"}`;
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
    const block = blockOf(header);
    const opening = JSON.stringify(block).slice(0, -1);
    const quick = proveQuickly(body);
    if (quick) {
      done.findings.push(...quick.findings);
      done.items += quick.logs.length;
      done.rows += append(files.logs, quick.logs.filter(isWanted), (log) => quickLogLine(opening, log));
    }
    done.items += header.raw.transactions.length;
    if (quick && !files.transactions) continue;

    const examined = quick ? examineBody({ ...body, receipts: quick.bareReceipts() }, true) : examineBody(body);
    if (typeof examined === 'string') return { block: header.number, problem: examined };
    const logs = append(files.logs, examined.logs.filter(isWanted), (log) => JSON.stringify(Object.assign(log, block)));
    const transactions = header.raw.transactions as Raw[];
    done.rows += logs + append(files.transactions, transactions, (one) => transactionLine(opening, one, examined));
    done.findings.push(...examined.findings);
    done.items += examined.logs.length;
    done.repeatsLogIndex ||= examined.logs.some(({ repeat }) => repeat);
    done.logsFit &&= logs === 0;
  }
  return done;
}
