import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readEtlFile, recordingsFromEtl } from '../support/ethereum-etl.ts';
import { workspace } from '../support/program.ts';
import { readRecordings, rowsOf, serveRecordings } from '../support/recordings.ts';
import { needs, referenceDir } from '../support/skip.ts';

const DATASETS = ['raw_blocks', 'raw_logs', 'receipt_transactions', 'erc20_transfers'];
/** One block of Arbitrum before Nitro, and two that are made out of ethereum-etl's rows. */
const UNPROVABLE = /Block (18413838|17173049|17173050) of \w+ fails the check/;

const mapValues = (row, change) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [name, change(value, name)]));
const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));

/** Runs one pipeline with a chain for each recording, and answers each one's rows by dataset, as text. */
async function mirror(recordings) {
  const node = await serveRecordings(recordings);
  onTestFinished(node.close);
  const space = workspace();
  const [sources, sinks] = [{}, {}];
  for (const [index, { block }] of recordings.entries()) {
    space.env[`CHAINMIRROR_RPC_C${index}`] = node.urlOf(index);
    for (const dataset of DATASETS) {
      const [name, number] = [`c${index}_${dataset}`, Number(block.number)];
      sources[name] = {
        type: 'dataset',
        dataset_name: `c${index}.${dataset}`,
        version: '1.0.0',
        start_at: number,
        end_block: number,
      };
      sinks[`${name}_sink`] = { type: 'sqlite', from: name, path: `c${index}.db`, table: dataset };
    }
  }
  const running = space.start('run', space.write({ name: 'recorded', apiVersion: 3, sources, sinks }));
  const { code, stderr } = await running.ended;
  expect(code, stderr).toBe(0);
  expect(stderr.match(/WARN.*/g)?.filter((warning) => !UNPROVABLE.test(warning)) ?? []).toEqual([]);
  const read = (index, dataset) =>
    space
      .sqlite(`SELECT * FROM ${dataset}`, `c${index}.db`)
      .map((row) => mapValues(row, (value) => value?.toString() ?? null));
  return recordings.map((_, index) => Object.fromEntries(DATASETS.map((dataset) => [dataset, read(index, dataset)])));
}

/** For each kind of ethereum-etl file: our dataset, and our names for the columns that it names otherwise. */
const RECEIPT_COLUMNS = [
  'cumulative_gas_used',
  'gas_used',
  'contract_address',
  'status',
  'effective_gas_price',
  'l1_fee',
  'l1_gas_used',
  'l1_gas_price',
  'l1_fee_scalar',
];
const ETL_KINDS = {
  blocks: ['raw_blocks', { item_id: 'id' }],
  transactions: ['receipt_transactions', { item_id: 'id', receipt_root: 'receipt_root_hash' }],
  receipts: [
    'receipt_transactions',
    {
      transaction_hash: 'hash',
      root: 'receipt_root_hash',
      ...Object.fromEntries(RECEIPT_COLUMNS.map((name) => [name, `receipt_${name}`])),
    },
  ],
  logs: ['raw_logs', {}],
  token_transfers: [
    'erc20_transfers',
    { token_address: 'address', from_address: 'sender', to_address: 'recipient', value: 'amount' },
  ],
};
/** Goldsky's datasets lack these columns, or make their ids another way. */
const ETL_ONLY = ['type', 'item_id', 'item_timestamp', 'withdrawals'];

function toOurRow(etlRow, names) {
  const renamed = Object.entries(etlRow).map(([name, value]) => [names[name] ?? name, value]);
  const shared = Object.fromEntries(renamed.filter(([name]) => !ETL_ONLY.includes(name)));
  // The two difficulties are doubles in Goldsky's schema.
  return mapValues(shared, (value, name) =>
    value === null ? null : String(name.endsWith('difficulty') ? Number(value) : value),
  );
}

const blockOf = (row) => row.block_number ?? row.number;
const placeOf = (row) => `${blockOf(row)} ${row.log_index ?? row.transaction_index}`;

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).describe('recorded blocks', () => {
  test.for(['chain', 'chain-rebuilt'])('each block of %s gives its rows in all four datasets', async (folder) => {
    const recordings = readRecordings(referenceDir, folder);
    expect(recordings.length).toBeGreaterThan(30);
    const mirrored = await mirror(recordings);
    for (const [index, recording] of recordings.entries()) {
      for (const [dataset, rows] of Object.entries(rowsOf(recording))) {
        expect.soft(byId(mirrored[index][dataset]), `${dataset} of ${recording.name}`).toEqual(byId(rows));
      }
    }
  });

  test("every shared column agrees with ethereum-etl's", async () => {
    const root = join(referenceDir, 'chain-expected/ethereum-etl');
    const files = [];
    for (const path of readdirSync(root, { recursive: true })) {
      const kind = ETL_KINDS[/expected_(\w+)\.\w+$/.exec(path)?.[1]];
      // That job's input is three loose logs, of a block that was not recorded.
      if (!kind || path.startsWith('test_extract_token_transfers_job')) continue;
      const rows = (await readEtlFile(join(root, path))).map((row) => toOurRow(row, kind[1]));
      if (rows.length > 0) files.push({ path, dataset: kind[0], rows });
    }
    expect(new Set(files.map(({ dataset }) => dataset))).toEqual(new Set(DATASETS));

    const numbers = new Set(files.flatMap(({ rows }) => rows.map(blockOf)));
    const mirrored = await mirror([
      ...readRecordings(referenceDir, 'chain/ethereum').filter(({ block }) =>
        numbers.has(String(Number(block.number))),
      ),
      // No replies were kept for these two. Their token transfers are still an independent answer.
      ...(await recordingsFromEtl(join(root, 'test_stream/blocks_17173049_17173050'))),
    ]);
    const all = (dataset) => mirrored.flatMap((datasets) => datasets[dataset]);
    // ethereum-etl counts ERC-721 transfers, which have a fourth topic, as token transfers too.
    const withFourTopics = new Set(
      all('raw_logs')
        .filter(({ topics }) => topics.split(',').length === 4)
        .map(placeOf),
    );

    for (const { path, dataset, rows } of files) {
      const expected = rows.filter((row) => dataset !== 'erc20_transfers' || !withFourTopics.has(placeOf(row)));
      const blocks = new Set(rows.map(blockOf));
      const ours = all(dataset)
        .filter((row) => blocks.has(blockOf(row)))
        .map((row) => mapValues(rows[0], (_, name) => row[name]));
      const sorted = (list) => list.toSorted((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
      expect.soft(sorted(ours), path).toStrictEqual(sorted(expected));
    }
  });
});
