import { expect, test } from 'vitest';
import { checkColumns, createSink } from '../../src/sinks/create-sink.ts';
import { columnsOf, expectFailure, postgresTable } from './rig.ts';

const named = (...names) => columnsOf(Object.fromEntries(names.map((name) => [name, 'text'])));
const postgres = (more = {}) => postgresTable('t', { name: 'out', ...more });
const LONG = 'é'.repeat(32);

test('accepts names of 63 bytes, and real types', () => {
  const schemaOverride = { a: 'numeric(78, 0)[]', b: 'timestamp with time zone', c: 'app."Side"' };
  expect(checkColumns(postgres({ schemaOverride }), named('a', 'b', 'c', `${'é'.repeat(31)}x`))).toEqual([]);
  expect(checkColumns({ type: 'sqlite', name: 'out', table: LONG }, named(LONG, 'xmin'))).toEqual([]);
});

test.each([
  [postgres(), [LONG], 'from', /takes 64 bytes/],
  [postgres({ table: LONG }), ['id'], 'table', /takes 64 bytes/],
  [postgres({ schema: LONG }), ['id'], 'schema', /takes 64 bytes/],
  [postgres({ schema: 'pg_temp' }), ['id'], 'schema', /reserved/],
  [postgres({ schema: 'chainmirror', table: 'positions' }), ['id'], 'table', /bookkeeping/],
  [postgres({ table: '_chainmirror_positions' }), ['id'], 'table', /reserved/],
  [postgres(), ['xmin'], 'from', /for itself/],
  [postgres(), Array.from({ length: 1601 }, (_, index) => `c${index}`), 'from', /at most 1600/],
  [postgres({ schemaOverride: { amuont: 'text' } }), ['amount'], 'schema_override.amuont', /Did you mean amount/],
  [postgres({ schemaOverride: { id: 'text); DROP TABLE x; --' } }), ['id'], 'schema_override.id', /not the name of/],
  [{ type: 'sqlite', name: 'out', table: 'SQLite_x' }, ['id'], 'table', /reserved/],
])('finds problem %#', (definition, names, path, cause) => {
  const [problem, ...others] = checkColumns(definition, named(...names));
  expect(problem.path.join('.')).toBe(`sinks.out.${path}`);
  expect(`${problem.message} ${problem.hint}`).toMatch(cause);
  expect(others).toEqual([]);
});

test('no sink is made with a problem or a malformed secret', async () => {
  await expectFailure(createSink(postgres(), { columns: named(LONG) }), 'critical', /64 bytes/);
  await expectFailure(createSink(postgres(), { columns: named('id'), secret: () => '' }), 'critical', /secret DB/);
});
