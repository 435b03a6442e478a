import { resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseDocument } from '../../src/definition/load.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { edited, load, refusal, SAMPLE, withSinkKeys } from './helpers.ts';

const withSink = (sink) => `${SAMPLE.slice(0, SAMPLE.indexOf('sinks:'))}sinks:\n  out: ${sink}\n`;

test('a file becomes a definition', () => {
  expect(load(SAMPLE)).toStrictEqual({
    name: 'usdc',
    description: null,
    resourceSize: null,
    status: null,
    dialect: 'mirror',
    job: false,
    abis: {},
    sources: [
      {
        name: 'base.transfers',
        chain: 'base',
        dataset: 'erc20_transfers',
        startAt: { kind: 'time', epochMs: Date.UTC(2024, 0, 31) },
        startBlock: null,
        endBlock: null,
        filter: "address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'",
        primaryKey: null,
      },
    ],
    transforms: [
      {
        name: 'large',
        type: 'sql',
        sql: 'SELECT id, amount\nFROM base.transfers\nWHERE amount > 1000000\n',
        primaryKey: ['id'],
      },
    ],
    sinks: [
      {
        name: 'out',
        type: 'postgres',
        from: 'large',
        primaryKey: null,
        secretName: 'MY_DB',
        schema: 'public',
        table: 'large_transfers',
        schemaOverride: {},
        winner: null,
      },
    ],
  });
});

test('the smallest file gets the defaults', () => {
  const text = 'name: a\nsources: {l: {dataset_name: Polygon.LOGS}}\nsinks: {t: {type: sqlite, path: a.db, from: L}}';
  expect(load(text)).toMatchObject({
    sources: [{ chain: 'matic', dataset: 'raw_logs', startAt: { kind: 'earliest' }, filter: null }],
    transforms: [],
    sinks: [{ from: 'l', table: 't', path: resolve('/project', 'a.db') }],
  });
});

test('checking leaves the data as it was', () => {
  const { data } = parseDocument(withSinkKeys('headers: null'), 'p.yaml');
  const before = structuredClone(data);
  toDefinition(data, { cwd: '/' });
  expect(data).toStrictEqual(before);
});

test.each([
  ['a number as dataset version', edited('1.2.0', '1')],
  [
    'type and from on a transform',
    edited('primary_key: id', 'primary_key: id\n    type: sql\n    from: base.transfers'),
  ],
  [
    'other letter cases',
    edited('MY_DB', 'my_db').replace('postgres', 'Postgres').replace('from: large', 'from: LARGE'),
  ],
  ['hosting and request keys', `${SAMPLE}version: 4\nrestart: true\nuse_dedicated_ip: true\njob: false\n`],
  ['batching hints', withSinkKeys('confirmations: 0\nscan_autocommit: true')],
  ['unset options', withSinkKeys('primary_key: null\nheaders: null\nconditional_upsert_column: ~')],
  ['on_conflict: update', withSinkKeys('on_conflict: update')],
  ['a merge key', edited('schema: public', '<<: {schema: public, table: other}')],
  ['JSON', JSON.stringify(parseDocument(SAMPLE, 'p.yaml').data, null, '\t')],
  ['a byte order mark and CRLF', `\uFEFF${SAMPLE.replaceAll('\n', '\r\n')}`],
  ['document markers', `---\n${SAMPLE}---\n`],
  ['a YAML 1.1 directive', `%YAML 1.1\n---\n${SAMPLE}`],
])('%s changes nothing', (_, text) => {
  expect(load(text)).toStrictEqual(load(SAMPLE));
});

test('status and size are kept', () => {
  expect(load(`${SAMPLE}status: paused\nresource_size: XL`)).toMatchObject({ status: 'PAUSED', resourceSize: 'xl' });
});

test.each(['a, b', 'a,b', '[a, b]'])('primary_key: %s is a composite key', (key) => {
  expect(load(withSinkKeys(`primary_key: ${key}`)).sinks[0].primaryKey).toEqual(['a', 'b']);
});

test.each(['0xAb12', '007', '1e3', '1.10', '2024', '.inf', '123456789012345678901234567890', 'no'])(
  'an unquoted %s keeps its spelling',
  (table) => {
    expect(load(edited('large_transfers', table)).sinks[0].table).toBe(table);
  },
);

describe('schema_override', () => {
  const override = (type) => withSinkKeys(`schema_override: {amount: ${JSON.stringify(type)}}`);

  test.each([
    'jsonb',
    'NUMERIC(78, 0)',
    'text[]',
    'double precision',
    'character varying(66)',
    'timestamp(3) with time zone',
    'public.uint256',
  ])('takes %s', (type) => {
    expect(load(override(type)).sinks[0].schemaOverride).toEqual({ amount: type });
  });

  test.each(['text not null', 'text unique', 'int, b int', 'text); select (1', 'text --', 'int default(1)', ''])(
    'refuses "%s"',
    (type) => {
      expect(refusal(override(type))).toMatch(/schema_override\.amount: .* is not the name of a Postgres type/);
    },
  );
});

