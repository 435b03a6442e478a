import { readdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseDocument } from '../../src/definition/load.ts';
import { examine } from '../../src/definition/to-definition.ts';
import { TRANSFER } from '../support/model-chain.ts';
import { workspace } from '../support/program.ts';
import { load } from './helpers.ts';

const folder = process.env.CHAINMIRROR_REFERENCE_DIR;
const read = (...path) => readFileSync(join(folder, ...path), 'utf8');

/** What each problem of a refused file must name. Any other file must be valid. */
const REFUSED = {
  'cross-chain-pipeline.yaml': ['"subgraph_entity" is not supported', '"subgraph_entity" is not supported'],
  'decode-logs-pipeline.yaml': ['"decoded_logs" is not supported'],
  'erc20-http-pipeline.yaml': ['url: must be a URL'],
  'qidao-crosschain.yaml': ['name: is missing', ...Array(2).fill('"subgraphentity" is not supported')],
  'scroll-erc721-transfers.yaml': ['syntax error at or near "FROM"', 'secret_name: must be letters'],
  'solana-transfers.yaml': ['solana is not supported'],
  'sync-subgraphs-postgres-pipeline.yaml': ['"subgraph_entity" is not supported'],
  'traces-decoding-pipeline.yaml': ['There is no column address'],
};

/** How many columns a file's first sink gets. */
const UNDERSTOOD = {
  'fan-in-pipeline.yaml': 9,
  'multi-sink-pipeline.yaml': 11,
  'polymarket-ctf-events.yaml': 12,
};

describe.skipIf(!folder)("Goldsky's published files (needs CHAINMIRROR_REFERENCE_DIR)", () => {
  test('each is valid, or refused by name', async () => {
    const { stdout } = await workspace().run('pipeline', 'validate', resolve(folder, 'pipelines'), '-o', 'json');
    const verdicts = Object.fromEntries(JSON.parse(stdout).map((verdict) => [basename(verdict.file), verdict]));
    expect(Object.keys(verdicts)).toEqual(
      readdirSync(join(folder, 'pipelines'))
        .filter((file) => file.endsWith('.yaml'))
        .sort(),
    );
    for (const [file, { error }] of Object.entries(verdicts))
      expect(error?.split('\n\n'), file).toEqual(REFUSED[file]?.map((cause) => expect.stringContaining(cause)));
    for (const [file, columns] of Object.entries(UNDERSTOOD))
      expect(verdicts[file].sinks[0].columns, file).toHaveLength(columns);
    expect(verdicts['base-sepolia.yaml'].sources[0].log_filter).toEqual({
      addresses: ['0x2d134178f9efc772a93bb83632965e6b731e1e19'],
      topics: [[TRANSFER]],
    });
  });

  test("the handler's file is understood once its placeholder is a URL", () => {
    const text = read('pipelines', 'erc20-http-pipeline.yaml').replace('<your_endpoint>', 'https://handler.invalid');
    const { definition, problems } = examine(parseDocument(text, 'p.yaml').data, { cwd: '/' });
    expect(problems).toEqual([]);
    expect(definition.transforms[0].schemaOverride).toMatchObject({
      amount: null,
      token_decimals: { type: { kind: 'int32' } },
    });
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
