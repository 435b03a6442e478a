import { expect, test } from 'vitest';
import { critical, MirrorError } from '../../src/base/errors.ts';
import { selectDataset } from '../../src/datasets/dataset.ts';
import { erc20Transfers } from '../../src/datasets/transfers.ts';
import { rewriteLakeQuery } from '../../src/transforms/lake-sql/lake-query.ts';
import { address, capitals, engine, log, selectRaw, TOKEN } from './support.ts';

const BIG = 10n ** 40n + 1n;
const ETHER = 10n ** 18n;
const RAW = [log(1, 0, BIG), log(1, 1, ETHER + 1n), log(2, 0, ETHER, { address: address(1) })];

async function resolve(name) {
  if (name.toLowerCase() !== 'base.transfers') throw critical(`The lake has no table ${name}.`);
  const rows = selectDataset(erc20Transfers, `(${selectRaw('logs', RAW)})`);
  return `SELECT block_number, log_index, address, amount FROM (${rows})`;
}

async function ask(sql) {
  const rows = await engine.all(await rewriteLakeQuery(sql, engine, resolve));
  return rows.map((row) => Object.values(row).join(' ')).join('; ');
}

test.each([
  ['SELECT 7 / 2;', '3'],
  ['SELECT sum(amount), count(*) FROM Base.Transfers', `${BIG + 2n * ETHER + 1n} 3`],
  [
    'SELECT sum(amount) // count(*), sum(amount * 3) FROM base.transfers WHERE block_number = 1',
    `${(BIG + ETHER + 1n) / 2n} ${3n * (BIG + ETHER + 1n)}`,
  ],
  ['SELECT count(*) FILTER (WHERE amount > 1e18), count(DISTINCT amount % 2) FROM base.transfers', '2 2'],
  ['SELECT block_number, max(amount) AS amount FROM base.transfers GROUP BY 1 HAVING amount > 1e18', `1 ${BIG}`],
  ['SELECT amount % 2 AS odd, count(*) n FROM base.transfers GROUP BY amount % 2 ORDER BY n * -1 LIMIT 1', '1 2'],
  ['SELECT block_number, count(*) FROM base.transfers GROUP BY ALL ORDER BY ALL DESC', '2 1; 1 2'],
  ['SELECT amount / 1e18 AS amount FROM base.transfers ORDER BY amount LIMIT 1', '1'],
  ['SELECT sum(amount) / 1e18 AS amount FROM base.transfers GROUP BY address ORDER BY sum(amount) LIMIT 1', '1'],
  ['SELECT amount * 2 AS twice, twice * 2 FROM base.transfers WHERE twice > 1e30', `${2n * BIG} ${4n * BIG}`],
  ['SELECT transfers.amount FROM base.transfers ORDER BY -amount LIMIT 1 OFFSET 1', `${ETHER + 1n}`],
  ['SELECT base.transfers.log_index FROM base.transfers WHERE block_number = 2', '0'],
  [
    'SELECT * EXCLUDE (address) REPLACE (amount * 3 AS amount) FROM base.transfers WHERE log_index = 1',
    `1 1 ${3n * ETHER + 3n}`,
  ],
  [
    'SELECT a.amount * b.amount FROM base.transfers a JOIN base.transfers b ON a.amount - 1 = b.amount',
    `${ETHER * (ETHER + 1n)}`,
  ],
  ['SELECT count(*) FROM base.transfers a JOIN base.transfers b USING (amount)', '3'],
  ['SELECT x FROM base.transfers a, (SELECT a.amount * 3 AS x) ORDER BY x DESC LIMIT 1', `${3n * BIG}`],
  [
    'WITH a AS (SELECT amount FROM base.transfers), b(n) AS (SELECT max(amount) FROM a) SELECT n / 3 FROM b',
    `${BIG / 3n}.666666666666666667`,
  ],
  ['SELECT (SELECT max(amount) FROM base.transfers) % 10', '1'],
  [
    'SELECT log_index FROM base.transfers a WHERE EXISTS (SELECT 1 FROM base.transfers b WHERE b.amount * 1 = a.amount - 1)',
    '1',
  ],
  ['SELECT count(*) FROM base.transfers WHERE amount IN (SELECT amount + 1 FROM base.transfers)', '1'],
  [
    'SELECT sum(amount) OVER (ORDER BY amount) * 1 AS s FROM base.transfers QUALIFY row_number() OVER (ORDER BY amount) = 2',
    `${2n * ETHER + 1n}`,
  ],
  [
    'SELECT amount - lag(amount, 1, 0) OVER w FROM base.transfers WINDOW w AS (ORDER BY amount) ORDER BY 1 LIMIT 1',
    '1',
  ],
  ['SELECT amount FROM base.transfers UNION SELECT 5 ORDER BY amount LIMIT 2', `5; ${ETHER}`],
  ['SELECT sum(n) FROM range(4) r(n)', '6'],
  [`SELECT n * 3 FROM unnest([${BIG}]) u(n)`, `${3n * BIG}`],
  [`SELECT max(n) FROM (VALUES (1e18), (${BIG})) v(n)`, `${BIG}`],
  [`SELECT count(*) FROM base.transfers WHERE address = '${capitals(TOKEN)}'`, '2'],
  ['SELECT avg(CAST(amount AS DOUBLE)) FROM base.transfers WHERE block_number = 2', '1000000000000000000'],
  ["SELECT now() > TIMESTAMP '2020-01-01', current_date IS NULL", 'true false'],
])('%s', async (sql, expected) => {
  expect(await ask(sql)).toBe(expected);
});

