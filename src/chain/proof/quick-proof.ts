import { parseResult } from '../endpoints/reply.ts';
import { lower, type Raw, toHex } from '../headers.ts';
import { type Body, transactionHashes } from './assemble.ts';
import { isKnownReceipt, writeReceiptAround } from './encodings.ts';
import { examineBloom } from './examine.ts';
import type { Check, Finding } from './finding.ts';
import { JsonBytes, keyOf } from './json-bytes.ts';
import { type Rlp, Unencodable, unlessUnusual } from './rlp.ts';
import { listRoot } from './trie.ts';

/** Where the digits of a log's values start in the reply. */
interface LogPlace {
  address: number;
  topics: number[];
  data: number;
  dataEnd: number;
}

type ReceiptPlace = Raw & { bloom: number; logs: LogPlace[] };

/** A proven log, all in lowercase hex. */
export interface QuickLog {
  transactionHash: string;
  transactionIndex: number;
  logIndex: number;
  address: string;
  topics: string[];
  /** Few logs are wanted, so this is read only on demand. */
  data(): string;
}

export interface QuickProof {
  findings: Finding[];
  logs: QuickLog[];
  bareReceipts(): unknown;
}

const [ADDRESS, TOPICS, DATA, LOG_INDEX, REMOVED] = ['address', 'topics', 'data', 'logIndex', 'removed'].map(keyOf);
const [BLOCK_HASH, HASH, INDEX] = ['blockHash', 'transactionHash', 'transactionIndex'].map(keyOf);
const [TYPE, STATUS, GAS, BLOOM, LOGS] = ['type', 'status', 'cumulativeGasUsed', 'logsBloom', 'logs'].map(keyOf);
const [DEPOSIT_NONCE, DEPOSIT_VERSION] = ['depositNonce', 'depositReceiptVersion'].map(keyOf);
const HASH_FORM = /^0x[0-9a-f]+$/;
const [HASH_LENGTH, LETTER_F] = [66, 0x66];

function insist(holds: boolean): void {
  if (!holds) throw new Unencodable();
}

/** Reads one block's receipts, and requires each to be of that block and in its place. */
class Scan {
  readonly json: JsonBytes;
  logs = 0;
  /** Where each list of logs and each bloom starts and ends. */
  readonly bulk: number[] = [];
  /** The block's hash, and then those of its transactions. */
  readonly #hashes: DataView;

  constructor(reply: Uint8Array, hashes: string) {
    this.json = new JsonBytes(reply);
    this.#hashes = new JsonBytes(Buffer.from(hashes, 'latin1')).view;
  }

  receipt(index: number): ReceiptPlace {
    const { json } = this;
    const logs: LogPlace[] = [];
    const receipt: ReceiptPlace = { type: 0, status: null, cumulativeGasUsed: null, bloom: -1, logs };
    let named = 0;
    json.object();
    do {
      const key = json.key();
      const start = json.at;
      if (key === LOGS) for (let more = json.list(); more; more = json.nextItem()) logs.push(this.#log(index));
      else if (key === BLOOM) receipt.bloom = json.hex(512);
      else if (key === TYPE) receipt.type = json.quantity();
      else if (key === STATUS) receipt.status = json.quantity();
      else if (key === GAS) receipt.cumulativeGasUsed = json.quantity();
      else if (key === DEPOSIT_NONCE) receipt.depositNonce = json.quantity();
      else if (key === DEPOSIT_VERSION) receipt.depositReceiptVersion = json.quantity();
      else named += this.#other(key, index);
      if (key === LOGS || key === BLOOM) this.bulk.push(start, json.at);
    } while (json.nextMember());
    insist(named === 3 && receipt.bloom >= 0 && isKnownReceipt(receipt.type as number));
    return receipt;
  }

  /** The receipts that have been read, with an empty list for their logs and their blooms. */
  bareReceipts(): unknown {
    const ends = [0, ...this.bulk, this.json.at];
    const kept = ends.flatMap((start, index) =>
      index % 2 ? [] : this.json.bytes.toString('latin1', start, ends[index + 1]),
    );
    return parseResult(kept.join('[]'));
  }

  #log(transaction: number): LogPlace {
    const { json } = this;
    const log: LogPlace = { address: -1, topics: [], data: -1, dataEnd: -1 };
    let [named, index] = [0, -1];
    json.object();
    do {
      const key = json.key();
      if (key === TOPICS) for (let more = json.list(); more; more = json.nextItem()) log.topics.push(json.hex(64));
      else if (key === ADDRESS) log.address = json.hex(40);
      else if (key === LOG_INDEX) index = json.quantity();
      else if (key === DATA) {
        log.data = json.hex();
        log.dataEnd = json.at - 1;
      } else named += this.#other(key, transaction);
    } while (json.nextMember());
    insist(named === 3 && index === this.logs++ && log.address >= 0 && log.data >= 0);
    return log;
  }

