import { onTestFinished } from 'vitest';
import { findAnvil, startAnvil } from '../../demo/anvil.js';
import { deployToken } from '../../demo/token.js';
import { seeded } from './random.ts';

/** For `needs`. */
export const withAnvil = { anvil: findAnvil() };

const addressIn = (topic) => `0x${topic.slice(-40)}`;

/** An anvil chain with one token and seeded traffic, for the length of one test. Its head starts at block 1. */
export async function tokenChain({ chainId = 8453, seed = 1, recipients = 20 } = {}) {
  const anvil = await startAnvil({ chainId });
  onTestFinished(anvil.stop);
  const token = await deployToken(anvil);
  const random = seeded(seed);
  const addresses = Array.from({ length: recipients }, () => `0x${random.hex(20)}`);
  const transfer = () => ({
    from: random.pick(token.holders),
    to: random.pick(addresses),
    amount: BigInt(`0x${random.hex(random.int(1, 32))}`),
  });
  /** Some are empty, but never the last, so that a table that equals the chain has reached its head. */
  const blocks = (count) =>
    Array.from({ length: count }, (_, index) =>
      Array.from({ length: random.int(index === count - 1 ? 1 : 0, 2) }, transfer),
    );
  const head = () => anvil.call('eth_getBlockByNumber', 'latest', false);
  const rawLogs = () => anvil.call('eth_getLogs', { fromBlock: '0x0', toBlock: 'latest' });

  async function mine(count) {
    for (const transfers of blocks(count)) await token.mine(transfers);
  }

  return {
    url: anvil.url,
    call: anvil.call,
    token,
    addresses,
    mine,
    height: async () => Number((await head()).number),
    /** Replaces the last `depth` blocks by `length` others. */
    async reorg(depth, length = depth) {
      if (length === depth) return token.reorg(blocks(depth));
      await anvil.call('anvil_rollback', depth);
      await mine(length);
    },
    /** Mines fork A, replaces it by fork B, and goes back to the very blocks of A. Awaits `atEach` on each. */
    async thereAndBack(length, atEach) {
      const [a, b] = [blocks(length), blocks(length + 1)];
      const time = Number((await head()).timestamp);
      const tips = [];
      for (const fork of [a, b, a]) {
        const snapshot = await anvil.call('evm_snapshot');
        for (const [index, transfers] of fork.entries()) {
          await anvil.call('evm_setNextBlockTimestamp', time + index + 1);
          await token.mine(transfers);
        }
        tips.push((await head()).hash);
        await atEach();
        if (tips.length < 3) await anvil.call('evm_revert', snapshot);
      }
      if (tips[0] !== tips[2]) throw new Error('anvil did not make the same blocks again.');
    },
    /** The rows of `raw_logs`, in chain order, from the node's own `eth_getLogs`. */
    logs: async () =>
      (await rawLogs()).map((log) => ({
        id: `log_${log.blockHash}_${Number(log.logIndex)}`,
        block_number: Number(log.blockNumber),
        block_hash: log.blockHash,
        transaction_hash: log.transactionHash,
        transaction_index: Number(log.transactionIndex),
        log_index: Number(log.logIndex),
        address: log.address,
        data: log.data,
        topics: log.topics.join(','),
        block_timestamp: Number(log.blockTimestamp),
      })),
    /** The same for `erc20_transfers`. */
    async transfers() {
      return (await this.logs()).map(({ data, topics, ...rest }) => {
        const [, sender, recipient] = topics.split(',').map(addressIn);
        return { ...rest, sender, recipient, amount: String(BigInt(data)) };
      });
    },
  };
}
