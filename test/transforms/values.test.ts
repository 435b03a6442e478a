import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { capitals, evaluate, log, MAX, plan, problemOf, run, TOKEN } from './support.ts';

const ETHER = 10n ** 18n;
const ODD = ETHER + 1n;

test.each([
  ['7 / 2', 3],
  ['-7 / 2', -3],
  ['block_number / 2', 3n],
  ['7 / 2.0', 3.5],
  [`(address, amount) <> ('${capitals(TOKEN)}', ${ODD})`, false],
  [`(address, amount) IN (('${capitals(TOKEN)}', ${ODD}))`, true],
  [`(address, log_index) NOT IN (('${capitals(TOKEN)}', 1), ('${TOKEN}', NULL))`, null],
  ...['1 / 0', '1 % 0', '1.0 / 0', '1e0 / (log_index * 0)', '1e0 % 0', 'amount / 0', 'amount % 0', 'amount / 0e0'].map(
    (sql) => [sql, null],
  ),
  ['1e308 * block_number', null],
  ['CAST(2.7 AS INT)', 2],
  ['CAST(-2.7e0 AS BIGINT)', -2n],
  ["CAST('2.7' AS INT)", 2],
  ["CAST('0x1f' AS INT)", 31],
  ['CAST([2.7, NULL] AS INT[])', '[2,null]'],
  ["CAST('[2.7]' AS INT[])", '[2]'],
  ['CAST(2.7 AS NUMERIC)', '3'],
  ['CAST(1e30 AS NUMERIC)', String(10n ** 30n)],
  [`TRY_CAST('${ETHER}' AS NUMERIC)`, String(ETHER)],
  [`CAST('${MAX}' AS DECIMAL(78))`, String(MAX)],
  ['CAST(amount AS NUMERIC(100))', String(ODD)],
  ['CAST(amount AS DECIMAL(78, 0))', String(ODD)],
  ['CAST(CAST(amount AS DECIMAL(38, 2)) AS STRING)', `${ODD}.00`],
  ['CAST(amount AS BIGINT)', ODD],
  ['TRY_CAST(amount AS INT)', null],
  [`TRY_CAST('${MAX + 1n}' AS NUMERIC)`, null],
  ['COALESCE(TRY_CAST(id AS NUMERIC), -999)', '-999'],
  ['CAST(amount AS HUGEINT) * CAST(amount AS UHUGEINT) * 1000', String(ODD * ODD * 1000n)],
  ['amount / 1e18', 1],
  ['amount / pow(10, 6)', 1e12],
  ['amount * 1e18', String(ODD * ETHER)],
  ['pow(10, 30) * amount', String(ODD * 10n ** 30n)],
  ['amount + 1e0', String(ODD + 1n)],
  ['amount * 0.5', '500000000000000000.5'],
  ['amount * 1e-18', 1],
  ['amount * sqrt(4)', 2e18],
  ['amount * 1e0 / 4', '250000000000000000.250000000000000000'],
  ['amount / 1000000000000000000', '1.000000000000000001'],
  ['amount / 1000000000000000000.0', '1.000000000000000001'],
  ['CAST(amount AS DECIMAL(78, 18)) / 1e18', '1.000000000000000001'],
  ['CAST(amount AS DECIMAL(78, 18)) / POWER(10, 18)', '1.000000000000000001'],
  ['CAST(amount AS DECIMAL(38, 0)) / 1000', '1000000000000000.001000000000000000'],
  ["CAST('-0.05' AS DECIMAL(78, 3))", '-0.050'],
  ['TRY_CAST(id AS DECIMAL(78, 3))', null],
  ['CAST(amount / 1e19 AS DECIMAL(50, 2))', '0.10'],
  ['CAST(amount * -0.7 AS BIGINT)', -700000000000000000n],
  ['CAST(amount * 0.5 AS DOUBLE)', 5e17],
  ['COALESCE(NULL, amount, 0.5)', `${ODD}.0`],
  ['CASE WHEN true THEN amount ELSE amount / 1e9 END', 1e18],
  ['amount > sqrt(1e36)', true],
  ['amount * 0.5 IN (1, 500000000000000000.5)', true],
  ["amount || '' > 1e18", true],
  ["amount || '' IN (0, 1)", false],
  ['sqrt(amount)', 1e9],
  ['round(amount + 49, -2)', String(ETHER + 100n)],
  ['hex(amount)', ODD.toString(16).toUpperCase()],
  ['array_contains([amount], 1e18)', false],
  ['[10, 20][amount % 10 + 1]', 20],
  ['json_string([amount * 0.5])', '["500000000000000000.5"]'],
  ['[{a: amount * 0.5}, NULL]', '[{"a":"500000000000000000.5"},null]'],
  ['CAST(ROW(amount, [1]) AS ROW<a DECIMAL(78, 1), b ARRAY<STRING>>)', `{"a":"${ODD}.0","b":["1"]}`],
  ['+amount', String(ODD)],
  ['mod(amount, 10)', '1'],
  ['abs(-amount)', String(ODD)],
  ['sign(-amount)', -1],
  ['floor(amount)', String(ODD)],
  ['amount = 1e18', false],
  ['amount > 1e18', true],
  ['amount > 100 * 1e16', true],
  ['amount > pow(10, 18)', true],
  [`amount = '${ODD}'`, true],
  [`amount < ${'9'.repeat(500)}`, true],
  ['amount IN (1e18, 2.5)', false],
  ['amount NOT IN (1e18, NULL)', null],
  ['amount IS DISTINCT FROM 1e18', true],
  ['amount BETWEEN 0.5 AND 1e18', false],
  ['CASE amount WHEN 1e18 THEN 1 ELSE 0 END', 0],
  ['CASE WHEN true THEN amount ELSE 1e18 END', String(ODD)],
  ['COALESCE(amount, 0.0)', String(ODD)],
  ['IFNULL(amount, 1e0)', String(ODD)],
  ['IF(true, amount, 1e0)', String(ODD)],
  ['NULLIF(amount, 1e18)', String(ODD)],
  ['GREATEST(amount, 1e18)', String(ODD)],
  ['ARRAY[amount, 1e0][1]', String(ODD)],
  ["CONCAT('a', NULL)", null],
  ["CONCAT('a', 1, amount)", `a1${ODD}`],
  ["amount || ''", String(ODD)],
  ["SPLIT_INDEX('a,b', ',', 0)", 'a'],
  ["SPLIT_INDEX('a,,b', ',', 1)", ''],
  ...["'a,b', ',', 2", "'a,b', ',', -1", "'a,b', ',', -2", "'a,b', ',', NULL", "'', ',', 0"].map((list) => [
    `SPLIT_INDEX(${list})`,
    null,
  ]),
  ["REGEXP_REPLACE('aa', 'a', 'b')", 'bb'],
  ["TRIM(LEADING '0' FROM '0010')", '10'],
  ['CARDINALITY([1, 2])', 2n],
  ['array_transform([amount], id -> id * 2)', `["${ODD * 2n}"]`],
  ['transform([[1], [2, 3]], x -> transform(x, y -> y + x[1]))', '[[2],[4,5]]'],
  ['list_filter([{a: 1}, {a: 0}], lambda x: x.a > log_index)', '[{"a":1}]'],
  [
    '[array_any_match([1, NULL], x -> x = 1), any_match([1, NULL], x -> x = 2), any_match([1], x -> x = 2)]',
    '[true,null,false]',
  ],
  ['FROM_UNIXTIME(block_timestamp)', '2023-11-14 22:13:27'],
  ["FROM_UNIXTIME(block_timestamp, 'yyyy-MM-dd')", '2023-11-14'],
  ...[
    'TO_TIMESTAMP(FROM_UNIXTIME(block_timestamp))',
    'TO_TIMESTAMP(block_timestamp)',
    'TO_TIMESTAMP(CAST(block_timestamp AS NUMERIC))',
    "TO_TIMESTAMP('14.11.2023 22:13:27', 'dd.MM.yyyy HH:mm:ss')",
    'TO_TIMESTAMP_LTZ(block_timestamp, 0)',
    'TO_TIMESTAMP_LTZ(block_timestamp * 1000, 3)',
    "TIMESTAMPTZ '2023-11-15 00:13:27+02'",
    "CAST('2023-11-14 22:13:27' AS TIMESTAMP_LTZ(3))",
  ].map((sql) => [sql, new Date(1_700_000_007_000)]),
  ['to_json(amount)', `"${ODD}"`],
  ["json_object('a', amount)", `{"a":"${ODD}"}`],
  ['[[amount], NULL]', `[["${ODD}"],null]`],
  ['{a: amount, b: [1.50], c: 1e308 * 10, d: {e: 1}}', `{"a":"${ODD}","b":["1.50"],"c":null,"d":{"e":1}}`],
  ['CASE WHEN false THEN {a: amount} END', null],
  ['NULL', null],
])('%s', async (expression, expected) => {
  expect(await evaluate(expression, ODD)).toEqual([expected]);
});

