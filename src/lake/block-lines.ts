import { appendFileSync } from 'node:fs';
import { type Header, lower, type Raw, toHex } from '../chain/headers.ts';
import { type LogFilter, logTest } from '../chain/log-filter.ts';
import type { Body, Execution, Log } from '../chain/proof/assemble.ts';
import { examineBody } from '../chain/proof/examine.ts';
import type { Finding } from '../chain/proof/finding.ts';
import { proveQuickly, type QuickLog } from '../chain/proof/quick-proof.ts';
import { asJsonLines } from '../chain/reply.ts';
import { fieldNames } from './tables.ts';

/** Blocks to examine, and the files that their rows are added to. It is plain data, so any thread can do it. */
export interface LinesJob {
  bodies: Body[];
  filter: LogFilter;
  files: { logs?: string; transactions?: string };
}

export interface LinesDone {
  findings: Finding[];
  /** Transactions and logs that were read, and those that were written. */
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

const logLines = (header: Header, logs: readonly Log[]): string => asJsonLines(logs.map((log) => stamped(log, header)));

/** A transaction is merged with its receipt. */
function transactionLines(header: Header, { receipts }: Execution): string {
  const rows = (header.raw.transactions as Raw[]).map((transaction) => {
    const receipt = receipts.get(lower(transaction.hash));
    const merged: Raw = {};
    for (const name of TRANSACTION_FIELDS) merged[name] = transaction[name] ?? receipt?.[name] ?? undefined;
    // A creation has none, whatever its receipt says.
    merged.to = transaction.to;
    merged.effectiveGasPrice ??= merged.gasPrice;
    return stamped(merged, header);
  });
  return asJsonLines(rows);
}

/** Its values are known to be hex, so none needs escaping. */
function quickLogLines({ number, hash, timestamp }: Header, logs: readonly QuickLog[]): string {
  const place = `{"blockNumber":"${number}","blockHash":"${hash}","blockTimestamp":"${timestamp}"`;
  let lines = '';
  for (const { transactionHash, transactionIndex, logIndex, address, topics, data } of logs) {
    const list = topics.length > 0 ? `"${topics.join('","')}"` : '';
    lines += `${place},"transactionHash":"${transactionHash}","transactionIndex":"${transactionIndex}","logIndex":"${logIndex}","address":"${address}","topics":[${list}],"data":"${data()}"}\n`;
  }
  return lines;
}

export function writeLines({ bodies, filter, files }: LinesJob): LinesOutcome {
  const done: LinesDone = { findings: [], items: 0, rows: 0, repeatsLogIndex: false, logsFit: true };
  const isWanted = files.logs ? logTest(filter) : () => false;
  const add = (file: string | undefined, lines: string): void => {
    if (file && lines) appendFileSync(file, lines);
  };
  for (const body of bodies) {
    const { header } = body;
    const quick = proveQuickly(body);
    const examined = !quick || files.transactions ? examineBody(body, Boolean(quick)) : null;
    if (typeof examined === 'string') return { block: header.number, problem: examined };
    const [proven, parsed] = quick ? [quick.logs.filter(isWanted), []] : [[], examined?.logs.filter(isWanted) ?? []];
    add(files.logs, quickLogLines(header, proven) + logLines(header, parsed));
    if (examined && files.transactions) add(files.transactions, transactionLines(header, examined));
    const { length } = header.raw.transactions;
    done.findings.push(...(quick?.findings ?? []), ...(examined?.findings ?? []));
    done.items += length + ((quick ?? examined)?.logs.length ?? 0);
    done.rows += proven.length + parsed.length + (files.transactions ? length : 0);
    done.repeatsLogIndex ||= examined?.logs.some(({ repeat }) => repeat) ?? false;
    done.logsFit &&= parsed.length === 0;
  }
  return done;
}