  /** Answers 1 for each of the three members that name the block and the transaction. */
  #other(key: number, transaction: number): number {
    const { json } = this;
    if (key === BLOCK_HASH) json.hash(this.#hashes, 2);
    else if (key === HASH) json.hash(this.#hashes, 2 + HASH_LENGTH * (transaction + 1));
    else if (key === INDEX) insist(json.quantity() === transaction);
    else {
      insist(key !== REMOVED || json.bytes[json.at] === LETTER_F);
      json.skip();
      return 0;
    }
    return 1;
  }
}

function writePlaced(rlp: Rlp, { view }: JsonBytes, receipt: ReceiptPlace): void {
  writeReceiptAround(rlp, receipt, false, () => {
    rlp.each<LogPlace>(receipt.logs, ({ address, topics, data, dataEnd }) => {
      const end = rlp.size;
      rlp.digitsAt(view, data, dataEnd - data);
      rlp.each<number>(topics, (topic) => rlp.digitsAt(view, topic, 64));
      rlp.digitsAt(view, address, 40);
      rlp.list(end);
    });
    rlp.digitsAt(view, receipt.bloom, 512);
  });
}

/** A parser may take another member for one of these than the scan did, so the values that were hashed stand. */
function asProven(parsed: unknown, places: readonly ReceiptPlace[], hashes: readonly string[]): unknown {
  if (!Array.isArray(parsed)) return parsed;
  for (const [index, receipt] of (parsed as Raw[]).entries()) {
    const { status, cumulativeGasUsed } = places[index] as ReceiptPlace;
    receipt.transactionHash = hashes[index];
    receipt.status = toHex(status as number);
    receipt.cumulativeGasUsed = toHex(cumulativeGasUsed as number);
  }
  return parsed;
}

/**
 * Proves a block's logs straight from the bytes of its receipts, in half the time of parsing them. Answers null for a
 * block that has any fault, or anything unusual, and leaves it to `examineBody`.
 */
export function proveQuickly(body: Body): QuickProof | null {
  const { header, receipts: reply } = body;
  const hashes = transactionHashes(header);
  const known = header.hash + hashes.join('');
  const isUsual = hashes.length > 0 && hashes.every((hash) => hash.length === HASH_LENGTH && HASH_FORM.test(hash));
  if (!(reply instanceof Uint8Array) || body.allLogs || !body.isProvable || !isUsual) return null;
  const scan = new Scan(reply, known);
  const { json } = scan;
  const receipts = unlessUnusual(() => {
    const read = hashes.map((_, index) => {
      insist(index === 0 ? json.list() : json.nextItem());
      return scan.receipt(index);
    });
    insist(!json.nextItem() && json.at === reply.length && new Set(hashes).size === hashes.length);
    return read;
  });
  if (!receipts) return null;
  const root = listRoot(receipts.length, (rlp, index) => writePlaced(rlp, json, receipts[index] as ReceiptPlace));
  if (root !== lower(header.raw.receiptsRoot)) return null;

  const text = (start: number, end: number): string => json.bytes.toString('latin1', start - 2, end);
  const logs: QuickLog[] = [];
  for (const [transactionIndex, receipt] of receipts.entries()) {
    for (const { address, topics, data, dataEnd } of receipt.logs) {
      logs.push({
        transactionHash: hashes[transactionIndex] as string,
        transactionIndex,
        logIndex: logs.length,
        address: text(address, address + 40),
        topics: topics.map((topic) => text(topic, topic + 64)),
        data: () => text(data, dataEnd),
      });
    }
  }
  const checks: Check[] = ['receipts root', 'receipt list'];
  if (logs[0]?.transactionIndex !== logs.at(-1)?.transactionIndex) checks.push('log indexes');
  const findings = checks.map((check) => ({ check, block: header.number, passed: true }));
  if (body.checksBloom) findings.push(...examineBloom(header, logs));
  return { findings, logs, bareReceipts: () => asProven(scan.bareReceipts(), receipts, hashes) };
}
