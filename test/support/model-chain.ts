import { seeded } from './random.ts';

export const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
export const TOKENS = ['a1', 'b2', 'c3'].map((byte) => `0x${byte.repeat(20)}`);
export const HOLDERS = Array.from({ length: 40 }, (_, index) => `0x${(index + 1).toString(16).padStart(40, '0')}`);

const hex = (number) => `0x${number.toString(16)}`;
const word = (digits) => `0x${digits.replace('0x', '').padStart(64, '0')}`;

export class RpcError extends Error {
  constructor(code, message, data = undefined) {
    super(message);
    Object.assign(this, { code, data });
  }
}

/** A chain that a test can fork at will, with the JSON-RPC methods that serve it. */
export class ModelChain {
  blocks = [];
  calls = [];
  finality = 20;
  logTimestamps = true;
  /** Numbers the logs of each transaction from 0, as a few chains do. */
  restartsLogIndex = false;

  constructor(id, seed) {
    this.id = id;
    this.random = seeded(`chain ${id} ${seed}`);
    this.orphanedTransactions = [];
  }

  get head() {
    return this.blocks.length - 1;
  }

  mine(count = 1) {
    for (let mined = 0; mined < count; mined++) {
      const parent = this.blocks.at(-1);
      const length = this.random.pick([0, 0, 1, 1, 2, 4]);
      this.blocks.push({
        number: this.blocks.length,
        hash: `0x${this.random.hex(32)}`,
        parentHash: parent?.hash ?? word(''),
        timestamp: (parent?.timestamp ?? 1_700_000_000) + this.random.int(0, 3),
        transactions: Array.from({ length }, () => this.#transaction()),
      });
    }
    return this;
  }

  /** Replaces the top blocks, and answers the chain as it was. Some orphaned transactions land again. */
  reorg(depth, length = depth + 1) {
    const before = this.blocks;
    this.blocks = before.slice(0, -depth);
    this.orphanedTransactions = before.slice(-depth).flatMap((block) => block.transactions);
    this.mine(length);
    this.orphanedTransactions = [];
    return before;
  }

  /** Every log of the canonical chain, in order, with its place. */
  logs(blocks = this.blocks) {
    return blocks.flatMap((block) => {
      let inBlock = 0;
      return block.transactions.flatMap((transaction, transactionIndex) =>
        transaction.logs.map((log, inTransaction) => ({
          ...log,
          block,
          transactionHash: transaction.hash,
          transactionIndex,
          logIndex: this.restartsLogIndex ? inTransaction : inBlock++,
        })),
      );
    });
  }

  transfers() {
    return this.logs()
      .filter(({ topics }) => topics[0] === TRANSFER && topics.length === 3)
      .map((log) => ({
        ...log,
        id: `log_${log.block.hash}_${log.logIndex}`,
        recipient: `0x${log.topics[2].slice(26)}`,
        amount: BigInt(log.data).toString(),
      }));
  }

  /** Answers one JSON-RPC request, or a batch. */
  answer(request) {
    if (Array.isArray(request)) return request.map((one) => this.answer(one));
    const { id, method, params } = request;
    this.calls.push({ method, params });
    try {
      if (!this.methods[method]) throw new RpcError(-32601, `the method ${method} does not exist/is not available`);
      return { jsonrpc: '2.0', id, result: this.methods[method](...params) };
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      return { jsonrpc: '2.0', id, error: { code: error.code, message: error.message, data: error.data } };
    }
  }

  count(method) {
    return this.calls.filter((call) => call.method === method).length;
  }

  methods = {
    eth_chainId: () => hex(this.id),
    eth_getBlockByNumber: (tag, full) => {
      const block = this.#at(tag);
      if (!block) return null;
      const transactions = block.transactions.map(({ hash, value }, index) =>
        full ? { hash, value: hex(value), transactionIndex: hex(index) } : hash,
      );
      const logsBloom = `0x${(block.transactions.length > 0 ? 'f' : '0').repeat(512)}`;
      return { ...block, number: hex(block.number), timestamp: hex(block.timestamp), logsBloom, transactions };
    },
    eth_getBlockReceipts: (tag) => (this.#at(tag) ? this.#receipts(this.#at(tag)) : null),
    eth_getTransactionReceipt: (hash) => {
      const block = this.blocks.find(({ transactions }) => transactions.some((one) => one.hash === hash));
      return block ? this.#receipts(block).find(({ transactionHash }) => transactionHash === hash) : null;
    },
    eth_getLogs: ({ fromBlock, toBlock, address, topics = [] }) =>
      this.logs(this.blocks.slice(Number(fromBlock), Number(toBlock) + 1))
        .filter((log) => !address?.length || address.includes(log.address))
        .filter((log) => topics.every((allowed, index) => !allowed?.length || allowed.includes(log.topics[index])))
        .map((log) => this.#render(log)),
  };

  #at(tag) {
    const named = { latest: this.head, finalized: Math.max(0, this.head - this.finality) };
    return this.blocks[named[tag] ?? Number(tag)];
  }

  #receipts(block) {
    const logs = this.logs([block]);
    return block.transactions.map(({ hash }, index) => ({
      transactionHash: hash,
      transactionIndex: hex(index),
      blockHash: block.hash,
      status: '0x1',
      logs: logs.filter((log) => log.transactionHash === hash).map((log) => this.#render(log)),
    }));
  }

  #render({ block, transactionIndex, logIndex, ...log }) {
    return {
      ...log,
      blockNumber: hex(block.number),
      blockHash: block.hash,
      blockTimestamp: this.logTimestamps ? hex(block.timestamp) : undefined,
      transactionIndex: hex(transactionIndex),
      logIndex: hex(logIndex),
    };
  }

  #transaction() {
    const { random } = this;
    if (this.orphanedTransactions.length > 0 && random.chance(0.5)) return this.orphanedTransactions.pop();
    // Most holders are rare, so that a key's earlier row is often far back.
    const holder = () => word(HOLDERS[random.chance(0.85) ? random.int(0, 4) : random.int(0, HOLDERS.length - 1)]);
    const log = () => {
      const [address, topics] = [random.pick(TOKENS), [TRANSFER, holder(), holder()]];
      const data = word(random.pick([random.hex(8), random.hex(20), 'f'.repeat(64)]));
      return random.pick([
        { address, topics, data },
        { address, topics, data },
        { address, topics: [...topics, data], data: '0x' },
        { address, topics: [], data },
      ]);
    };
    return {
      hash: `0x${random.hex(32)}`,
      value: BigInt(`0x${random.hex(12)}`),
      logs: Array.from({ length: random.int(0, 3) }, log),
    };
  }
}
