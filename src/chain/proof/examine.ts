import { type Header, lower, type Raw } from '../headers.ts';
import { assemble, type Body, type Execution, type Receipt, transactionHashes } from './assemble.ts';
import { bloomOf, isTelling } from './bloom.ts';
import { syntheticIn } from './chain-rules.ts';
import {
  hasStateRoot,
  isEthereumType,
  isKnownReceipt,
  isKnownTransaction,
  typeOf,
  unknownInHeader,
  writeHeader,
  writeReceipt,
  writeTransaction,
} from './encodings.ts';
import type { Finding } from './finding.ts';
import { hexOf, keccak } from './keccak.ts';
import { hashOf } from './rlp.ts';
import { listRoot } from './trie.ts';

type Outcome = Omit<Finding, 'block'>;

/** What the roots cover, in the block's order. There are no transactions where the block gives only their hashes. */
interface Contents {
  header: Header;
  receipts: Receipt[];
  transactions: Raw[];
}

const NOVELTIES_MAX = 16;
const ZERO = /^0x0*$/;

const same = (a: unknown, b: unknown): boolean => a === b || lower(a) === lower(b);

export function examineHeader({ number, hash, raw }: Header): Finding {
  const novelties = unknownInHeader(raw)
    .slice(0, NOVELTIES_MAX)
    .map((name) => `field ${name.replace(/\W/g, '').slice(0, 40)}`);
  return { check: 'header hash', block: number, passed: hashOf((rlp) => writeHeader(rlp, raw)) === hash, novelties };
}

export const examineBloom = ({ number, raw }: Header, logs: Parameters<typeof bloomOf>[0]): Finding[] =>
  isTelling(raw.logsBloom) ? [{ check: 'bloom', block: number, passed: same(raw.logsBloom, bloomOf(logs)) }] : [];

/** A type counts only if the transaction and its receipt do not differ on it. */
function unknownTypes({ receipts, transactions }: Contents, isKnown: (type: number) => boolean): string[] {
  const types = receipts.flatMap((receipt, index) => {
    const type = Number(receipt.type ?? transactions[index]?.type ?? 0);
    return isKnown(type) || type !== Number(transactions[index]?.type ?? type) ? [] : type;
  });
  return [...new Set(types)].slice(0, NOVELTIES_MAX).map((type) => `type 0x${type.toString(16)}`);
}

/** A bloom that is not that of the logs beside it shows that one of them has been lost or changed on the way. */
function signIn({ header, receipts }: Contents): Finding['sign'] {
  const isDamaged = ({ logsBloom, logs }: Receipt): boolean => isTelling(logsBloom) && !same(logsBloom, bloomOf(logs));
  if (examineHeader(header).passed && receipts.some(isDamaged)) return 'damage';
  const hasStatusAlone = (receipt: Receipt): boolean => receipt.status != null && !hasStateRoot(receipt);
  const isOld = header.raw.baseFeePerGas == null;
  return isOld && receipts.length > 0 && receipts.every(hasStatusAlone) ? 'no state roots' : undefined;
}

function receiptsRoot(contents: Contents): Outcome {
  const { header, receipts } = contents;
  const gives = (withStateRoots: boolean): boolean =>
    listRoot(receipts.length, (rlp, index) => writeReceipt(rlp, receipts[index] as Receipt, withStateRoots)) ===
    lower(header.raw.receiptsRoot);
  // Some nodes give both a state root and a status, of which one is made up.
  const passed =
    (receipts.some(hasStateRoot) && gives(true)) ||
    gives(false) ||
    (receipts.length === 0 && ZERO.test(String(header.raw.receiptsRoot)));
  const novelties = unknownTypes(contents, isKnownReceipt);
  return { check: 'receipts root', passed, novelties, sign: passed ? undefined : signIn(contents) };
}

