import { join } from 'node:path';
import { encodeAbiParameters, parseAbiParameters, toEventSelector, toHex } from 'viem';
import { expect, onTestFinished, test } from 'vitest';
import { startAnvil } from '../../demo/anvil.js';
import { withAnvil } from '../support/anvil.ts';
import { at, EMITS, emitting } from '../support/call-programs.ts';
import { readEtlFile } from '../support/ethereum-etl.ts';
import { workspace } from '../support/program.ts';
import { seeded } from '../support/random.ts';
import { needs, referenceDir } from '../support/skip.ts';
import { intoSqlite, viewsOf } from './rig.ts';

const TRANSFER = toEventSelector('Transfer(address,address,uint256)');
const SINGLE = toEventSelector('TransferSingle(address,address,address,uint256,uint256)');
const BATCH = toEventSelector('TransferBatch(address,address,address,uint256[],uint256[])');
const NAMES = ['erc20_transfers', 'erc721_transfers', 'erc1155_transfers', 'malformed_transfers'];
const MAX = 2n ** 256n - 1n;

const word = (number) => toHex(BigInt(number), { size: 32 });
const words = (...numbers) => `0x${numbers.map((number) => word(number).slice(2)).join('')}`;
const batch = (data) => ({ topics: [BATCH, word(9), word(1), word(2)], data });
const batchOf = (ids, amounts) =>
  batch(encodeAbiParameters(parseAbiParameters('uint256[], uint256[]'), [ids, amounts]));
const inBlock = (logs) =>
  logs.map((log, logIndex) => ({ blockNumber: 1, blockHash: word(7), address: at(8), logIndex, ...log }));

const DIRTY = `0x${'ff'.repeat(12)}${at(2).slice(2)}`;
const FITTING = [
  { topics: [TRANSFER, word(1), DIRTY], data: word(MAX) },
  { topics: [TRANSFER, word(1), DIRTY, word(MAX)], data: '0x' },
  { topics: [SINGLE, word(9), word(1), DIRTY], data: words(MAX, 0) },
  batchOf([5n, 5n], [MAX, 6n]),
  batchOf([], []),
];
const MALFORMED = [
  { topics: [TRANSFER], data: words(1, 2, 3) },
  { topics: [TRANSFER, word(1), word(2)], data: '0x' },
  { topics: [TRANSFER, word(1), word(2)], data: '0x01' },
  { topics: [TRANSFER, word(1), word(2), word(3)], data: word(4) },
  { topics: [SINGLE, word(9), word(1), word(2)], data: words(1, 2).slice(0, -2) },
  { topics: [SINGLE, word(9), word(1)], data: words(1, 2) },
  batch('0x'),
  batchOf([1n, 2n], [1n]),
  batch(batchOf([1n], [1n]).data.slice(0, -2)),
  ...[MAX, 2 ** 32, 2 ** 32 - 1, 2 ** 31, 2].map((length) => batch(words(64, 64, length, 1))),
  ...[MAX, 2 ** 32 - 1, 96, 65].map((offset) => batch(words(offset, 64, 0))),
];

needs(withAnvil).test('each log goes to the dataset whose layout it fits, or is listed as malformed', async () => {
  const anvil = await startAnvil({ chainId: 5555 });
  onTestFinished(anvil.stop);
  await anvil.call('anvil_setCode', at(0xe0e0), EMITS);
  const [from] = await anvil.call('eth_accounts');
  for (const log of [...FITTING, ...MALFORMED]) {
    await anvil.call('eth_sendTransaction', { from, to: at(0xe0e0), gas: '0x50000', data: emitting(log) });
  }
  await anvil.call('evm_mine');
  const space = workspace({ CHAINMIRROR_RPC_LOCAL: anvil.url });
  const sources = Object.fromEntries(NAMES.map((name) => [name, { dataset_name: `local.${name}`, end_block: 1 }]));
  const { code, stderr } = await space.run('run', space.write(intoSqlite(sources)));
  expect(code, stderr).toBe(0);

  const { hash } = await anvil.call('eth_getBlockByNumber', '0x1', false);
  const [erc20, erc721, erc1155, malformed] = NAMES.map((name) =>
    space.sqlite(`SELECT * FROM ${name} ORDER BY log_index, id`),
  );
  const [parties, max] = [{ sender: at(1), recipient: at(2) }, String(MAX)];
  expect(erc20).toMatchObject([{ id: `log_${hash}_0`, ...parties, amount: max }]);
  expect(erc721).toMatchObject([{ id: `log_${hash}_1`, from_address: at(1), to_address: at(2), token_id: max }]);
  expect(erc1155).toMatchObject([
    { id: `log_${hash}_2`, ...parties, token_id: max, amount: '0' },
    { id: `log_${hash}_3_0`, ...parties, token_id: '5', amount: max },
    { id: `log_${hash}_3_1`, ...parties, token_id: '5', amount: '6' },
  ]);
  expect(malformed).toMatchObject(MALFORMED.map(({ topics, data }) => ({ topics: topics.join(), data })));
  const counted = await space.run('sql', 'SELECT count(*) AS logs FROM local.malformed_transfers', '--output', 'json');
  expect(Number(JSON.parse(counted.stdout)[0].logs)).toBe(MALFORMED.length);
});

test('a batch that viem encodes gives its items, in order', async () => {
  const random = seeded(1155);
  const number = () => BigInt(`0x${random.hex(random.int(1, 32))}`);
  const lengths = [...Array.from({ length: 50 }, () => random.int(0, 12)), 5000];
  const batches = lengths.map((length) => Array.from({ length }, () => [number(), number()]));
  const logs = batches.map((items) =>
    batchOf(
      items.map(([id]) => id),
      items.map(([, amount]) => amount),
    ),
  );
  const [rows] = await viewsOf(inBlock(logs), 'erc1155_transfers');
  expect(rows.map((row) => [BigInt(row.token_id), BigInt(row.amount)])).toEqual(batches.flat());
});

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).test(
  "ERC-20 and ERC-721 transfers together are ethereum-etl's token transfers",
  async () => {
    const folder = join(referenceDir, 'chain-expected/ethereum-etl/test_stream/blocks_17173049_17173050');
    const logs = (await readEtlFile(`${folder}/expected_logs.json`)).map((log) => ({
      ...log,
      blockNumber: log.block_number,
      blockHash: log.block_hash,
      logIndex: log.log_index,
    }));
    const [erc20, erc721] = await viewsOf(logs, 'erc20_transfers', 'erc721_transfers');
    expect(erc721.length).toBeGreaterThan(0);
    const line = (row, ...values) => [row.block_number, row.log_index, ...values].join(' ');
    const expected = await readEtlFile(`${folder}/expected_token_transfers.json`);
    expect(
      [
        ...erc20.map((row) => line(row, row.address, row.sender, row.recipient, row.amount)),
        ...erc721.map((row) => line(row, row.address, row.from_address, row.to_address, row.token_id)),
      ].sort(),
    ).toEqual(expected.map((row) => line(row, row.token_address, row.from_address, row.to_address, row.value)).sort());
  },
);
