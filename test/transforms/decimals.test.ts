import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { bound, engine, log, MAX, plan, run } from './support.ts';

const ten = (power) => 10n ** BigInt(power);
const abs = (value) => (value < 0n ? -value : value);

/** Lengths on both sides of where DuckDB hands over to JavaScript, and of where 256 bits end. */
const unitsOf = (digitsMax) =>
  fc
    .tuple(
      fc.integer({ min: 0, max: digitsMax }),
      fc.bigInt(0n, ten(78)),
      fc.constantFrom('any', 'nines', 'half'),
      fc.boolean(),
    )
    .map(([digits, noise, shape, isNegative]) => {
      const size = { any: noise % ten(digits), nines: ten(digits) - 1n, half: ten(digits) / 2n }[shape];
      return isNegative ? -size : size;
    });

function written(units, scale) {
  const digits = String(abs(units)).padStart(scale + 1, '0');
  return `${units < 0n ? '-' : ''}${scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`}`;
}

const halfUp = (top, bottom) =>
  (top < 0n !== bottom < 0n ? -1n : 1n) * ((2n * abs(top) + abs(bottom)) / (2n * abs(bottom)));

/** Each row has two numbers as text, in columns that hold any. */
const rowsOf = (pairs, [s, r]) =>
  pairs.map(([x, y], index) => log(1, index, 0n, { address: written(x, s), transaction_hash: written(y, r) }));

const operands = ([s, r]) =>
  `SELECT id, CAST(address AS DECIMAL(90, ${s})) AS x, CAST(transaction_hash AS DECIMAL(90, ${r})) AS y FROM t`;

test.each([[[0, 0]], [[0, 18]], [[2, 6]], [[30, 1]]])('numbers with %j places agree with BigInt', async (scales) => {
  const [s, r] = scales;
  const [common, places] = [Math.max(s, r), Math.max(s, r, 18)];
  const at = (units, from, to) => units * ten(to - from);
  const floor = (x) => (x - (((x % ten(s)) + ten(s)) % ten(s))) / ten(s);
  const quotient = (x, y) => written(halfUp(x * ten(places + r - s), y), places);
  const EXPECTED = {
    'x + y': (x, y) => written(at(x, s, common) + at(y, r, common), common),
    'x - y': (x, y) => written(at(x, s, common) - at(y, r, common), common),
    'x * y': (x, y) => written(x * y, s + r),
    'x / y': (x, y) => (y === 0n ? null : quotient(x, y)),
    'x % y': (x, y) => (y === 0n ? null : written(at(x, s, common) % at(y, r, common), common)),
    'x * 1000': (x) => written(x * 1000n, s),
    'x / 1000': (x) => written(halfUp(x * ten(Math.max(s, 18) - s), 1000n), Math.max(s, 18)),
    'x / 0.01': (x) => written(x * 100n * ten(Math.max(s, 18) - s), Math.max(s, 18)),
    '-abs(x)': (x) => written(-abs(x), s),
    'sign(x)': (x) => Math.sign(Number(x)),
    'floor(x)': (x) => String(floor(x)),
    'ceil(x)': (x) => String(-floor(-x)),
    'round(x, -2)': (x) => String(halfUp(x, ten(s + 2)) * 100n),
    'truncate(x)': (x) => String(x / ten(s)),
    'CAST(x AS DECIMAL(78, 1))': (x) => written(halfUp(x * 10n, ten(s)), 1),
    'CAST(address AS NUMERIC)': (x) => String(halfUp(x, ten(s))),
    'TRY_CAST(x AS BIGINT)': (x) => (BigInt.asIntN(64, x / ten(s)) === x / ten(s) ? x / ten(s) : null),
    'CAST(x AS DOUBLE)': (x) => Number(written(x, s)),
    'greatest(x, y)': (x, y) => written(x * ten(r) > y * ten(s) ? at(x, s, common) : at(y, r, common), common),
    'x < y': (x, y) => at(x, s, common) < at(y, r, common),
    'x = y': (x, y) => at(x, s, common) === at(y, r, common),
    'x >= 0.05': (x) => x * 100n >= 5n * ten(s),
  };
  const pairs = fc.sample(fc.tuple(unitsOf(45), unitsOf(30)), { seed: s + r, numRuns: 400 });
  const columns = Object.keys(EXPECTED).map((sql) => `${sql} AS "${sql}"`);
  const transforms = {
    numbers: operands(scales).replace('id,', 'id, address,'),
    out: `SELECT id, ${columns} FROM numbers`,
  };
  const rows = await run({ transforms }, rowsOf(pairs, scales));
  expect(rows).toMatchObject(
    pairs.map((pair) => Object.fromEntries(Object.entries(EXPECTED).map(([sql, of]) => [sql, of(...pair)]))),
  );
});

test('a product is exact up to 256 bits before the point, and fails past them', async () => {
  const scales = [3, 2];
  const planned = await plan({ transforms: { numbers: operands(scales), out: 'SELECT id, x * y AS v FROM numbers' } });
  const property = fc.asyncProperty(fc.bigInt(1000n, ten(60)), fc.bigInt(-1n, 1n), async (x, step) => {
    const y = ((MAX + 1n) * ten(5)) / x + step;
    fc.pre(y / 100n <= MAX);
    const answer = engine.all(bound(planned, rowsOf([[x, y]], scales)));
    if ((x * y) / ten(5) > MAX) await expect(answer).rejects.toThrow(/256 bits/);
    else expect(await answer).toMatchObject([{ v: written(x * y, 5) }]);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('usual amounts stay in DuckDB', async () => {
  const calls = vi.spyOn(globalThis, 'BigInt');
  const x = `SELECT id, amount * 3 AS a, amount // 7 AS b, amount / 1000000 AS i, amount * 1e18 AS c, amount / 1e18 AS d, amount * 0.25 AS e,
    CAST(amount || '' AS DECIMAL(78, 18)) / 1e18 AS f, CAST(amount || '' AS NUMERIC) AS g, amount > sqrt(2) AS h FROM t`;
  const [query, large] = await plan({ transforms: { x } }).then((planned) =>
    [ten(24), ten(50)].map((amount) => bound(planned, [log(1, 0, amount)])),
  );
  const digitsRead = async (sql) => {
    calls.mockClear();
    await engine.all(sql);
    return calls.mock.calls.filter(([text]) => typeof text === 'string').length;
  };
  expect([await digitsRead(query), (await digitsRead(large)) > 0]).toEqual([0, true]);
  calls.mockRestore();
});

test.each([
  ['amount / 1000000', '2.500000000000000000', '2'],
  ['amount / 3', '833333.333333333333333333', '833333'],
  ['5000000 / (amount - 500000)', '2.500000000000000000', '2'],
  ['amount // 1000000', '2', '2'],
  ['block_number / 2', 3n, 3n],
  ['u256_div(amount, 1000000)', '2', '2'],
  ['(to_u256(amount) + 1) / 1000000', '2', '2'],
  ['IF(u > 0, abs(u), 0) / 1000000', '2', '2'],
  ['COALESCE(u, 0) / 1000000', '2', '2'],
  ['CASE WHEN u > 0 THEN u ELSE 0 END / 1000000', '2', '2'],
  ['CAST(u AS DECIMAL(78)) / 1000000', '2.500000000000000000', '2.500000000000000000'],
  ['CAST(amount AS NUMERIC) / 1000000', '2.500000000000000000', '2.500000000000000000'],
  ['CAST(amount / 1e6 AS NUMERIC)', '3', '2.5000000000'],
  ['CAST(amount / 1e6 AS DECIMAL(78))', '3', '3'],
  ['u256_to_string(to_u256(CAST(amount AS DECIMAL(78, 0))))', '2500000', '2500000'],
  ['to_hex(CAST(amount AS DECIMAL(78)))', '2625a0', '2625a0'],
  ['CAST(FROM_UNIXTIME(amount / 1000000) AS STRING)', '1970-01-01 00:00:02', '1970-01-01T00:00:02'],
])('%s is %s in Mirror and %s in Turbo', async (expression, mirror, turbo) => {
  const transforms = { first: 'SELECT *, to_u256(amount) AS u FROM t', x: `SELECT id, ${expression} AS v FROM first` };
  for (const [dialect, v] of Object.entries({ mirror, turbo }))
    expect(await run({ dialect, transforms }, [log(7, 0, 2_500_000n)]), dialect).toMatchObject([{ v }]);
});

test('in Mirror, a sum divides as what it adds does', async () => {
  const sql = 'SELECT address, sum(log_index) / count(*) AS a, sum(amount) / count(*) AS b FROM t GROUP BY address';
  const { outputs } = await plan({ transforms: { x: { sql, primaryKey: ['address'] } } });
  expect(outputs[0].columns.map(({ type }) => type.kind)).toEqual(['text', 'wide', 'decimal']);
});
