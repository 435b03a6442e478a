import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { mergeFile } from '../../src/control/apply/merge.ts';
import { modernize } from '../../src/definition/dialects.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { seeded } from '../support/random.ts';
import { edited, load, refusal, SAMPLE, withSinkKeys } from './helpers.ts';

const dataOf = (text) => parseDocument(text, 'p.yaml').data;

const LEGACY = `name: usdc
definition:
  sources:
    - referenceName: base.erc20_transfers
      type: dataset
      startAt: latest
  transforms:
    - referenceName: large
      type: sql
      primaryKey: id
      sql: SELECT id FROM base.erc20_transfers
  sinks:
    - type: postgres
      sourceStreamName: large
      secretName: MY_DB
      schema: public
      table: big
      sinkBufferMaxRows: 10
      schemaOverride: { someColumn: jsonb }
`;

test('a legacy file becomes a definition', () => {
  expect(load(LEGACY)).toMatchObject({
    dialect: 'mirror',
    sources: [{ name: 'base.erc20_transfers', dataset: 'erc20_transfers', startAt: { kind: 'latest' } }],
    transforms: [{ name: 'large', primaryKey: ['id'] }],
    sinks: [{ name: 'postgres_public_big', from: 'large', schemaOverride: { someColumn: 'jsonb' } }],
  });
});

test('any mix of lists, maps and spellings gives the same definition, and is kept in one shape', () => {
  const plain = dataOf(SAMPLE);
  for (let seed = 0; seed < 100; seed++) {
    const random = seeded(seed);
    const spell = (key) =>
      key === 'from' && random.chance(0.5)
        ? 'sourceStreamName'
        : random.pick([key, key.toUpperCase(), key.replace(/_(.)/g, (_, letter) => letter.toUpperCase())]);
    const respell = (fields) => Object.fromEntries(Object.entries(fields).map(([key, value]) => [spell(key), value]));
    const { sources, transforms, sinks, ...top } = plain;
    const sections = Object.entries({ sources, transforms, sinks }).map(([section, nodes]) => {
      const named = Object.entries(nodes).map(([name, node]) => [name, respell(node)]);
      const listed = named.map(([name, node]) => ({ [random.pick(['name', 'referenceName'])]: name, ...node }));
      return [section, random.pick([listed, Object.fromEntries(named)])];
    });
    const inner = Object.fromEntries(sections);
    const data = { ...respell(top), ...random.pick([inner, { definition: inner }]) };
    expect(load(random.pick([stringify, JSON.stringify])(data)), `seed ${seed}`).toStrictEqual(load(SAMPLE));
    expect(modernize(data).data).toEqual(plain);
  }
});

test.each([
  [LEGACY.replace('latest', 'soon'), /6:16: definition.sources.0.startAt: "soon".*startAt: soon/s],
  [LEGACY.replace('Name: large\n      secret', 'Name: larg\n      secret'), /14:25: .*sourceStreamName: no source/],
  [LEGACY.replace('      table: big\n', ''), /13:7: definition.sinks.0.table: is missing/],
  [LEGACY.replace('  transforms:', '    - name: base.erc20_transfers\n  transforms:'), /7:7: .*is given twice/],
  [withSinkKeys('secretName: OTHER'), /24:5: sinks.out.secretName: "secret_name" is given twice/],
  [withSinkKeys('referenceName: other'), /referenceName: unknown key/],
  ['name: a\nsources: [3]', /sources.0: is not a source/],
])('error %# points at what was written', (text, expected) => {
  expect(refusal(text)).toMatch(expected);
});

test.each([
  ['mirror', SAMPLE],
  ['turbo', edited('apiVersion: 3\n', '')],
  ['turbo', 'name: a\nsources: {base.logs: {}}\ntransforms: []\nsinks: {out: {type: print, from: base.logs}}'],
  ['turbo', edited('transforms:', 'transforms:\n  slow: {type: throttle, from: large}')],
])('file %# is read as %s', (dialect, text) => {
  expect(load(text).dialect).toBe(dialect);
});

test('an applied file has its own dialect; an update and a partial file keep the one there is', () => {
  const kept = mergeFile(dataOf(LEGACY), undefined, '/').data;
  const turbo = dataOf(edited('apiVersion: 3\n', ''));
  const dialectAfter = (file) => mergeFile(file, kept, '/').definition.dialect;
  expect(dialectAfter(turbo)).toBe('turbo');
  expect(dialectAfter({ ...turbo, update_only: true })).toBe('mirror');
  expect(dialectAfter({ name: 'usdc', resourceSize: 'm' })).toBe('mirror');
});

test.each([
  ['on_conflict: Nothing', { by: null, tie: 'first' }],
  ['conditionalUpsertColumn: amount', { by: { column: 'amount', wins: 'highest' }, tie: 'last' }],
  ['update_where: {amount: ">"}', { by: { wins: 'highest' }, tie: 'first' }],
  ['on_conflict: update\nupdate_where: {amount: "<="}', { by: { wins: 'lowest' }, tie: 'last' }],
])('%s chooses the winner', (keys, winner) => {
  expect(load(withSinkKeys(keys)).sinks[0].winner).toMatchObject(winner);
});

test.each([
  ['update_where: {amount: "!="}', /the comparison "!=" is not supported/],
  ['update_where: {amount: ">", id: ">"}', /several columns are not supported/],
  ['on_conflict: nothing\nconditional_upsert_column: amount', /both say which row of a key wins/],
])('%s is refused by name', (keys, expected) => {
  expect(refusal(withSinkKeys(keys))).toMatch(expected);
});
