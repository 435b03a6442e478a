// Times a balance for each holder over a chain in which each transfer brings a new one, and checks every balance.
// Usage: npm run build && node bench/aggregates.mjs [--keys 10000000]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DatabaseSync } from '@photostructure/sqlite';
import { createChain } from './chain.mjs';
import { serve } from './node.mjs';
import { MEASURED, pipelineOf, timeNode, usageIn } from './rig.mjs';

const { values: options } = parseArgs({ options: { keys: { type: 'string', default: '1000000' } } });

const TRANSFER = '0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef';
const [TRANSFERS_A_BLOCK, ROUNDS] = [200, 5];
const blocksARound = Math.ceil(Number(options.keys) / TRANSFERS_A_BLOCK / ROUNDS);
const keys = blocksARound * ROUNDS * TRANSFERS_A_BLOCK;

const hex = (number) => `0x${number.toString(16)}`;
const word = (digits) => `0x${digits.padStart(64, '0')}`;
const eight = (number) => number.toString(16).padStart(8, '0');
/** Scattered as addresses are, with the holder's number at the end. */
const holder = (n) => eight(Math.imul(n, 0x9e3779b1) >>> 0).repeat(4) + eight(n);
/** Transfer n gives holder n this much, from holder n / 2. */
const amountOf = (n) => (n >= 1 && n <= keys ? BigInt(n) * 10n ** 18n : 0n);

const chain = createChain(blocksARound * ROUNDS + 2000, { isProvable: false });
const { eth_getBlockByNumber: blockAt } = chain.methods;
chain.methods.eth_getBlockByNumber = (tag) => {
  const block = JSON.parse(blockAt(tag, false));
  return JSON.stringify(block && { ...block, transactions: [word(eight(Number(block.number)))] });
};
const logsOf = (block) => {
  const { hash, timestamp } = JSON.parse(chain.methods.eth_getBlockByNumber(hex(block), false));
  return Array.from({ length: TRANSFERS_A_BLOCK }, (_, index) => {
    const n = block * TRANSFERS_A_BLOCK + index + 1;
    return {
      ...{ address: `0x${'1'.repeat(40)}`, topics: [TRANSFER, word(holder(n >> 1)), word(holder(n))] },
      ...{ data: word(amountOf(n).toString(16)), blockHash: hash, blockNumber: hex(block), blockTimestamp: timestamp },
      ...{ transactionHash: word(eight(block)), transactionIndex: '0x0', logIndex: hex(index), removed: false },
    };
  });
};
chain.methods.eth_getLogs = ({ fromBlock, toBlock }) =>
  JSON.stringify(Array.from({ length: toBlock - fromBlock + 1 }, (_, at) => logsOf(Number(fromBlock) + at)).flat());
chain.methods.eth_getBlockReceipts = (tag) => {
  const logs = logsOf(Number(tag));
  const { blockHash, blockNumber, transactionHash, transactionIndex } = logs[0];
  return JSON.stringify([{ blockHash, blockNumber, transactionHash, transactionIndex, status: '0x1', logs }]);
};

const sql = `SELECT holder, sum(change) AS balance FROM (
  SELECT recipient AS holder, amount AS change FROM chain UNION ALL SELECT sender, -amount FROM chain) GROUP BY holder`;
const job = { dataset: 'erc20_transfers', transforms: { picked: { primary_key: 'holder', sql } } };

function isCorrect(path) {
  const database = new DatabaseSync(path);
  let right = 0;
  for (const row of database.prepare('SELECT holder, balance FROM rows').iterate()) {
    const n = Number.parseInt(row.holder.slice(-8), 16);
    right += row.balance === String(amountOf(n) - amountOf(2 * n) - amountOf(2 * n + 1)) ? 1 : Number.NaN;
  }
  database.close();
  return right === keys + 1;
}

const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
const node = await serve(chain);
const env = { ...process.env, CHAINMIRROR_HOME: join(folder, 'home'), CHAINMIRROR_RPC_BENCH: node.url };
try {
  // Each round goes on from the last, and adds as many keys.
  for (let round = 1; round <= ROUNDS; round++) {
    const sink = { type: 'sqlite', path: 'out.db', table: 'rows' };
    const pipeline = pipelineOf('balances', job, { end_block: round * blocksARound - 1 }, sink);
    writeFileSync(join(folder, 'bench.yaml'), JSON.stringify(pipeline));
    const { seconds, stdout } = await timeNode({ folder, env }, ...MEASURED, 'run', 'bench.yaml');
    const figures = { seconds: Number(seconds.toFixed(1)), ...usageIn(stdout) };
    console.log(JSON.stringify({ name: 'balances', keys: (keys * round) / ROUNDS, ...figures }));
  }
  const correct = isCorrect(join(folder, 'out.db'));
  console.log(JSON.stringify({ name: 'balances', keys, correct }));
  if (!correct) process.exitCode = 1;
} finally {
  node.close();
  rmSync(folder, { recursive: true });
}
