// Ethereum's hashes, worked out plainly with viem. It shares no code with the program, so each checks the other.
import { concatHex, keccak256, toRlp } from 'viem/utils';

/** A whole number as RLP wants it: without leading zeros. */
export const quantity = (value) => {
  const digits = BigInt(value).toString(16).replace(/^0/, '');
  return `0x${digits.length % 2 ? '0' : ''}${digits}`;
};

const bitsOfValue = new Map();

function bitsOf(value) {
  if (!bitsOfValue.has(value)) {
    const hash = keccak256(value);
    const bits = [2, 6, 10].map((at) => 1n << (BigInt(`0x${hash.slice(at, at + 4)}`) % 2048n));
    bitsOfValue.set(value, bits[0] | bits[1] | bits[2]);
  }
  return bitsOfValue.get(value);
}

export function bloomOf(logs) {
  const values = logs.flatMap(({ address, topics }) => [address, ...topics]);
  const bloom = values.reduce((bits, value) => bits | bitsOf(value), 0n);
  return `0x${bloom.toString(16).padStart(512, '0')}`;
}

const packPath = (digits, isLeaf) =>
  `0x${(isLeaf ? 2 : 0) + (digits.length % 2)}${digits.length % 2 ? '' : 0}${digits}`;

function trieNode(entries, depth) {
  const [[firstKey, firstValue]] = entries;
  if (entries.length === 1) return [packPath(firstKey.slice(depth), true), firstValue];
  let end = depth;
  while (entries.every(([key]) => key[end] === firstKey[end])) end++;
  if (end > depth) return [packPath(firstKey.slice(depth, end), false), reference(trieNode(entries, end))];
  const children = [...'0123456789abcdef'].map((digit) => entries.filter(([key]) => key[depth] === digit));
  return [...children.map((below) => (below.length > 0 ? reference(trieNode(below, depth + 1)) : '0x')), '0x'];
}

function reference(node) {
  const encoded = toRlp(node);
  return encoded.length < 66 ? node : keccak256(encoded);
}

const EMPTY_ROOT = keccak256('0x80');

/** The root of the trie that holds a list of encoded transactions or receipts. */
export function listRoot(values) {
  const entries = values.map((value, index) => [toRlp(quantity(index)).slice(2), value]);
  return entries.length > 0 ? keccak256(toRlp(trieNode(entries, 0))) : EMPTY_ROOT;
}

const typed = (type, fields) => concatHex([quantity(type), toRlp(fields)]);

export const encodeReceipt = ({ type, status, cumulativeGasUsed, logsBloom, logs }) =>
  typed(type, [
    quantity(status),
    quantity(cumulativeGasUsed),
    logsBloom,
    logs.map(({ address, topics, data }) => [address, topics, data]),
  ]);

/** Of type 2, with an empty access list. */
export const encodeTransaction = (sent) =>
  typed(sent.type, [
    ...[sent.chainId, sent.nonce, sent.maxPriorityFeePerGas, sent.maxFeePerGas, sent.gas].map(quantity),
    sent.to,
    quantity(sent.value),
    sent.input,
    [],
    ...[sent.yParity, sent.r, sent.s].map(quantity),
  ]);

export const transactionHash = (sent) => keccak256(encodeTransaction(sent));

/** Of a header with London's fields, and then `more`. */
export const headerHash = (header, more = []) =>
  keccak256(
    toRlp([
      ...['parentHash', 'sha3Uncles', 'miner', 'stateRoot', 'transactionsRoot', 'receiptsRoot', 'logsBloom'].map(
        (name) => header[name],
      ),
      ...['difficulty', 'number', 'gasLimit', 'gasUsed', 'timestamp'].map((name) => quantity(header[name])),
      header.extraData,
      header.mixHash,
      header.nonce,
      quantity(header.baseFeePerGas),
      ...more,
    ]),
  );

/** The fields of a header that say nothing of its contents. */
export const PLAIN_HEADER = {
  sha3Uncles: keccak256('0xc0'),
  miner: `0x${'0'.repeat(40)}`,
  stateRoot: EMPTY_ROOT,
  difficulty: '0x0',
  gasLimit: '0x1c9c380',
  mixHash: `0x${'0'.repeat(64)}`,
  nonce: '0x0000000000000000',
  baseFeePerGas: '0x7',
};
