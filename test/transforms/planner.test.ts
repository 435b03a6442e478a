import { describe, expect, test } from 'vitest';
import { DATASETS } from '../../src/datasets/datasets.ts';
import { rawInput } from '../../src/transforms/plan.ts';
import {
  address,
  bound,
  capitals,
  engine,
  log,
  MAX,
  plan,
  problemOf,
  run,
  runWithPosition,
  selectRaw,
  TOKEN,
  TRANSFER,
  word,
} from './support.ts';

const RAW = [log(1, 0, 5n), log(1, 1, MAX), log(2, 0, 7n, { address: address(1) })];
const idOf = (block, index) => `log_${word(0xb000 + block)}_${index}`;
const namesOf = async (pipeline) => (await plan(pipeline)).outputs[0].columns.map(({ name }) => name);

describe('projection and filter', () => {
  test.each(DATASETS)('a sink straight on $name gets the columns of the dataset', async (dataset) => {
    const planned = await plan({ sources: { s: `base.${dataset.name}` } });
    expect(planned.outputs[0]).toMatchObject({ key: ['id'], keyScope: 'row', sources: ['s'] });
    expect(planned.outputs[0].columns).toEqual(dataset.columns.map(({ name, type }) => ({ name, type })));
    expect(await runWithPosition(planned, [])).toEqual([]);
  });

  test('transforms chain in any order, and rows keep their position', async () => {
    const transforms = {
      last: 'select ID, `the value` as value from FIRST f where f.block_number = 1; -- done',
      first: '/* all */ SELECT t.*, amount AS `the value` FROM t',
    };
    const rows = await runWithPosition(await plan({ transforms, sink: { from: 'last' } }), RAW);
    const position = { _cm_time: 1_700_000_001n, _cm_block: 1n, _cm_transaction: 0n, _cm_branch: 0n };
    expect(rows).toEqual([
      { id: idOf(1, 0), value: '5', ...position, _cm_item: 0n },
      { id: idOf(1, 1), value: String(MAX), ...position, _cm_item: 1n << 31n },
    ]);
  });

  test.each([
    'SELECT id, data FROM base.logs',
    'SELECT logs.id, BASE.LOGS.data FROM Base.Logs',
    'SELECT id, `data` FROM `base.logs`',
    '\uFEFFSELECT id,\r\n  data\r\nFROM base.logs;\r\n',
    "WITH a AS (SELECT * FROM base.logs), b(id, data) AS (SELECT id, data || '' FROM a) SELECT * FROM b",
    'SELECT q.* FROM (SELECT id, data, _gs_op FROM base.logs) q',
    'SELECT * EXCLUDE (Topics, _gs_op) FROM (SELECT id, data, topics FROM base.logs)',
    'SELECT id, l.s.data FROM (SELECT id, {data: data} AS s FROM base.logs) l',
  ])('%j', async (sql) => {
    const rows = await run({ sources: { 'base.logs': 'base.logs' }, transforms: { x: sql } }, RAW.slice(0, 1));
    expect(rows).toEqual([{ id: idOf(1, 0), data: word(5) }]);
  });

  test('keywords and odd text can be names and values', async () => {
    const names = ['timestamp', 'value', 'input', 'output', 'function', 'interval', 'a"b', "c'd; --", 'é'];
    const first = `SELECT id, ${names.map((name) => `'it''s \\' AS \`${name}\``)} FROM t`;
    const second = `SELECT id, timestamp, value, input, output, function, interval, \`a"b\`, "c'd; --", é FROM first`;
    const [row] = await run({ transforms: { first, second } }, RAW);
    expect(row).toEqual({ id: idOf(1, 0), ...Object.fromEntries(names.map((name) => [name, "it's \\"])) });
  });

  test('a WITH name hides an input only after it is defined', async () => {
    const x = 'WITH t AS (SELECT id FROM t WHERE amount = 7) SELECT * FROM t';
    expect(await run({ transforms: { x } }, RAW)).toEqual([{ id: idOf(2, 0) }]);
  });

  test('a column of NULLs takes the type that a later step gives it', async () => {
    const a = 'SELECT id, amount, NULL AS n, [] AS l FROM t UNION ALL SELECT id, amount, NULL, [] FROM t';
    const b = `SELECT id, coalesce(n, 'x') AS c, lower(n) AS d, coalesce(n, amount) AS e, coalesce(l[1], 'y') AS f,
      CAST(n AS DATE) AS g, n, l FROM a WHERE n OR true`;
    const [row] = await run({ transforms: { a, b } }, RAW);
    expect(row).toMatchObject({ c: 'x', d: null, e: '5', f: 'y', g: null, n: null, l: '[]' });
  });

  test('_gs_op is dropped', async () => {
    const transforms = { a: 'SELECT id, _gs_op FROM t', b: 'SELECT a._GS_OP, *, _gs_op AS _gs_op FROM a' };
    expect(await namesOf({ transforms })).toEqual(['id']);
  });

  test('only the sources that a sink reads are planned', async () => {
    const sources = { idle: 'base.blocks', t: 'base.logs' };
    expect((await plan({ sources })).sources.map(({ name }) => name)).toEqual(['t']);
  });

  test('an amount that is not read is not decoded', async () => {
    const explain = async (sql) => {
      const planned = await plan({ transforms: { a: 'SELECT * FROM t', b: sql } });
      return JSON.stringify(await engine.all(`EXPLAIN (FORMAT json) ${bound(planned, RAW)}`));
    };
    expect(await explain('SELECT id, amount FROM a UNION ALL SELECT id, amount FROM a')).toContain('amount');
    expect(await explain('SELECT id FROM a UNION ALL SELECT id FROM a')).not.toMatch(/amount|_cm_hex_digits/);
  });

  test('a condition is not tried on rows that an earlier step left out', async () => {
    const nft = log(3, 0, 0n, { data: '0x', topic3: word(1) });
    const transforms = {
      small: 'SELECT * FROM t WHERE amount < 100',
      x: 'SELECT amount AS id FROM small WHERE amount * amount > 30 AND CAST(amount AS INT) > 0',
    };
    const raw = [nft, ...Array.from({ length: 50 }, (_, index) => log(1, index, MAX)), log(2, 0, 7n)];
    expect(await run({ transforms }, raw)).toEqual([{ id: '7' }]);
  });
});