test.each(['amount ** 2', 'amount & 255', 'amount >> 8', 'COALESCE([amount], [1e0])', "format('{}', amount)"])(
  '%s is refused, not rounded',
  async (expression) => {
    const { hint } = await problemOf(`SELECT id, ${expression} AS v FROM t`);
    expect(hint).toContain('cast it to DOUBLE if rounding is fine');
  },
);

test.each([
  ['amount / 1e18', [1e18, 1]],
  ['amount * 0.5', [`${ODD}.0`, '500000000000000000.5']],
])('a UNION ALL of a wide column and %s', async (other, expected) => {
  const x = `SELECT id, amount FROM t UNION ALL SELECT id, ${other} FROM t`;
  expect((await run({ transforms: { x } }, [log(1, 0, ODD)])).map(({ amount }) => amount)).toEqual(expected);
});

test.each([
  ['amount * 2', /does not fit 256 bits/],
  ['amount * 1e18', /does not fit 256 bits/],
  ['amount * 1.5', /does not fit 256 bits/],
  ['amount * 1.0 + 1', /does not fit 256 bits/],
  ['amount / 0.5', /does not fit 256 bits/],
  ['CAST(amount AS DECIMAL(38, 0))', /Could not convert/],
  ['u256_sub(0, 1)', /does not fit u256/],
  ['to_i256(amount)', /does not fit i256/],
  ["to_u256('-1')", /does not fit u256/],
  ['id > 0', /not a number/],
  ['amount + 1', /does not fit 256 bits/],
  ['[-amount - 1]', /does not fit 256 bits/],
  ['CAST(id AS NUMERIC)', /not a number/],
  ['CAST(amount AS BIGINT)', /Could not convert/],
])('%s fails, and the engine lives on', async (expression, message) => {
  await expect(evaluate(expression, MAX)).rejects.toThrow(message);
  expect(await evaluate('-amount', MAX)).toEqual([String(-MAX)]);
});

