// Jobs under other conditions than a near node, full blocks and an empty table.
import { tokenOf } from '../patterns.mjs';
import { logs, transactions, transfers } from './datasets.mjs';

const RARE = tokenOf(0);
const PROVIDER = { latencyMs: 100, blocksMax: 2000, logsMax: 10_000 };

const rareContract = {
  ...logs,
  share: 200,
  chain: { isProvable: false, filledEvery: 500, transactions: 3, tokens: 4 },
  where: `WHERE address = '${RARE}'`,
  rows: (chain, block) => logs.rows(chain, block).filter((row) => row[6] === RARE),
};

export const CONDITIONS = {
  'from-lake': { ...transfers, warm: true },
  proven: { ...transfers, env: { CHAINMIRROR_VERIFY: 'full' } },
  'rare-contract': rareContract,
  'rare-contract-far': { ...rareContract, node: PROVIDER },
  'far-node': { ...transfers, node: PROVIDER },
  'far-node-logs': { ...logs, share: 0.4, node: PROVIDER },
  'ten-blocks-a-query': { ...transfers, node: { blocksMax: 10 } },
  'no-log-times': { ...transfers, chain: { hasLogTimes: false } },
  'no-log-times-far': { ...transfers, chain: { hasLogTimes: false }, node: PROVIDER },
  'no-block-receipts': {
    ...logs,
    share: 0.2,
    node: { lacks: ['eth_getBlockReceipts'] },
    prepare: ({ chain }) => chain.methods.eth_getTransactionReceipt(''),
  },
  'wide-transactions': { ...transactions, share: 0.1, chain: { inputWords: 600 } },
  'filled-table': { ...transfers, heldABlock: 4000 },
};