test('a column is headed by what was written', async () => {
  const query = await rewriteLakeQuery('SELECT amount * 2, address, 1 AS one FROM base.transfers', engine, resolve);
  expect((await engine.describe(query)).map(({ name }) => name)).toEqual(['(amount * 2)', 'address', 'one']);
});

test.each([
  ['SELECT avg(amount) FROM base.transfers', /avg would round/],
  ['SELECT avg(amount) OVER () FROM base.transfers', /avg would round/],
  ['SELECT 1 FROM base.transfers ORDER BY gcd(amount, 2)', /gcd would round/],
  ['SELECT amount FROM base.transfers UNION ALL SELECT 1e0', /UNION of BIGNUM and DOUBLE would round/],
  ['SELECT 1 FROM base.transfers WHERE amount IN (SELECT 1e18)', /would round/],
  ['SELECT 1 FROM base.transfers JOIN (SELECT 1e18 AS amount) USING (amount)', /join of BIGNUM and DOUBLE/],
  ['SELECT 1 FROM base.transfers NATURAL JOIN (SELECT 1e18 AS amount)', /join of BIGNUM and DOUBLE/],
  ['SELECT sum(amount) / 1e18 AS amount FROM base.transfers HAVING amount > 1.5', /both a column/],
  ["SELECT COLUMNS('amount') * 2 FROM base.transfers", /COLUMNS/],
  ['SELECT amont FROM base.transfers', /amont/],
  ['SELECT * FROM base.nothing', /no table base.nothing/],
  ["SELECT * FROM 'rows.csv'", /no table rows.csv/],
  ['SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a), a', /no table a/],
  ["SELECT * FROM read_text('rows.csv')", /read_text is not allowed/],
  ['SELECT (SELECT count(*) FROM duckdb_settings())', /duckdb_settings is not allowed/],
  ["SELECT 1 LIMIT len(current_setting('threads'))", /current_setting is not allowed/],
  ['WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT * FROM r) SELECT * FROM r', /does not read itself/],
  ['DESCRIBE base.transfers', /DESCRIBE/],
  ['SELECT 1; SELECT 2', /one SELECT/],
  ['CREATE TABLE a (b INT)', /one SELECT/],
  ['', /one SELECT/],
])('refuses %j', async (sql, message) => {
  const error = await rewriteLakeQuery(sql, engine, resolve).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(MirrorError);
  expect(error.message).toMatch(message);
});

test.each([
  ['WHERE block_number BETWEEN 5 AND 9 AND amount > 0', [5, 9]],
  ['t WHERE 5 < T.Block_Number AND block_number <= 9 AND block_number < 20', [5, 9]],
  ['WHERE block_number = 7', [7, 7]],
  ['WHERE block_number NOT BETWEEN 5 AND 9', undefined],
  ['WHERE block_number = 7 OR log_index = 1', undefined],
  ['WHERE block_number <> 7 AND block_number > 1.5', [0, Number.MAX_SAFE_INTEGER]],
  ['t(log_index, block_number) WHERE block_number = 7', undefined],
  ['t, range(2) r(n) WHERE block_number = 7', undefined],
  ['o WHERE EXISTS (SELECT 1 FROM base.transfers i WHERE o.block_number = 7)', undefined],
])('the blocks that a query is known to need: %s', async (rest, wanted) => {
  const asked = [];
  await rewriteLakeQuery(`SELECT 1 FROM base.transfers ${rest}`, engine, (name, { block_number }) => {
    asked.push(block_number && [block_number.from, block_number.to]);
    return resolve(name);
  });
  expect(asked).toEqual([wanted]);
});