test.each([
  [edited('usdc', 'My_Pipeline'), /1:7: name: must be 1 to 49 .*Did you mean my-pipeline\?/s],
  [edited('usdc', 'a'.repeat(50)), /name: must be 1 to 49/],
  [edited('apiVersion: 3', 'apiVersion: 2'), /apiVersion: version "2" is not supported/],
  [edited('start_at', 'start_a'), /8:5: .*start_a: unknown key.*Did you mean start_at\?/s],
  [edited('filter', 'fliter'), /Did you mean filter\?/],
  [edited('from: large', 'from: larg'), /20:11: sinks.out.from: no source or transform .*Did you mean large\?/s],
  [edited('primary_key: id', 'from: nowhere'), /transforms.large.from: no source or transform/],
  [edited('    schema: public\n', ''), /18:3: sinks.out.schema: is missing/],
  [edited('    type: postgres\n', ''), /sinks.out.type: is missing.*one of .*blackhole, .*postgres, /s],
  [edited('type: postgres', 'type: postgresql'), /Did you mean postgres\?/],
  [edited('type: postgres', 'type: constructor'), /"constructor" is not a sink type/],
  [edited('type: postgres', 'type: pubSub'), /the sink type "pubsub" is not supported/],
  [edited('type: dataset', 'type: subgraph_entity'), /the source type "subgraph_entity" is not supported/],
  [edited('  large:', '  BASE.transfers:'), /11:3: .*another source or transform is named "base.transfers"/],
  [edited('large_transfers', 'é'.repeat(32)), /table: is 64 bytes long/],
  [edited('public', 'p'.repeat(64)), /schema: is 64 bytes long/],
  [edited('base.erc20_transfers', 'logs'), /not of the form <chain>.<dataset>/],
  [edited('erc20_transfers', 'erc20_transfer'), /Did you mean erc20_transfers\?/],
  [edited('erc20_transfers', 'transactions'), /Did you mean receipt_transactions\?/],
  [edited('erc20_transfers', 'balances'), /the dataset "balances" is not supported/],
  [edited('base.erc20', 'base-sepolia.erc20'), /Did you mean base_sepolia\?/],
  [edited('base.erc20', 'a/b.erc20'), /must be 1 to 63 letters, digits and underscores/],
  [edited('base.erc20', 'nul.erc20'), /cannot name a folder/],
  [edited('base.erc20_transfers', 'bitcoin.raw.blocks'), /bitcoin is not supported: it is not an EVM chain/],
  [edited('base.erc20_transfers', 'polymarket.order_filled'), /curated polymarket datasets are not supported/],
  [edited('start_at: 2024-01-31', 'start_at: 9\n    end_block: 8'), /block 8 comes before the first block, 9/],
  [edited('start_at: 2024-01-31', 'end_block: -1'), /"-1" is not a block number/],
  [edited('  out:\n', ''), /sinks: this sink has no name/],
  [withSinkKeys('primary_key: a,,b'), /empty column name/],
  [withSinkKeys('primary_key: a, A'), /names a column twice/],
  [withSinkKeys('filter: a = 1'), /filter: this key does not belong here/],
  [withSink('{type: sqlite, from: large, path: ":memory:"}'), /must be the path of a file/],
  [withSink('{type: sqlite, from: large, path: ~/a.db}'), /not expanded/],
  ['name: a', /at least one source.*at least one sink/s],
  ['just words', /1:1: this is not a pipeline/],
])('bad file %# is refused with its cause', (text, expected) => {
  expect(refusal(text)).toMatch(expected);
});

test('all problems come at once, in the order of the file', () => {
  const text = edited('secret_name', 'secret_nme').replace('from: large', 'from: lage').replace('2024-01-31', 'now');
  expect(refusal(`${text}status: on`)).toMatchInlineSnapshot(`
    "p.yaml:8:15: sources.base.transfers.start_at: "now" is not a starting point
      8 |     start_at: now
        |               ^
      Write earliest, latest, a block number in plain digits, a date such as 2024-01-31 or 2024-01-31T12:00:00Z, or 13 digits of epoch milliseconds.

    p.yaml:20:11: sinks.out.from: no source or transform is named "lage"
      20 |     from: lage
         |           ^
      Did you mean large?

    p.yaml:23:5: sinks.out.secret_nme: unknown key
      23 |     secret_nme: ***
         |     ^
      Did you mean secret_name?

    p.yaml:24:9: status: "on" is not one of ACTIVE, INACTIVE, PAUSED
      24 | status: on
         |         ^
      The desired state on a server: ACTIVE, INACTIVE or PAUSED."
  `);
});
