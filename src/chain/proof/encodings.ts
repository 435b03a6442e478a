import type { Raw } from '../headers.ts';
import type { Log, Receipt } from './assemble.ts';
import { bloomOf } from './bloom.ts';
import { PROVABLE_IDS } from './chain-rules.ts';
import type { Rlp } from './rlp.ts';

/** A field's name in a node's JSON, and how it is written. */
type Field = readonly [name: string, write: (rlp: Rlp, value: unknown) => void];

function writeFields(rlp: Rlp, fields: readonly Field[], item: Raw): void {
  const mark = rlp.size;
  for (let index = fields.length - 1; index >= 0; index--) {
    const [name, write] = fields[index] as Field;
    write(rlp, item[name]);
  }
  rlp.list(mark);
}

const quantities = (...names: string[]): Field[] => names.map((name) => [name, (rlp, value) => rlp.quantity(value)]);
const bytes = (...names: string[]): Field[] => names.map((name) => [name, (rlp, value) => rlp.bytes(value)]);
const hashes = (name: string): Field => [name, (rlp, list) => rlp.each(list ?? [], (hash) => rlp.bytes(hash))];
const records = (name: string, fields: readonly Field[]): Field => [
  name,
  (rlp, list) => rlp.each<Raw>(list ?? [], (item) => writeFields(rlp, fields, item)),
];

const FIRST_HEADER = [
  ...bytes('parentHash', 'sha3Uncles', 'miner', 'stateRoot', 'transactionsRoot', 'receiptsRoot', 'logsBloom'),
  ...quantities('difficulty', 'number', 'gasLimit', 'gasUsed', 'timestamp'),
  ...bytes('extraData', 'mixHash', 'nonce'),
];
/** In the order in which forks added them. */
const ADDED_TO_HEADER = [
  ...quantities('baseFeePerGas'),
  ...bytes('withdrawalsRoot'),
  ...quantities('blobGasUsed', 'excessBlobGas'),
  ...bytes('parentBeaconBlockRoot', 'requestsHash'),
];
/** Amsterdam's. They count as not known until they have passed, since no recorded block bears them out. */
const EXPECTED_IN_HEADER = [...bytes('blockAccessListHash'), ...quantities('slotNumber')];
const KNOWN_IN_HEADER = new Set([
  ...[...FIRST_HEADER, ...ADDED_TO_HEADER].map(([name]) => name),
  ...['hash', 'size', 'totalDifficulty', 'transactions', 'uncles', 'withdrawals', 'author', 'sealFields'],
  ...['l1BlockNumber', 'sendCount', 'sendRoot'],
]);

export function writeHeader(rlp: Rlp, header: Raw): void {
  const added = [...ADDED_TO_HEADER, ...EXPECTED_IN_HEADER].filter(([name]) => header[name] != null);
  writeFields(rlp, [...FIRST_HEADER, ...added], header);
}

export const unknownInHeader = (header: Raw): string[] =>
  Object.keys(header).filter((name) => !KNOWN_IN_HEADER.has(name) && header[name] != null);

const [OP_DEPOSIT, ARBITRUM_INTERNAL] = [0x7e, 0x6a];
const ARBITRUM_TYPES = [0x64, 0x65, 0x66, 0x68, 0x69, ARBITRUM_INTERNAL];

const TO: Field = ['to', (rlp, value) => rlp.bytes(value ?? '0x')];
const CALL = [...quantities('gas'), TO, ...quantities('value'), ...bytes('input')];
const ACCESS_LIST = records('accessList', [...bytes('address'), hashes('storageKeys')]);
const DYNAMIC_FEE = [...quantities('chainId', 'nonce', 'maxPriorityFeePerGas', 'maxFeePerGas'), ...CALL, ACCESS_LIST];
const SIGNATURE = quantities('yParity', 'r', 's');
const AUTHORIZATION = [...quantities('chainId'), ...bytes('address'), ...quantities('nonce'), ...SIGNATURE];