test.each([
  ['CAST(1 AS TINYINT)', { kind: 'int16' }],
  ['CAST(1 AS UINTEGER)', { kind: 'int64' }],
  ['CAST(1 AS UBIGINT)', { kind: 'wide' }],
  ['CAST(1 AS HUGEINT)', { kind: 'wide' }],
  ['CAST(1 AS FLOAT)', { kind: 'float' }],
  ['amount * 1e18', { kind: 'wide' }],
  ['CAST(amount AS DECIMAL(78, 18))', { kind: 'decimal', precision: 96, scale: 18 }],
  ['1.50', { kind: 'decimal', precision: 3, scale: 2 }],
  ["unhex('ff')", { kind: 'binary' }],
  ["DATE '2020-01-01'", { kind: 'date' }],
  ["TIME '01:02:03'", { kind: 'time' }],
  ['[{a: amount}]', { kind: 'list', item: { kind: 'struct', fields: [{ name: 'a', type: { kind: 'wide' } }] } }],
])('the type of %s', async (expression, type) => {
  const { outputs } = await plan({ transforms: { x: `SELECT id, ${expression} AS v FROM t` } });
  expect(outputs[0].columns[1].type).toEqual(type);
  expect(await evaluate(expression)).not.toEqual([null]);
});

describe('wide numbers agree with BigInt', () => {
  const nearPower = fc.tuple(fc.bigInt(1n, 255n), fc.bigInt(-2n, 2n)).map(([bits, step]) => (1n << bits) + step);
  const amount = fc.oneof(nearPower, fc.bigInt(0n, MAX), fc.bigInt(0n, 2n ** 100n), fc.bigInt(0n, 9n));
  const signed = fc.tuple(amount, fc.boolean()).map(([value, negative]) => (negative ? -value : value));
  const OPERATORS = {
    '+': (a, b) => a + b,
    '-': (a, b) => a - b,
    '*': (a, b) => a * b,
    '//': (a, b) => (b === 0n ? null : a / b),
    '%': (a, b) => (b === 0n ? null : a % b),
  };
  const COMPARISONS = {
    '<': (a, b) => a < b,
    '<=': (a, b) => a <= b,
    '=': (a, b) => a === b,
    '<>': (a, b) => a !== b,
    '>=': (a, b) => a >= b,
    '>': (a, b) => a > b,
  };

  test('in arithmetic', async () => {
    const step = fc.tuple(fc.constantFrom(...Object.keys(OPERATORS)), signed, fc.boolean());
    const property = fc.asyncProperty(amount, fc.array(step, { minLength: 1, maxLength: 3 }), async (start, steps) => {
      let [sql, value, overflows] = ['amount', start, false];
      const isTooWide = () => value !== null && (value > MAX || value < -MAX);
      for (const [symbol, other, swapped] of steps) {
        sql = swapped ? `((${other}) ${symbol} ${sql})` : `(${sql} ${symbol} (${other}))`;
        if (value !== null) value = swapped ? OPERATORS[symbol](other, value) : OPERATORS[symbol](value, other);
        overflows ||= symbol === '*' && isTooWide();
      }
      if (overflows || isTooWide()) await expect(evaluate(sql, start)).rejects.toThrow(/256 bits/);
      else expect(await evaluate(sql, start)).toEqual([value === null ? null : String(value)]);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  test('in comparisons with whole numbers, fractions and exponents, on either side', async () => {
    const tenths = fc.tuple(amount, fc.bigInt(-12n, 12n), fc.boolean(), fc.constantFrom('point', 'exponent', 'column'));
    const property = fc.asyncProperty(tenths, async ([value, distance, negated, form]) => {
      const own = negated ? -value : value;
      const other = own * 10n + distance;
      const size = other < 0n ? -other : other;
      const point = `${other < 0n ? '-' : ''}${size / 10n}${size % 10n ? `.${size % 10n}` : ''}`;
      const column = size < 10n ** 37n ? `CAST('${point}' || left(id, 0) AS DECIMAL(38, 1))` : point;
      const [left, right] = [negated ? '(-amount)' : 'amount', `(${{ point, exponent: `${other}e-1`, column }[form]})`];
      const symbols = Object.keys(COMPARISONS);
      const sql = symbols.flatMap((symbol) => [`${left} ${symbol} ${right}`, `${right} ${symbol} ${left}`]);
      const expected = Object.values(COMPARISONS).flatMap((holds) => [
        holds(own * 10n, other),
        holds(other, own * 10n),
      ]);
      expect(await evaluate(`[${sql}]`, value)).toEqual([JSON.stringify(expected)]);
    });
    await fc.assert(property, { seed: 2, numRuns: 100 });
  });

  test('in conditions that DuckDB moves through earlier steps and branches', async () => {
    const SHAPES = {
      amount: (value) => value,
      'amount - 7': (value) => value - 7n,
      '7 - amount': (value) => 7n - value,
      'amount // 3': (value) => value / 3n,
      'CAST(log_index AS NUMERIC)': (_, index) => BigInt(index),
    };
    const amounts = fc.sample(amount, { seed: 6, numRuns: 20 });
    const raw = amounts.map((value, index) => log(1, index, value));
    const choices = [fc.constantFrom(...Object.keys(SHAPES)), fc.constantFrom(...Object.keys(COMPARISONS)), signed];
    const property = fc.asyncProperty(...choices, async (shape, symbol, limit) => {
      const transforms = {
        sides: `SELECT id, ${shape} AS v FROM t UNION ALL SELECT id, log_index FROM t`,
        x: `SELECT * FROM sides WHERE v ${symbol} ${limit} AND v NOT IN (${MAX}, -1)`,
      };
      const expected = amounts
        .flatMap((value, index) => [SHAPES[shape](value, index), BigInt(index)])
        .filter((value) => COMPARISONS[symbol](value, limit) && value !== MAX && value !== -1n);
      expect((await run({ transforms }, raw)).map(({ v }) => BigInt(v))).toEqual(expected);
    });
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });

  test('when they become a DOUBLE', async () => {
    const amounts = fc.sample(amount, { seed: 3, numRuns: 300 });
    const x = 'SELECT id, CAST(amount AS DOUBLE) AS plain, amount / 1e18 AS scaled FROM t';
    const rows = await run(
      { transforms: { x } },
      amounts.map((value, index) => log(1, index, value)),
    );
    expect(rows).toMatchObject(amounts.map((value) => ({ plain: Number(value), scaled: Number(value) / 1e18 })));
  });
});
