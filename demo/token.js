export const TRANSFER_TOPIC = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';

/** The least that looks like an ERC-20 token: `transfer(to, amount)` emits `Transfer`, and keeps no balances. */
const RUNTIME = [
  '6024355f52', // memory[0] = amount, the event's data
  '600435', // topic 2: to
  '33', // topic 1: the caller
  `7f${TRANSFER_TOPIC.slice(2)}`, // topic 0
  '60205fa3', // LOG3, with 32 bytes from memory[0]
].join('');

const SIZE = (RUNTIME.length / 2).toString(16);
const CONSTRUCTOR = [
  `60${SIZE}80`, // the runtime's size, twice
  '60095f39', // CODECOPY it to memory[0], from after these 9 bytes
  '5ff3', // RETURN it
].join('');

const word = (value) => BigInt(value).toString(16).padStart(64, '0');

/** Deploys the token in a new block. */
export async function deployToken({ call }) {
  const holders = await call('eth_accounts');
  const hash = await call('eth_sendTransaction', { from: holders[0], data: `0x${CONSTRUCTOR}${RUNTIME}` });
  await call('evm_mine');
  const { contractAddress: address } = await call('eth_getTransactionReceipt', hash);
  const toTransaction = ({ from, to, amount }) => ({
    from,
    to: address,
    gas: '0x10000',
    data: `0xa9059cbb${word(to)}${word(amount)}`,
  });

  return {
    address,
    /** The accounts that can send. */
    holders,
    /** Mines one block with these transfers. */
    async mine(transfers) {
      for (const transfer of transfers) await call('eth_sendTransaction', toTransaction(transfer));
      await call('evm_mine');
    },
    /** Replaces the last blocks by as many others, each given as its transfers. */
    async reorg(blocks) {
      const placed = blocks.flatMap((transfers, offset) => transfers.map((item) => [toTransaction(item), offset]));
      await call('anvil_reorg', blocks.length, placed);
    },
  };
}