describe('UNION ALL', () => {
  test('branches are counted in the order written, through chained unions and across chains', async () => {
    const sources = { a: 'base.erc20_transfers', b: 'ethereum.erc20_transfers' };
    const transforms = {
      two: "SELECT id, 'a' AS side FROM a UNION ALL SELECT id, 'b' FROM b",
      x: "SELECT id, side || '1' AS side FROM two UNION ALL (SELECT id, side || '2' FROM two)",
    };
    const planned = await plan({ sources, transforms });
    const rows = await runWithPosition(planned, { a: [log(1, 0)], b: [log(1, 0)] });
    expect(rows.map((row) => `${row.side} ${row._cm_branch >> 32n}`)).toEqual(['a1 0', 'b1 1', 'a2 2', 'b2 3']);
    expect(planned.outputs[0].sources).toEqual(['a', 'b']);
  });

  test('columns take a common type', async () => {
    const x = `SELECT id, amount, 1 AS n, NULL AS note FROM t WHERE amount > 7
      UNION ALL SELECT id, 1e18, 2.5, 'x' FROM t WHERE amount > 7`;
    expect(await run({ transforms: { x } }, RAW)).toMatchObject([
      { amount: String(MAX), n: 1, note: null },
      { amount: '1000000000000000000', n: 2.5, note: 'x' },
    ]);
  });

  const doubling = (steps) => ({
    transforms: Object.fromEntries(
      Array.from({ length: steps }, (_, index) => {
        const input = index === 0 ? 't' : `s${index - 1}`;
        return [`s${index}`, `SELECT id FROM ${input} UNION ALL SELECT id FROM ${input}`];
      }),
    ),
  });

  test('the text grows with the steps, not with the branches', async () => {
    const [short, long] = [await plan(doubling(3)), await plan(doubling(6))];
    expect(long.outputs[0].query.length).toBeLessThan(2 * short.outputs[0].query.length);
    expect(await runWithPosition(long, [log(1, 0)])).toHaveLength(64);
  });

  test('too many branches are refused', async () => {
    expect((await problemOf(doubling(40))).message).toMatch(/more than \d+ SELECTs/);
  });
});