const TRANSACTIONS = new Map<number, readonly Field[]>([
  [0, [...quantities('nonce', 'gasPrice'), ...CALL, ...quantities('v', 'r', 's')]],
  [1, [...quantities('chainId', 'nonce', 'gasPrice'), ...CALL, ACCESS_LIST, ...SIGNATURE]],
  [2, [...DYNAMIC_FEE, ...SIGNATURE]],
  [3, [...DYNAMIC_FEE, ...quantities('maxFeePerBlobGas'), hashes('blobVersionedHashes'), ...SIGNATURE]],
  [4, [...DYNAMIC_FEE, records('authorizationList', AUTHORIZATION), ...SIGNATURE]],
  [ARBITRUM_INTERNAL, [...quantities('chainId'), ...bytes('input')]],
  [
    OP_DEPOSIT,
    [
      ...bytes('sourceHash', 'from'),
      TO,
      ['mint', (rlp, value) => rlp.quantity(value ?? 0)],
      ...quantities('value', 'gas'),
      ['isSystemTx', (rlp, value) => rlp.quantity(value ? 1 : 0)],
      ...bytes('input'),
    ],
  ],
]);

export const typeOf = (item: Raw): number => Number(item.type ?? 0);

export const isEthereumType = (type: number): boolean => type <= 4;
export const isRollupType = (type: number): boolean => type === OP_DEPOSIT || type === ARBITRUM_INTERNAL;
/** Another chain may give a rollup's number to a type of its own, as Scroll does. */
export const isKnownTransaction = (type: number, chainId: number): boolean =>
  isEthereumType(type) || (isRollupType(type) && PROVABLE_IDS.includes(chainId));

export const isKnownReceipt = (type: number): boolean => TRANSACTIONS.has(type) || ARBITRUM_TYPES.includes(type);

/** For typed transactions, nodes write the parity as `v`, which some give in the form of EIP-155 or as 27 and 28. */
const parityOf = (v: unknown): number => (Number(v) > 1 ? (Number(v) + 1) % 2 : Number(v));

export function writeTransaction(rlp: Rlp, transaction: Raw, chainId: number): void {
  const type = typeOf(transaction);
  transaction.chainId ??= chainId;
  transaction.yParity ??= parityOf(transaction.v);
  writeFields(rlp, TRANSACTIONS.get(type) ?? [], transaction);
  if (type !== 0) rlp.quantity(type);
}

export const hasStateRoot = ({ root }: Receipt): boolean => typeof root === 'string' && root.length === 66;

/**
 * A receipt of an unknown type is written as Ethereum's are, which is right for most.
 * Before Byzantium, the state root stood in the place of the status.
 */
export function writeReceiptAround(
  rlp: Rlp,
  receipt: Raw,
  withStateRoot: boolean,
  writeLogsAndBloom: () => void,
): void {
  const [mark, type] = [rlp.size, typeOf(receipt)];
  if (type === OP_DEPOSIT && receipt.depositReceiptVersion != null) {
    rlp.quantity(receipt.depositReceiptVersion);
    rlp.quantity(receipt.depositNonce);
  }
  writeLogsAndBloom();
  rlp.quantity(receipt.cumulativeGasUsed);
  if (withStateRoot) rlp.bytes(receipt.root);
  else rlp.quantity(receipt.status);
  rlp.list(mark);
  if (type !== 0) rlp.quantity(type);
}

export function writeReceipt(rlp: Rlp, receipt: Receipt, withStateRoot: boolean): void {
  writeReceiptAround(rlp, receipt, withStateRoot, () => {
    rlp.each<Log>(receipt.logs, ({ address, topics, data }) => {
      const end = rlp.size;
      rlp.bytes(data);
      rlp.each(topics, (topic) => rlp.bytes(topic));
      rlp.bytes(address);
      rlp.list(end);
    });
    rlp.bytes(receipt.logsBloom ?? bloomOf(receipt.logs));
  });
}
