// The contents of made-up blocks. `{hash}`, `{number}`, `{time}` and `{salt}` are filled in for each block.
import { createHash } from 'node:crypto';
import { transactionsRootOf } from './seal.mjs';

export const TOPICS = {
  transfer: '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef',
  transferSingle: '0xc3d58168c5ae7397731d063d5bbf3d657854427343f4c083240f7aacaa2d0f62',
};

export const digest = (text) => createHash('sha256').update(String(text)).digest('hex');
export const hex = (number) => `0x${number.toString(16)}`;
export const word = (digits) => `0x${digits.padStart(64, '0')}`;
export const tokenOf = (index) => `0x${digest(`token ${index}`).slice(0, 40)}`;

/** JSON, split at its blanks. */
export const templateOf = (value) => JSON.stringify(value).split(/\{(hash|number|time|salt)\}/);

export function pattern(index, { transactions: count = 150, inputWords = 12, tokens = 200, hasNfts = false } = {}) {
  let [draws, logIndex] = [0, 0];
  const draw = (digits) => digest(`${index}/${draws++}`).slice(0, digits);
  const below = (limit) => Number.parseInt(draw(6), 16) % limit;
  const holder = () => `0x${'0'.repeat(24)}${below(4) === 0 ? `{salt}${draw(32)}` : digest(below(5000)).slice(0, 40)}`;
  const EVENTS = {
    erc20: () => ({
      topics: [TOPICS.transfer, holder(), holder()],
      data: word(draw(below(500) === 0 ? 64 : 4 + below(20))),
    }),
    other: () => ({
      topics: [`0x${digest(below(30))}`, word(draw(40))],
      data: word(draw(20)) + word(draw(24)).slice(2).repeat(below(4)),
    }),
    erc721: () => ({ topics: [TOPICS.transfer, holder(), holder(), word(draw(6))], data: '0x' }),
    erc1155: () => ({
      topics: [TOPICS.transferSingle, holder(), holder(), holder()],
      data: word(draw(6)) + word(draw(2)).slice(2),
    }),
  };
  const kinds = hasNfts ? ['erc721', 'erc1155'] : ['erc20', 'other'];

  const receipts = Array.from({ length: count }, (_, position) => {
    const place = {
      blockHash: '{hash}',
      blockNumber: '{number}',
      transactionHash: `0x{salt}${draw(56)}`,
      transactionIndex: hex(position),
    };
    const logs = Array.from({ length: below(5) }, () => {
      const event = EVENTS[kinds[below(2)]];
      const own = { blockTimestamp: '{time}', logIndex: hex(logIndex++), removed: false };
      return { address: tokenOf(below(tokens)), ...event(), ...place, ...own };
    });
    const gas = { gasUsed: '0x5208', cumulativeGasUsed: hex(21_000 * (position + 1)) };
    return { ...place, status: '0x1', ...gas, logsBloom: `0x${'0'.repeat(512)}`, logs };
  });
  const transactions = receipts.map(({ transactionHash, transactionIndex }) => ({
    ...{ hash: transactionHash, transactionIndex, from: `0x${draw(40)}`, to: `0x${draw(40)}`, value: `0x1${draw(14)}` },
    ...{ gas: '0x30d40', gasPrice: `0x1${draw(8)}`, nonce: hex(below(1000)), type: '0x0' },
    ...{ v: '0x1b', r: '0x1', s: '0x1' },
    input: `0x${draw(8)}${word(draw(40)).slice(2).repeat(below(inputWords))}`,
  }));
  const call = (from, to, value, input) => ({ type: 'CALL', from, to, value, input, gas: '0x9c40', gasUsed: '0x5208' });
  const traces = transactions.map(({ hash, from, to, value, input }) => {
    const calls = Array.from({ length: below(9) }, () => call(to, tokenOf(below(tokens)), '0x0', word(draw(48))));
    return { txHash: hash, result: { ...call(from, to, value, input), calls } };
  });

  const logs = receipts.flatMap((receipt) => receipt.logs);
  const transfers = logs.filter(({ topics }) => topics[0] === TOPICS.transfer);
  const lists = { receipts, transfers, transactions, traces, hashes: transactions.map(({ hash }) => hash) };
  return {
    logs,
    transactionsRoot: transactionsRootOf(transactions),
    templates: new Map(Object.entries(lists).map(([name, list]) => [name, templateOf(list)])),
  };
}