describe('hex in any letter case', () => {
  const token = capitals(TOKEN);
  const transforms = {
    renamed: 'SELECT id, address AS token, topics FROM t',
    mixed: `SELECT id, CASE WHEN token = '${address(1)}' THEN 'ETH' ELSE token END AS asset, token, topics FROM renamed`,
  };

  test.each([
    [`token = '${token}'`, 2],
    [`'${TOKEN.toUpperCase()}' = token`, 2],
    [`token <> '${token}'`, 1],
    [`token IN ('${token}', '${address(9)}')`, 2],
    [`token NOT IN ('${token}')`, 1],
    [`token IS DISTINCT FROM '${token}'`, 1],
    [`lower(token) = '${token}'`, 2],
    [`token = concat('0x', '${token.slice(2)}')`, 2],
    [`token LIKE '%ABCDEF'`, 2],
    [`topics LIKE '${capitals(TRANSFER)}%'`, 3],
    [`topics NOT LIKE '${capitals(TRANSFER)}%'`, 0],
    [`'0x' || substr(SPLIT_INDEX(topics, ',', 1), 27) = '${capitals(address(0xaa))}'`, 3],
    [`string_split(topics, ',')[1] = '${capitals(TRANSFER)}'`, 3],
    [`CASE token WHEN '${token}' THEN true END`, 2],
    [`upper(token) = '${TOKEN.toUpperCase()}'`, 2],
    [`asset = '${token}'`, 2],
    ["asset = 'ETH'", 1],
    ["asset = 'eth'", 0],
  ])('%s', async (condition, count) => {
    const x = `SELECT id FROM mixed WHERE ${condition}`;
    expect(await run({ sources: { t: 'base.logs' }, transforms: { ...transforms, x } }, RAW)).toHaveLength(count);
  });
});

describe('a condition that can fail is tried only on the rows that the ones before it let through', () => {
  const raw = `SELECT * REPLACE (n AS log_index, if(n % 3 = 0, '12', 'nonsense') AS address)
    FROM (${selectRaw('logs', [log(1, 0)])}), range(60000) r (n)`;
  const GUARD = "regexp_like(reverse(address) || id, '^21')";

  test.each([
    'CAST(lower(address) AS NUMERIC) > 0',
    'lower(address) > 0',
    'CAST(address AS BIGINT) * amount > 0',
    'to_u256(lower(address)) > 0',
    'array_any_match([address], x -> CAST(x AS DOUBLE) > 0)',
    'parse_json(lower(address)) IS NOT NULL',
  ])('%s', async (condition) => {
    for (const x of [
      `SELECT id FROM t WHERE ${GUARD} AND ${condition}`,
      `SELECT id FROM (SELECT * FROM t WHERE ${GUARD}) WHERE ${condition}`,
      `SELECT id FROM t, UNNEST(IF(${GUARD}, [1], [])) WHERE ${condition}`,
      `SELECT id FROM t JOIN (SELECT id FROM t WHERE ${GUARD}) USING (id) WHERE ${condition}`,
    ]) {
      const [{ query }] = (await plan({ transforms: { x } })).outputs;
      const counting = `WITH ${rawInput('t')} AS NOT MATERIALIZED (${raw}) SELECT count(*) AS n FROM (${query})`;
      expect.soft(await engine.all(counting).catch(String), x).toEqual([{ n: 20_000n }]);
    }
  });
});
