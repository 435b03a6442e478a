// A made-up chain, by default with blocks about as full as Ethereum's, whose answers are cheap to make.
import { digest, hex, pattern, templateOf, word } from './patterns.mjs';
import { seal } from './seal.mjs';

/** So many different blocks repeat. Each repeat has its own hashes, and its own share of the holders. */
const PATTERNS = 61;
const BLOCKS_TO_COME = 100;

const allows = (wanted, value) => !wanted || [wanted].flat().includes(value);
const matches = ({ address, topics = [] }, log) =>
  allows(address, log.address) && topics.every((wanted, index) => allows(wanted, log.topics[index]));

/**
 * Raising its `length` adds blocks. Real hashes take time for each block, so a very long chain goes without. Only one
 * block in `filledEvery` has transactions. The other options are those of a `pattern`.
 */
export function createChain(length, options = {}) {
  const { isProvable = true, finality = 64, filledEvery = 1, hasLogTimes = true } = options;
  const patterns = Array.from({ length: PATTERNS }, (_, index) => pattern(index, options));
  const empty = pattern(0, { transactions: 0 });
  const patternAt = (number) => (number % filledEvery === 0 ? patterns[(number / filledEvery) % PATTERNS] : empty);
  const timeOf = (number) => hex(1_700_000_000 + 12 * number);
  const [headers, forks] = [[], []];

  function render(number, what, hash) {
    const template = patternAt(number).templates.get(what);
    if (template.length === 1) return template[0];
    const salt = digest(`block ${number}${forks.filter((from) => from <= number)}`).slice(0, 8);
    const values = { hash: hash ?? headerOf(number).hash, number: hex(number), time: timeOf(number), salt };
    return template.map((part, index) => (index % 2 ? values[part] : part)).join('');
  }

  function headerOf(number) {
    if (!isProvable) {
      const [parentHash, hash] = [number - 1, number].map((height) => word(digest(height)));
      return { number: hex(number), timestamp: timeOf(number), parentHash, hash };
    }
    for (let next = headers.length; next <= number; next++) {
      const { transactionsRoot } = patternAt(next);
      const parentHash = headers.at(-1)?.hash ?? word('');
      const fields = { number: hex(next), timestamp: timeOf(next), parentHash, transactionsRoot };
      headers.push(seal({ ...fields, extraData: word(`${forks.length}`) }, JSON.parse(render(next, 'receipts', ''))));
    }
    return headers[number];
  }

  function logsOf({ fromBlock, toBlock, ...filter }) {
    const [name, found] = [JSON.stringify(filter), []];
    for (let number = Number(fromBlock); number <= Number(toBlock); number++) {
      const { logs, templates } = patternAt(number);
      if (!templates.has(name)) {
        const own = logs.filter((log) => matches(filter, log));
        templates.set(name, templateOf(hasLogTimes ? own : own.map(({ blockTimestamp, ...log }) => log)));
      }
      const text = render(number, name);
      if (text !== '[]') found.push(text.slice(1, -1));
    }
    return `[${found}]`;
  }

  const receiptsByHash = new Map();
  const methods = {
    eth_chainId: () => '"0x7a69"',
    eth_getBlockByNumber(tag, full) {
      const number =
        { latest: chain.length - 1, finalized: Math.max(0, chain.length - 1 - finality) }[tag] ?? Number(tag);
      if (number >= chain.length) return 'null';
      return `${JSON.stringify(headerOf(number)).slice(0, -1)},"transactions":${render(number, full ? 'transactions' : 'hashes')}}`;
    },
    eth_getBlockReceipts: (tag) => render(Number(tag), 'receipts'),
    eth_getTransactionReceipt(hash) {
      // All at once, at the first call, which the caller may make ahead of time.
      for (let number = receiptsByHash.blocks ?? 0; number < chain.length; number++) {
        for (const receipt of chain.read(number, 'receipts'))
          receiptsByHash.set(receipt.transactionHash, JSON.stringify(receipt));
      }
      receiptsByHash.blocks = chain.length;
      return receiptsByHash.get(hash) ?? 'null';
    },
    eth_getLogs: logsOf,
    debug_traceBlockByNumber: (tag) => render(Number(tag), 'traces'),
  };
  const chain = {
    length,
    methods,
    headerOf,
    read: (number, what) => JSON.parse(render(number, what)),
    /** Replaces the last blocks. */
    reorg(depth) {
      forks.push(chain.length - depth);
      headers.length = chain.length - depth;
      headerOf(chain.length + BLOCKS_TO_COME);
    },
  };
  // Ahead of time, so that it is not timed.
  headerOf(length + BLOCKS_TO_COME);
  return chain;
}
