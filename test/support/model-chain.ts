import {
  bloomOf,
  encodeReceipt,
  encodeTransaction,
  headerHash,
  listRoot,
  PLAIN_HEADER,
  transactionHash,
} from './consensus.ts';
import { seeded } from './random.ts';

export const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
export const TOKENS = ['a1', 'b2', 'c3'].map((byte) => `0x${byte.repeat(20)}`);
export const HOLDERS = Array.from({ length: 40 }, (_, index) => `0x${(index + 1).toString(16).padStart(40, '0')}`);

const hex = (number) => `0x${number.toString(16)}`;
const word = (digits) => `0x${digits.replace('0x', '').padStart(64, '0')}`;
const GAS_A_TRANSACTION = 50_000;

/** The part of a receipt that the receipts root covers. */
const outcomeOf = ({ fields, logs }, index) => ({
  type: fields.type,
  status: '0x1',
  cumulativeGasUsed: hex(GAS_A_TRANSACTION * (index + 1)),
  logsBloom: bloomOf(logs),
  logs,
});

export class RpcError extends Error {
  constructor(code, message, data = undefined) {
    super(message);
    Object.assign(this, { code, data });
  }
}

/** A chain that a test can fork at will, with the JSON-RPC methods that serve it. Its hashes, blooms and roots are real. */
export class ModelChain {
  blocks = [];
  calls = [];
  finality = 20;
  logTimestamps = true;
  /** Numbers the logs of each transaction from 0, as a few chains do. */
  restartsLogIndex = false;
  /** The share of the heights mined from now on that get no block. Such an entry repeats the hash before it. */
  nullRounds = 0;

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
      const isNull = this.nullRounds > 0 && parent && mined < count - 1 && this.random.chance(this.nullRounds);
      const block = {
        number: this.blocks.length,
        extraData: `0x${this.random.hex(32)}`,
        parentHash: parent?.hash ?? word(''),
        timestamp: (parent?.timestamp ?? 1_700_000_000) + this.random.int(0, 3),
        transactions: Array.from({ length: isNull ? 0 : length }, () => this.#transaction()),
      };
      this.blocks.push(isNull ? { ...block, isNull, hash: parent.hash } : this.seal(block));
    }
    return this;
  }

  /** Gives a block the header and hash that its contents call for. A test of another chain's rules wraps these two. */
  seal(block) {
    const header = this.headerOf(block);
    return { ...block, header, hash: headerHash(header) };
  }

  headerOf({ number, parentHash, timestamp, extraData, transactions }) {
    return {
      ...PLAIN_HEADER,
      number: hex(number),
      parentHash,
      timestamp: hex(timestamp),
      extraData,
      gasUsed: hex(GAS_A_TRANSACTION * transactions.length),
      logsBloom: bloomOf(transactions.flatMap(({ logs }) => logs)),
      transactionsRoot: listRoot(transactions.map(({ fields }) => encodeTransaction(fields))),
      receiptsRoot: listRoot(transactions.map(outcomeOf).map(encodeReceipt)),
    };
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
      const { number, hash, parentHash, timestamp, header } = block;
      const transactions = block.transactions.map((sent, index) =>
        full ? { ...sent.fields, hash: sent.hash, transactionIndex: hex(index) } : sent.hash,
      );
      return { ...header, number: hex(number), hash, parentHash, timestamp: hex(timestamp), transactions };
    },
    eth_getBlockReceipts: (tag) => (this.#at(tag) ? this.#receipts(this.#at(tag)) : null),
    eth_getTransactionReceipt: (hash) => {
      const block = this.blocks.find(({ transactions }) => transactions.some((one) => one.hash === hash));
      return block ? this.#receipts(block).find(({ transactionHash }) => transactionHash === hash) : null;
    },
    eth_getLogs: ({ fromBlock, toBlock, blockHash, address, topics = [] }) =>
      this.logs(
        blockHash
          ? this.blocks.filter(({ hash }) => hash === blockHash)
          : this.blocks.slice(Number(fromBlock), Number(toBlock) + 1),
      )
        .filter((log) => !address?.length || address.includes(log.address))
        .filter((log) => topics.every((allowed, index) => !allowed?.length || allowed.includes(log.topics[index])))
        .map((log) => this.#render(log)),
  };

  #at(tag) {
    const named = { latest: this.head, finalized: Math.max(0, this.head - this.finality) };
    const block = this.blocks[named[tag] ?? Number(tag)];
    if (!block?.isNull) return block;
    return tag in named ? this.blocks.find(({ hash }) => hash === block.hash) : undefined;
  }

  #receipts(block) {
    const logs = this.logs([block]);
    return block.transactions.map((transaction, index) => ({
      ...outcomeOf(transaction, index),
      transactionHash: transaction.hash,
      transactionIndex: hex(index),
      blockHash: block.hash,
      blockNumber: hex(block.number),
      gasUsed: hex(GAS_A_TRANSACTION),
      logs: logs.filter((log) => log.transactionHash === transaction.hash).map((log) => this.#render(log)),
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
    const [r, value] = [hex(BigInt(`0x${random.hex(32)}`)), BigInt(`0x${random.hex(12)}`)];
    const fields = {
      type: '0x2',
      chainId: hex(this.id),
      nonce: '0x0',
      maxPriorityFeePerGas: '0x1',
      maxFeePerGas: '0x9',
      gas: hex(GAS_A_TRANSACTION),
      from: HOLDERS[0],
      to: TOKENS[0],
      value: hex(value),
      input: '0x',
      accessList: [],
      yParity: '0x0',
      r,
      s: '0x1',
    };
    return { hash: transactionHash(fields), value, fields, logs: Array.from({ length: random.int(0, 3) }, log) };
  }
}
