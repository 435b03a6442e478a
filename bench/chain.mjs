// A made-up chain with blocks about as full as Ethereum's, and a JSON-RPC node that serves it cheaply.
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { seal, transactionsRootOf } from './seal.mjs';

const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
/** So many different blocks repeat. Each repeat has its own hashes, and its own share of the holders. */
const PATTERNS = 61;
const TRANSACTIONS = 150;
const BLOCKS_TO_COME = 100;

const digest = (text) => createHash('sha256').update(String(text)).digest('hex');
const hex = (number) => `0x${number.toString(16)}`;
const word = (digits) => `0x${digits.padStart(64, '0')}`;

/** `{hash}`, `{number}`, `{time}` and `{salt}` are filled in for each block. */
function pattern(index) {
  let [draws, logIndex] = [0, 0];
  const draw = (digits) => digest(`${index}/${draws++}`).slice(0, digits);
  const below = (limit) => Number.parseInt(draw(6), 16) % limit;
  const holder = () => `0x${'0'.repeat(24)}${below(4) === 0 ? `{salt}${draw(32)}` : digest(below(5000)).slice(0, 40)}`;
  const receipts = Array.from({ length: TRANSACTIONS }, (_, position) => {
    const place = {
      blockHash: '{hash}',
      blockNumber: '{number}',
      transactionHash: `0x{salt}${draw(56)}`,
      transactionIndex: hex(position),
    };
    const logs = Array.from({ length: below(5) }, () => {
      const isTransfer = below(2) === 0;
      return {
        address: `0x${digest(`token ${below(200)}`).slice(0, 40)}`,
        topics: isTransfer ? [TRANSFER, holder(), holder()] : [`0x${digest(below(30))}`, word(draw(40))],
        data: isTransfer
          ? word(draw(below(500) === 0 ? 64 : 4 + below(20)))
          : word(draw(20)) + word(draw(24)).slice(2).repeat(below(4)),
        ...place,
        blockTimestamp: '{time}',
        logIndex: hex(logIndex++),
        removed: false,
      };
    });
    return {
      ...place,
      status: '0x1',
      gasUsed: '0x5208',
      cumulativeGasUsed: hex(21_000 * (position + 1)),
      logsBloom: `0x${'0'.repeat(512)}`,
      logs,
    };
  });
  const transactions = receipts.map(({ transactionHash, transactionIndex }) => ({
    hash: transactionHash,
    transactionIndex,
    from: `0x${draw(40)}`,
    to: `0x${draw(40)}`,
    value: `0x1${draw(14)}`,
    gas: '0x30d40',
    gasPrice: `0x1${draw(8)}`,
    nonce: hex(below(1000)),
    type: '0x0',
    v: '0x1b',
    r: '0x1',
    s: '0x1',
    input: `0x${draw(8)}${word(draw(40)).slice(2).repeat(below(12))}`,
  }));
  const transfers = receipts.flatMap(({ logs }) => logs).filter(({ topics }) => topics[0] === TRANSFER);
  const parts = (value) => JSON.stringify(value).split(/\{(hash|number|time|salt)\}/);
  return {
    transactionsRoot: transactionsRootOf(transactions),
    receipts: parts(receipts),
    transfers: parts(transfers),
    transactions: parts(transactions),
    hashes: parts(transactions.map(({ hash }) => hash)),
  };
}

/** Raising its `length` adds blocks. Real hashes take time for each block, so a very long chain goes without. */
export function createChain(length, { isProvable = true } = {}) {
  const patterns = Array.from({ length: PATTERNS }, (_, index) => pattern(index));
  const timeOf = (number) => hex(1_700_000_000 + 12 * number);
  const headers = [];

  function render(number, what, hash = headerOf(number).hash) {
    const values = { hash, number: hex(number), time: timeOf(number), salt: digest(`block ${number}`).slice(0, 8) };
    return patterns[number % PATTERNS][what].map((part, index) => (index % 2 ? values[part] : part)).join('');
  }

  function headerOf(number) {
    if (!isProvable) {
      const [parentHash, hash] = [number - 1, number].map((height) => word(digest(height)));
      return { number: hex(number), timestamp: timeOf(number), parentHash, hash };
    }
    for (let next = headers.length; next <= number; next++) {
      const { transactionsRoot } = patterns[next % PATTERNS];
      const parentHash = headers.at(-1)?.hash ?? word('');
      const fields = { number: hex(next), timestamp: timeOf(next), parentHash, transactionsRoot };
      headers.push(seal(fields, JSON.parse(render(next, 'receipts', ''))));
    }
    return headers[number];
  }
  // Ahead of time, so that it is not timed.
  headerOf(length + BLOCKS_TO_COME);

  const methods = {
    eth_chainId: () => '"0x7a69"',
    eth_getBlockByNumber(tag, full) {
      const number = { latest: chain.length - 1, finalized: chain.length - 65 }[tag] ?? Number(tag);
      if (number >= chain.length) return 'null';
      return `${JSON.stringify(headerOf(number)).slice(0, -1)},"transactions":${render(number, full ? 'transactions' : 'hashes')}}`;
    },
    eth_getBlockReceipts: (tag) => render(Number(tag), 'receipts'),
    eth_getLogs({ fromBlock, toBlock, address, topics }) {
      if (address || JSON.stringify(topics) !== `[["${TRANSFER}"]]`)
        throw new Error('only the Transfer filter is served');
      const count = Number(toBlock) - Number(fromBlock) + 1;
      return `[${Array.from({ length: count }, (_, index) => render(Number(fromBlock) + index, 'transfers').slice(1, -1))}]`;
    },
  };
  const chain = { length, methods, read: (number, what) => JSON.parse(render(number, what)) };
  return chain;
}

export async function serve({ methods }) {
  let calls = {};
  const answer = ({ id, method, params }) => {
    const kind = params?.[0] === 'latest' ? 'head' : method;
    calls[kind] = (calls[kind] ?? 0) + 1;
    return `{"jsonrpc":"2.0","id":${id},"result":${methods[method](...params)}}`;
  };
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const asked = JSON.parse(Buffer.concat(await request.toArray()));
    response.end(Array.isArray(asked) ? `[${asked.map(answer)}]` : answer(asked), 'latin1');
  });
  /** The calls since it was last asked, by method. Polls for the head are counted apart. */
  function takeCalls() {
    const taken = calls;
    calls = {};
    return taken;
  }
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    takeCalls,
    close: () => server.close().closeAllConnections(),
  };
}
