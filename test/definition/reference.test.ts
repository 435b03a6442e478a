import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { load, refusal } from './helpers.ts';

const folder = process.env.CHAINMIRROR_REFERENCE_DIR;
const read = (...path) => readFileSync(join(folder, ...path), 'utf8');

/** What each problem of a refused file must name. Any other file must load. */
const REFUSED = {
  'arb-sepolia.yaml': ['"postgres_aggregate" is not supported'],
  'base-sepolia.yaml': ['"postgres_aggregate" is not supported'],
  'cross-chain-pipeline.yaml': ['"subgraph_entity" is not supported', '"subgraph_entity" is not supported'],
  'decode-logs-pipeline.yaml': ['"decoded_logs" is not supported'],
  'erc20-http-pipeline.yaml': ['url: must be a URL', '"clickhouse" is not supported'],
  'fan-in-pipeline.yaml': ['"clickhouse" is not supported'],
  'multi-sink-pipeline.yaml': ['"webhook" is not supported', '"kafka" is not supported'],
  'polymarket-ctf-events.yaml': ['"webhook" is not supported'],
  'qidao-crosschain.yaml': ['name: is missing', ...Array(2).fill('"subgraphentity" is not supported')],
  'scroll-erc721-transfers.yaml': ['secret_name: must be letters'],
  'solana-transfers.yaml': ['solana is not supported'],
  'sync-subgraphs-postgres-pipeline.yaml': ['"subgraph_entity" is not supported'],
};

describe.skipIf(!folder)("Goldsky's published files (needs CHAINMIRROR_REFERENCE_DIR)", () => {
  test.each(Object.entries(REFUSED))('%s is refused by name', (file, causes) => {
    const problems = refusal(read('pipelines', file)).split('\n\n');
    expect(problems).toEqual(causes.map((cause) => expect.stringContaining(cause)));
  });

  test('every other file loads', () => {
    const files = readdirSync(join(folder, 'pipelines')).filter((file) => file.endsWith('.yaml') && !REFUSED[file]);
    expect(files.length).toBeGreaterThan(10);
    for (const file of files) expect(() => load(read('pipelines', file)), file).not.toThrow();
  });

  test("the operating guide's first pipeline loads unchanged", () => {
    const [, text] = /^base-logs\.yaml\n(.+?)\n\n/ms.exec(read('spec', 'operating-pipelines.txt'));
    expect(load(text)).toMatchObject({
      status: 'ACTIVE',
      sources: [{ name: 'base.logs', chain: 'base', dataset: 'raw_logs', startAt: { kind: 'earliest' } }],
      sinks: [{ from: 'base.logs', table: 'base_logs', secretName: 'GOLDSKY_SECRET' }],
    });
  });

  test("the race's pipeline loads, on a custom chain", () => {
    const { sources } = load(read('race', 'chainmirror', 'transfers.yaml'));
    expect(sources).toMatchObject([{ chain: 'replay', dataset: 'erc20_transfers' }]);
  });
});
