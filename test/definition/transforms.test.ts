// biome-ignore-all lint/suspicious/noTemplateCurlyInString: pipeline files name variables so
import { expect, test } from 'vitest';
import { withCredentials, withoutCredentials } from '../../src/control/secrets/masking.ts';
import { secretsOf } from '../../src/control/secrets/secrets.ts';
import { takeVariables } from '../../src/control/secrets/variables.ts';
import { parseDeclaredType } from '../../src/definition/declared-type.ts';
import { resolveHttp } from '../../src/definition/http.ts';
import { edited, load, refusal } from './helpers.ts';

const file = (keys) => edited('transforms:', `transforms:\n  node: {${keys}}`);
const nodeOf = (keys) => load(file(keys)).transforms[0];
const HANDLER = 'type: handler, from: LARGE, url: "https://api.invalid/x"';
const TABLE = 'type: dynamicTable, backend_entity_name: pools';

test.each([
  [HANDLER, { from: 'large', headers: {}, payloadVersion: 0, batchSize: 100, oneRowPerRequest: false }],
  [
    `${HANDLER}, headers: {X-Id: 7}, payloadColumns: [a], one_row_per_request: "true", payload_version: 1,
      schema_override: {a: null, b: BIGINT NOT NULL}`,
    {
      headers: { 'X-Id': '7' },
      payloadColumns: ['a'],
      oneRowPerRequest: true,
      payloadVersion: 1,
      schemaOverride: { a: null, b: { type: { kind: 'int64' }, notNull: true } },
    },
  ],
  ['type: script, from: large, language: TypeScript, script: "`${x}`"', { language: 'typescript', schema: null }],
  [
    `${TABLE}, backend_type: postgres, secret_name: db, cache: true`,
    { sql: null, postgres: { secretName: 'DB', schema: 'streamling', table: 'pools', refreshMs: 1000 } },
  ],
  [`${TABLE}, backend_type: InMemory, sql: SELECT id FROM large`, { postgres: null }],
  ['type: throttle, from: large, min_batch_interval: 30min', { maxBatchSize: null, minBatchIntervalMs: 1_800_000 }],
  ['type: throttle, from: large, min_batch_interval: "10000"', { minBatchIntervalMs: 10_000 }],
])('transform %# is typed', (keys, expected) => {
  expect(nodeOf(keys)).toMatchObject(expected);
});

test.each([
  ['decimal', { kind: 'wide' }],
  ['DECIMAL(38, 18)', { kind: 'decimal', precision: 38, scale: 18 }],
  ['Utf8', { kind: 'text' }],
  ['TIMESTAMP_LTZ(3)', { kind: 'timestamp' }],
  [
    'ARRAY<ROW<a DECIMAL(9,2), `b` INT NOT NULL>>',
    { item: { fields: [{ type: { scale: 2 } }, { name: 'b', type: { kind: 'int32' } }] } },
  ],
])('%s is a type', (typed, type) => {
  expect(parseDeclaredType(typed)).toMatchObject({ type, notNull: false });
});

test.each([
  [file('type: handler, from: large, url: host/hunter2'), /url: must be a URL/],
  [file(`${HANDLER}, headers: {A: "hunter2\\r\\nB: c"}`), /holds a character that HTTP forbids/],
  [file(`${HANDLER}, headers: {A: hunter2, a: x}`), /names a header twice/],
  [file(`${HANDLER}, headers: {A: "***"}`), /stands for a value that was masked/],
  [file(`${HANDLER}, headers: {A: "\${KEY:-hunter2}"}`), /a variable is malformed/],
  [file(`${HANDLER}, schema_override: {a: strin}`), /schema_override.a: "strin" is not a type/],
  [file(`${HANDLER}, batch_size: 0`), /is not a whole number from 1/],
  [file(`${TABLE}, backend_type: Postgres`), /secret_name: is missing/],
  [file(`${TABLE}, backend_type: InMemory`), /sql: is missing/],
  [file('type: throttle, from: large, min_batch_interval: soon'), /is not a duration/],
  [edited('large_transfers', '${TABLE}'), /table: \$\{TABLE\} is not filled in here/],
  [edited('1000000', "'${LEAST}'"), /16:23: transforms.large.sql: \$\{LEAST\} is not filled in here/],
])('bad transform %# is refused with its cause, and no credential', (text, expected) => {
  expect(refusal(text)).toMatch(expected);
  expect(refusal(text)).not.toContain('hunter2');
});

const CALLER = `type: handler, from: large, url: "https://\${HOST}/x?key=\${KEY}", secret_name: auth,
    headers: {Authorization: "Bearer \${TOKEN}"}`;
const ENV = { HOST: 'Api.invalid', KEY: 'k/1', TOKEN: 'hunter2' };
const AUTH = '{"type":"httpauth","secretKey":"X-Key","secretValue":"swordfish"}';

test('variables and an httpauth secret are filled in, and kept out of messages', () => {
  const definition = load(file(CALLER));
  expect(secretsOf(definition)).toEqual(['AUTH', 'MY_DB']);
  const secrets = { AUTH, ...takeVariables(definition, { ...ENV, OTHER: 'x' }) };
  expect(Object.keys(secrets)).toHaveLength(4);
  const { url, headers, hide } = resolveHttp(definition.transforms[0], (name) => secrets[name]);
  expect(url).toBe('https://Api.invalid/x?key=k/1');
  expect(headers).toEqual({ authorization: 'Bearer hunter2', 'x-key': 'swordfish' });
  expect(hide(`${url} api.invalid k%2F1 hunter2 swordfish: 401`)).toBe('*** *** *** *** ***: 401');
});

test('an unset variable is an error, also in the address of an ABI', () => {
  expect(() => takeVariables(load(file(CALLER)), { ...ENV, KEY: '' })).toThrow('node.url: the variable KEY is not set');
  const fetching = load(edited('id, amount', "_gs_fetch_abi('https://abi.invalid/?k=${ABI}', 'raw')"));
  expect(() => takeVariables(fetching, {})).toThrow('large.sql: the variable ABI is not set');
});

test('a shown handler has its variables, and no credential that was written out', () => {
  const node = { url: 'https://h.invalid/x?a=hunter2&b=${B}', headers: { A: 'hunter2', B: 'Bearer ${B}', sql: 42 } };
  const shown = withoutCredentials({ node });
  expect(shown.node).toEqual({
    url: expect.stringMatching(/^https:\/\/h.invalid\/\*\*\*\?a=\*\*\*&b=\$\{B\}#\w{4}$/),
    headers: { A: '***', B: 'Bearer ${B}', sql: '***' },
  });
  expect(withCredentials(shown, { node })).toEqual({ node });
});
