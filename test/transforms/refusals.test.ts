import { describe, expect, test } from 'vitest';
import { NODES_MAX } from '../../src/definition/definition.ts';
import { PURE_FUNCTIONS } from '../../src/transforms/functions/names.ts';
import { STEPS_MAX } from '../../src/transforms/relations/query.ts';
import { NESTING_MAX, SQL_BYTES_MAX } from '../../src/transforms/syntax/syntax.ts';
import { engine, evaluate, problemOf } from './support.ts';

const selecting = (expression) => `SELECT id, ${expression} AS v FROM t`;

test.each([
  [selecting('geomean(log_index)'), /geomean is not allowed/],
  ['SELECT DISTINCT id FROM t', /^DISTINCT/],
  ['SELECT DISTINCT ON (address) id FROM t', /^DISTINCT/],
  [selecting('row_number() OVER ()'), /window function row_number/],
  ['SELECT id FROM t QUALIFY row_number() OVER () = 1', /^QUALIFY/],
  ['SELECT id FROM t ORDER BY id', /^ORDER BY/],
  ['SELECT id FROM t LIMIT 1', /^LIMIT/],
  ['SELECT id FROM t LIMIT 1%', /^LIMIT/],
  ['SELECT id FROM (SELECT id FROM t OFFSET 1)', /OFFSET/],
  ['WITH unread AS (SELECT id FROM t LIMIT 1) SELECT id FROM t', /^LIMIT/],
  ['SELECT id FROM t UNION ALL SELECT id FROM t LIMIT 1', /^LIMIT/],
  ['SELECT id FROM t USING SAMPLE 1', /^Sampling/],
  ['SELECT id FROM t TABLESAMPLE 10%', /^Sampling/],
  [selecting('(SELECT 1)'), /subquery/],
  ['SELECT id FROM t WHERE id IN (SELECT id FROM t)', /subquery/],
  ['SELECT id FROM t UNION SELECT id FROM t', /^UNION without ALL/],
  ['SELECT id FROM t UNION ALL BY NAME SELECT id FROM t', /^UNION BY NAME/],
  ['SELECT id FROM t EXCEPT ALL SELECT id FROM t', /^EXCEPT/],
  ['SELECT id FROM t INTERSECT SELECT id FROM t', /^INTERSECT/],
  ['WITH RECURSIVE r AS (SELECT id FROM t UNION ALL SELECT id FROM r) SELECT id FROM r', /RECURSIVE/],
  ['SELECT * FROM t PIVOT (count(*) FOR log_index IN (1))', /^PIVOT/],
  ["SELECT 'a' AS id", /no FROM/],
  ['SELECT * FROM (VALUES (1)) v(id)', /^VALUES/],
  ...['now()', 'random()', 'uuid()', 'current_date', 'CURRENT_TIMESTAMP', 'localtimestamp', 'current_localtime()'].map(
    (expression) => [selecting(expression), /depends on the time or on chance/],
  ),
  [selecting('unix_timestamp()'), /^unix_timestamp with no argument/],
  [selecting('ago(INTERVAL 1 DAY)'), /^ago /],
  [selecting('pg_postmaster_start_time()'), /pg_postmaster_start_time is not allowed/],
  [selecting("current_setting('threads')"), /current_setting is not allowed/],
  ["SELECT * FROM read_csv('rows.csv')", /table function read_csv/],
  ["SELECT * FROM 'rows.csv'", /no source or transform named rows.csv/],
  ['SELECT * FROM information_schema.tables', /no source or transform/],
  ['SELECT * FROM `_cm_raw:t`', /no source or transform/],
  [selecting('gs_solana_get_accounts(id)'), /Goldsky's function gs_solana_get_accounts/],
  [selecting('_cm_block'), /no column _cm_block/],
  [selecting('t._cm_block'), /no column _cm_block/],
  [selecting('to_json(t)'), /no column t\./],
  [selecting('_cm_hex_to_wide(id)'), /_cm_hex_to_wide is not allowed/],
  [selecting('#12'), /by position/],
  [selecting('struct_pack(*COLUMNS(*))'), /COLUMNS|UNPACK/],
  ["SELECT COLUMNS('.*') FROM t", /^COLUMNS/],
  ["SELECT * LIKE '%' FROM t", /COLUMNS/],
  ['SELECT * EXCLUDE (_cm_block) FROM t', /no column _cm_block/],
  ['SELECT * RENAME (amount AS _cm_block) FROM t', /only EXCLUDE/],
  ['SELECT id, 1 AS _CM_block FROM t', /reserved/],
  ['WITH w(_cm_item) AS (SELECT id FROM t) SELECT * FROM w', /reserved/],
  ["SELECT id FROM t WHERE _gs_op = 'i'", /^_gs_op/],
  ['SELECT id, _gs_op AS op FROM t', /^_gs_op/],
  ["SELECT id, 'i' AS _gs_op FROM t", /^_gs_op/],
  ['SELECT _gs_op FROM t', /no columns/],
  ['SELECT *, lower(address) AS ADDRESS FROM t', /two columns named ADDRESS/],
  ['SELECT id, amount + 1 FROM t', /Column 2 has no name/],
  ['SELECT id, 0x1f FROM t', /hex value needs quotes/],
  ['SELECT id FROM t WHERE amount', /true or false/],
  ['SELECT id FROM t UNION ALL SELECT id, amount FROM t', /1 columns with one of 2/],
  ['SELECT id FROM t UNION ALL SELECT log_index FROM t', /mixes VARCHAR and BIGINT/],
  [selecting('lower(log_index)'), /lower\(BIGINT\)/],
  [selecting('$1'), /parameter/],
  [selecting('INTERVAL 1 DAY'), /v has the type INTERVAL/],
  [selecting('CAST(amount AS DECIMAL(200, 100))'), /to 76 places/],
  [selecting('CAST(id AS nonsense)'), /nonsense/],
  [selecting("FROM_UNIXTIME(1, 'QQQ')"), /QQQ is not supported/],
  ['SELECT id FROM t; SELECT id FROM t', /one SELECT/],
  ['DELETE FROM t', /one SELECT/],
  ['WITH d AS (DELETE FROM t RETURNING id) SELECT * FROM d', /SELECT/],
  ['-- nothing', /one SELECT/],
])('%s', async (sql, message) => {
  expect(await problemOf(sql)).toMatchObject({
    path: ['transforms', 'x', 'sql'],
    message: expect.stringMatching(message),
  });
});

describe('a problem points at its place', () => {
  test.each([
    ["SELECT 'é😀' AS id, amont FROM t", 'amont', 'Did you mean amount?'],
    ["SELECT 'é😀' AS id FROM tt", 'tt', 'Did you mean t?'],
    ["SELECT 'é😀' AS id, lowr(id) AS v FROM t", 'lowr', 'Did you mean lower?'],
    ["SELECT 'é😀' AS id, 1 + gcd(amount, 2) AS v FROM t", 'gcd', 'cast it to DOUBLE if rounding is fine'],
    [
      "SELECT CAST(['é'] AS ARRAY /* 😀 */ <STRING>) AS id, MAP['a', amont]['a'] AS v FROM t",
      'amont',
      'Did you mean amount?',
    ],
    ["SELECT json_object(KEY 'é' VALUE 1 ABSENT ON NULL) AS id FROM WHERE", 'WHERE', 'backticks'],
    ["SELECT 'é😀' AS id FROM t WHERE id SIMILAR TO 'a'", 'SIMILAR', 'REGEXP'],
    ["SELECT 'é😀' AS id, lpad(id, id, id) AS v FROM t", 'lpad', 'lpad(text, int, text)'],
    ["SELECT 'é😀' AS id, CAST(to_timestamp(1) AS BIGINT) AS v FROM t", 'CAST', 'EPOCH'],
    ["SELECT 'é😀' AS id FROM WHERE", 'WHERE', 'backticks'],
  ])('%s', async (sql, place, hint) => {
    expect(await problemOf(sql)).toMatchObject({ offset: sql.indexOf(place), hint: expect.stringContaining(hint) });
  });

  test('in a transform that another reads', async () => {
    const transforms = { outer: 'SELECT * FROM early', early: 'SELECT nope FROM t' };
    expect(await problemOf({ transforms })).toMatchObject({ path: ['transforms', 'early', 'sql'], offset: 7 });
  });

  test('a cycle is named', async () => {
    const transforms = { a: 'SELECT * FROM b', b: 'SELECT * FROM c', c: 'SELECT * FROM B' };
    expect((await problemOf({ transforms })).message).toContain('b reads c reads b');
  });

  test('an unknown input of a sink', async () => {
    expect(await problemOf({ sink: { from: 'tt' } })).toMatchObject({ path: ['sinks', 'out', 'from'] });
  });

  test('names that differ only in case', async () => {
    expect(await problemOf({ transforms: { T: 'SELECT * FROM t' } })).toMatchObject({ path: ['transforms', 'T'] });
  });
});

describe('limits', () => {
  const nested = (name, depth, rest = '') => `${`${name}(`.repeat(depth)}id${`${rest})`.repeat(depth)}`;

  test.each([
    ['size', selecting(`'${'x'.repeat(SQL_BYTES_MAX)}'`), /longer than/],
    ['calls', selecting(nested('lower', NESTING_MAX + 1)), /nested/],
    ['a chain of operators', selecting(`1${' + 1'.repeat(20_000)}`), /nested|depth/],
    ['brackets', selecting(nested('', 20_000)), /nested|depth/],
    ['functions that copy their argument', selecting(nested('nullif', 40, ", 'a'")), /nested/],
  ])('%s', async (_, sql, message) => {
    expect((await problemOf(sql)).message).toMatch(message);
  });

  test('nesting just below the limit runs', async () => {
    expect(await evaluate(`amount${' * 1'.repeat(NESTING_MAX - 5)}`, 3n)).toEqual(['3']);
  });

  const cases = (depth, subject = 'log_index', between = '') =>
    `${`CASE ${between}`.repeat(depth)}${subject}${' WHEN 0 THEN 1 WHEN 1 THEN 0 END'.repeat(depth)}`;

  test.each([
    ['plainly', cases(60)],
    ['behind comments and strings', cases(60, 'log_index', "/* when end */ length('when end') + ")],
    ['behind other quotes', cases(60, 'log_index', "/* /* */ when */ length($a$ when $a$ || e'\\' when') + ")],
    ['behind names that are keywords', cases(60, 'log_index', '{end: 1}.end + t.when + ')],
  ])('CASE in its own subject, %s', async (_, expression) => {
    const sql = selecting(expression);
    const fourth = [...sql.matchAll(/CASE/g)][3].index;
    expect(await problemOf(sql)).toMatchObject({ offset: fourth, message: expect.stringMatching(/CASE is nested/) });
  });

  test('a long subject with many WHENs', async () => {
    const sql = selecting(`CASE id || '${'x'.repeat(100_000)}' ${"WHEN 'a' THEN 1 ".repeat(10_000)} END`);
    expect((await problemOf(sql)).message).toMatch(/repeated for each WHEN/);
  });

  test('CASE runs three deep in its subject, and deeper elsewhere', async () => {
    expect(await evaluate(cases(3))).toEqual([1]);
    expect(await evaluate(`${'CASE log_index WHEN 1 THEN 1 ELSE '.repeat(30)}7${' END'.repeat(30)}`)).toEqual([7]);
  });

  test('steps', async () => {
    const chain = Array.from({ length: STEPS_MAX + 1 }, (_, index) => [`n${index + 1}`, `FROM n${index}`]);
    const pipeline = { sources: { n0: 'base.logs' }, transforms: Object.fromEntries(chain) };
    expect((await problemOf(pipeline)).message).toMatch(/steps from its source/);
  });

  test('nodes', async () => {
    const transforms = Object.fromEntries(Array.from({ length: NODES_MAX }, (_, index) => [`n${index}`, 'FROM t']));
    expect((await problemOf({ transforms })).message).toMatch(/at most/);
  });
});

test('every function on the list is, in this DuckDB, a scalar one of its arguments alone', async () => {
  const catalog = await engine.all(
    'SELECT function_name AS name, function_type AS kind, stability, macro_definition AS body FROM duckdb_functions()',
  );
  const impure = catalog.filter(({ kind, stability }) => kind === 'scalar' && stability !== 'CONSISTENT');
  const callsImpure = new RegExp(
    `\\b(${impure
      .map(({ name }) => name)
      .filter((name) => name !== 'error')
      .join('|')}|current_\\w+)\\b`,
  );
  const isPure = ({ kind, stability, body }) =>
    kind === 'macro' ? !callsImpure.test(body) : kind === 'scalar' && stability === 'CONSISTENT';
  const faulty = [...PURE_FUNCTIONS].filter((name) => {
    const forms = catalog.filter((form) => form.name === name && form.kind !== 'table');
    return forms.length === 0 || !forms.every(isPure);
  });
  expect(faulty).toEqual([]);
});