function logIndexes({ receipts }: Contents): Outcome[] {
  let count = 0;
  const passed = receipts.every(({ logs, transactionHash }, index) =>
    logs.every(
      (log) =>
        Number(log.logIndex ?? Number.NaN) === count++ &&
        Number(log.transactionIndex ?? Number.NaN) === index &&
        same(log.transactionHash, transactionHash),
    ),
  );
  // With the logs of one transaction alone, every way of numbering looks alike.
  return passed && !receipts.some(({ logs }) => logs.length > 0 && logs.length < count)
    ? []
    : [{ check: 'log indexes', passed }];
}

function transactionsRoot({ header, transactions }: Contents, chainId: number, novelties: string[]): Outcome[] {
  const matches = { known: new Set<boolean>(), all: new Set<boolean>() };
  const root = listRoot(transactions.length, (rlp, index) => {
    const [transaction, mark] = [transactions[index] as Raw, rlp.size];
    writeTransaction(rlp, transaction, chainId);
    // A development node that sends in another's name leaves the signature out, and makes the hash up.
    const isUnsigned = isEthereumType(typeOf(transaction)) && ZERO.test(String(transaction.s));
    if (isUnsigned) return;
    const matched = same(transaction.hash, hexOf(keccak(rlp.since(mark))));
    matches.all.add(matched);
    if (isKnownTransaction(typeOf(transaction), chainId)) matches.known.add(matched);
  });
  const passed = root === lower(header.raw.transactionsRoot);
  // Where the root fails with no excuse, the hashes add nothing.
  const hashes = [...(passed ? matches.all : novelties.length > 0 ? matches.known : [])];
  return [
    { check: 'transactions root', passed, novelties },
    ...hashes.map((matched): Outcome => ({ check: 'transaction hashes', passed: matched })),
  ];
}

function transactionFields({ receipts, transactions }: Contents, novelties: string[]): Outcome {
  const passed = transactions.every((transaction, index) => {
    const receipt = receipts[index] as Receipt;
    const gasUsed = Number(receipt.cumulativeGasUsed) - Number(receipts[index - 1]?.cumulativeGasUsed ?? 0);
    return (
      Number(transaction.transactionIndex ?? receipt.transactionIndex) === index &&
      Number(receipt.gasUsed) === gasUsed &&
      same(transaction.from, receipt.from ?? transaction.from)
    );
  });
  return { check: 'transaction fields', passed, novelties };
}

/**
 * Works out all that can be of a block's receipts and transactions, or only of the latter if `logsAreProven`.
 * Text says why they do not even fit together.
 */
export function examineBody(body: Body, logsAreProven = false): (Execution & { findings: Finding[] }) | string {
  const execution = assemble(body);
  if (typeof execution === 'string') return execution;
  const { header } = body;
  const [hashes, synthetic] = [transactionHashes(header), syntheticIn(body.chainId, header)];
  const contents: Contents = {
    header,
    receipts: hashes.flatMap((hash) => (hash === synthetic ? [] : (execution.receipts.get(hash) as Receipt))),
    transactions: header.raw.transactions.filter(
      (item, index): item is Raw => typeof item === 'object' && hashes[index] !== synthetic,
    ),
  };
  const root = logsAreProven ? undefined : receiptsRoot(contents);
  const outcomes = root ? [root] : [];
  const isFull = contents.transactions.length > 0;
  const novelties = isFull ? unknownTypes(contents, (type) => isKnownTransaction(type, body.chainId)) : [];
  if (isFull) outcomes.push(...transactionsRoot(contents, body.chainId, novelties));
  // Without the root there is no telling which receipts and logs the others should be counted from.
  if (isFull && root?.passed !== false) outcomes.push(transactionFields(contents, novelties));
  if (root?.passed) {
    const listed = contents.receipts.length + Number(execution.receipts.has(synthetic));
    outcomes.push({ check: 'receipt list', passed: execution.receipts.size === listed }, ...logIndexes(contents));
    if (body.checksBloom) outcomes.push(...examineBloom(header, execution.logs));
  }
  const telling = outcomes.filter(({ passed }) => !passed || contents.receipts.length > 0);
  return { ...execution, findings: telling.map((outcome) => ({ ...outcome, block: header.number })) };
}
