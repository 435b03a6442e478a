import { ModelChain } from './model-chain.ts';

/** A chain of empty blocks, two seconds apart, which are made when they are asked for. */
export function longChain(length) {
  const hash = (number) => `0x${(number + 1).toString(16).padStart(64, '0')}`;
  const blockAt = (number) => ({
    number,
    hash: hash(number),
    parentHash: hash(number - 1),
    timestamp: 1_700_000_000 + 2 * number,
    transactions: [],
  });
  const blocks = new Proxy(new Array(length), {
    get: (array, key) => (/^\d+$/.test(String(key)) && key < length ? blockAt(Number(key)) : array[key]),
  });
  return Object.assign(new ModelChain(8453, 1), { blocks });
}
