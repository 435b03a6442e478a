import fc from 'fast-check';
import { parseAbi, toEventSelector } from 'viem';
import { expect, test } from 'vitest';
import { logTest, matchesAll, matchesNothing } from '../../src/chain/log-filter.ts';
import { describePlan } from '../../src/cli/pipelines/plan-text.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { address, bound, capitals, define, engine, log, plan, problemOf, word } from './support.ts';

const [A, B, C] = [0xa, 0xb, 0xc].map(address);
const EVENTS = parseAbi(['event x(uint256 a)', 'event y(bytes32 indexed a, bytes32 indexed b, uint256 c)']);
const [X, Y] = EVENTS.map(toEventSelector);
const decode = (topics, data) => `_gs_log_decode('${JSON.stringify(EVENTS)}', ${topics}, ${data})`;
const sources = { t: 'base.logs' };

const sourceOf = async (...steps) =>
  (await plan({ sources, transforms: Object.fromEntries(steps.map((sql, index) => [`s${index}`, sql])) })).sources[0];

test.each([
  [[`SELECT id FROM t WHERE address = lower('${capitals(A)}')`], [A], []],
  [['SELECT id, lower(address) AS token FROM t', `SELECT id FROM s0 WHERE token IN ('${A}', '${B}')`], [A, B], []],
  [
    [`WITH w (id, x) AS (SELECT id, SPLIT_INDEX(topics, ',', 1) FROM t) SELECT id FROM w WHERE x = '${X}'`],
    null,
    [null, [X]],
  ],
  [[`SELECT *, '${A}' AS wanted FROM t`, 'SELECT id FROM s0 WHERE address = wanted'], [A], []],
  [[`SELECT id FROM t WHERE address = '${A}' UNION ALL SELECT id FROM t WHERE address = '${B}'`], [A, B], []],
  [
    [
      `SELECT id, 'a' AS kind FROM t WHERE address = '${A}' UNION ALL SELECT id, 'rest' FROM t`,
      "SELECT id FROM s0 WHERE kind = 'a'",
    ],
    [A],
    [],
  ],
  [
    [
      `SELECT id, CASE WHEN topics LIKE '${X}%' THEN 'x' WHEN topics LIKE '${Y}%' THEN 'y' END AS event FROM t`,
      "SELECT id FROM s0 WHERE event = 'y'",
    ],
    null,
    [[Y]],
  ],
  [[`SELECT id FROM t WHERE CASE WHEN address = '${A}' THEN 'x' ELSE 'y' END IN ('x', 'y')`], null, []],
  [
    [`SELECT id, ${decode('topics', 'data')} AS d FROM t`, "SELECT id FROM s0 WHERE d.event_signature = 'y'"],
    null,
    [[Y]],
  ],
  [
    [`SELECT id, ${decode('topics', 'data')} AS d FROM t`, 'SELECT id FROM s0 WHERE d IS NOT NULL'],
    null,
    [[X, Y].sort()],
  ],
  ...[
    `SELECT t.id FROM t JOIN s0 ON t.id = s0.id WHERE d.event_signature = 'y' AND t.topics LIKE '${Y}%'`,
    "SELECT id FROM (SELECT * FROM s0 UNION ALL SELECT * FROM s0) WHERE d.event_signature = 'y' AND d IS NOT NULL",
  ].map((second) => [[`SELECT id, ${decode('topics', 'data')} AS d FROM t`, second], null, [[Y]]]),
  [[`SELECT id FROM t WHERE (address, log_index) IN (('${capitals(A)}', 1), ('${B}', 2))`], [A, B], []],
  [["SELECT id FROM t WHERE split_part(topics, ',', 4) = ''"], null, []],
  [[`SELECT id FROM t WHERE SUBSTRING(topics, 68, 66) IN ('', '${X}')`], null, []],
  [[`SELECT id FROM t WHERE SUBSTRING(topics, 68, 66) = '${Y}' AND LEFT(topics, 66) = '${X}'`], null, [[X], [Y]]],
  [
    [`SELECT id FROM t WHERE split_part(topics, ',', 1) = '${X}' OR split(topics, ',')[1] = '${Y}'`],
    null,
    [[X, Y].sort()],
  ],
  [[`SELECT id FROM t WHERE topics ILIKE '${capitals(X)}%' OR starts_with(topics, '${Y}')`], null, [[X, Y].sort()]],
  [[`SELECT id, n FROM t CROSS JOIN UNNEST([1, 2]) AS u(n) WHERE address = '${A}'`], [A], []],
  [[`SELECT id FROM t WHERE address = '${A}' UNION ALL SELECT id FROM t`], null, []],
  [['SELECT id, transaction_hash AS address FROM t', `SELECT id FROM s0 WHERE address = '${A}'`], null, []],
])('the node is asked for no more than %j needs', async (steps, addresses, topics) => {
  expect((await sourceOf(...steps)).logFilter).toEqual({ addresses, topics });
});

test('every sink has a say, and a transform that none reads has not', async () => {
  const only = (token) => `SELECT id FROM t WHERE address = '${token}' AND block_number > 5`;
  const definition = define({ sources, transforms: { unread: 'SELECT id FROM t', a: only(A), b: only(B) } });
  const withSinkOn = async (from) =>
    (
      await planPipeline(
        { ...definition, sinks: [...definition.sinks, { name: 'more', type: 'blackhole', from }] },
        engine,
      )
    ).sources[0];
  expect(await withSinkOn('a')).toMatchObject({
    logFilter: { addresses: [A, B] },
    fromBlock: 6,
    declared: { from: 0 },
  });
  expect(matchesAll((await withSinkOn('t')).logFilter)).toBe(true);
});

test('the other side of a join is read only for the blocks of the leading one', async () => {
  const planned = await plan({
    sources: { t: 'base.logs', b: 'base.blocks' },
    transforms: {
      x: `SELECT t.id, b.miner FROM t JOIN b ON t.block_hash = b.hash AND t.address = '${A}'
        WHERE t.block_number BETWEEN 5 AND 9`,
    },
  });
  const blocks = { fromBlock: 5, toBlock: 9 };
  expect(planned.sources).toMatchObject([{ ...blocks, logFilter: { addresses: [A] } }, blocks]);
});

test('conditions that no row meets fetch nothing, and a malformed address is refused', async () => {
  const none = await sourceOf('SELECT * FROM t WHERE block_number > 9', 'SELECT id FROM s0 WHERE block_number < 5');
  expect(matchesNothing(none.logFilter)).toBe(true);
  const transforms = { a: 'SELECT id, address AS token FROM t', x: "SELECT id FROM a WHERE token = '0x12'" };
  expect(await problemOf({ sources, transforms })).toMatchObject({ path: ['transforms', 'x', 'sql'], offset: 31 });
});

test('a column that doubles at every step does not hold planning up', async () => {
  const doubling = Array.from({ length: 60 }, (_, index) => `SELECT id, address, v || v AS v FROM s${index}`);
  const last = `SELECT id FROM s60 WHERE v = 'a' AND address = '${A}'`;
  expect((await sourceOf('SELECT *, data AS v FROM t', ...doubling, last)).logFilter.addresses).toEqual([A]);
});

test('validate names what is not pushed down, and its cost', async () => {
  const linesOf = async (x) => {
    const definition = define({ sources, transforms: { x } });
    return (await describePlan(definition, await planPipeline(definition, engine), engine)).lines.join('\n');
  };
  expect(await linesOf(`SELECT id FROM t WHERE address = '${A}' AND log_index > 2`)).toMatch(
    /by eth_getLogs.*\n +address: 0x0+a\n +not pushed down from x: log_index > 2; it gives the node no filter.*\n +its SQL/,
  );
  expect(await linesOf(`SELECT id FROM t WHERE address = '${A}' UNION ALL SELECT id FROM t`)).toMatch(
    /every block, at about 2 million calls.*\n.*address = .*other rows of this source are read too, so all logs/,
  );
});

test('pushdown through any graph never changes a result', async () => {
  const topicLists = [[], [X], [Y], [X, Y], [Y, X, Y], [X, X, Y, X]];
  const logs = [1, 2, 3, 4].flatMap((block) =>
    [A, B].flatMap((from) => topicLists.map((topics) => ({ block, address: from, topics }))),
  );
  const raw = logs.map(({ block, address: from, topics }, index) => {
    const [topic0 = null, topic1 = null, topic2 = null, topic3 = null] = topics;
    const transaction_hash = word(100 * block + (index % 5));
    return log(block, index, 1n, { address: from, topic0, topic1, topic2, topic3, transaction_hash });
  });
  const pick = fc.constantFrom;
  const sql = (parts, ...holes) => fc.tuple(...holes).map((values) => String.raw({ raw: parts }, ...values));
  const [token, topic] = [pick(`'${A}'`, `'${capitals(B)}'`, `'${C}'`), pick(`'${X}'`, `'${Y}'`)];
  const number = pick(1, 2, 3, 2.5);
  // Every step has the columns a, ts, piece, n and label, of which it may keep the meaning or not.
  const leaf = (of) =>
    fc.oneof(
      sql`${pick(`${of}a`, `lower(${of}a)`)} ${pick('=', '=', '<>')} ${token}`,
      sql`${pick(`${of}a`)} IN (${token}, ${pick(`'${A}'`, 'NULL', `${of}a`)})`,
      sql`${pick(`${of}ts`)} ${pick('LIKE', 'ILIKE')} ${topic} || '%'`,
      sql`${pick(`${of}piece`)} = ${fc.oneof(topic, pick("''"))}`,
      sql`${pick(`${of}n`)} ${pick('=', '<', '>=')} ${number}`,
      sql`${pick(`${of}label`)} ${pick("= 'x'", "IN ('y', 'z')", 'IS NOT NULL', 'IS NULL')}`,
    );
  const condition = (of = '') =>
    fc.oneof(pick('true'), leaf(of), sql`${pick('', '', 'NOT ')}(${leaf(of)} ${pick('AND', 'OR')} ${leaf(of)})`);
  const piece = pick(
    'piece',
    ...["SPLIT_INDEX(ts, ',', 1)", "split_part(ts, ',', 1)", "split_part(ts, ',', -1)", "split(ts, ',')[3]"],
    ...['LEFT(ts, 66)', 'SUBSTRING(ts, 68, 66)', 'SUBSTRING(ts, -66, 66)', `coalesce(piece, '${X}')`],
  );
  const label = fc.oneof(
    pick('label', "'x'", "'y'", 'CAST(NULL AS STRING)'),
    pick(`${decode('ts', `'${word(1)}'`)}.event_signature`),
    sql`CASE WHEN ${leaf('')} THEN 'x' WHEN ${leaf('')} THEN label ${pick('', "ELSE 'y'")} END`,
  );
  const a = pick('a', 'a', 'lower(a)', `'${A}'`, `CASE WHEN n > 2 THEN a ELSE '${B}' END`);
  const columns = sql`id, tx, ${a} AS a, ts, ${piece} AS piece, ${pick('n', 'n', 'n + 1')} AS n, ${label} AS label`;
  const step = (input) => {
    const plain = sql`SELECT ${columns} FROM ${pick(input, input, 'base')} WHERE ${condition()}`;
    return fc.oneof(
      plain,
      sql`${plain} UNION ALL ${plain}`,
      sql`WITH w AS (${plain}) SELECT ${columns} FROM w CROSS JOIN UNNEST([1, 2]) AS u(k) WHERE ${condition()}`,
      sql`SELECT l.id, l.tx, ${pick('l', 'r')}.a, l.ts, r.piece, ${pick('l', 'r')}.n, r.label
        FROM ${pick(input)} l ${pick('', 'LEFT', 'RIGHT')} JOIN other r ON l.tx = r.tx AND ${condition('r.')} AND ${condition('l.')}
        WHERE ${fc.oneof(condition('l.'), condition('r.'))}`,
    );
  };
  const start = (source) => `SELECT id, transaction_hash AS tx, address AS a, topics AS ts,
    SPLIT_INDEX(topics, ',', 0) AS piece, block_number AS n, 'z' AS label FROM ${source}`;
  const seen = { narrowed: 0, withRows: 0 };
  const property = fc.asyncProperty(step('base'), step('first'), condition(), async (first, second, last) => {
    const planned = await plan({
      sources: { t: 'base.logs', o: 'base.logs' },
      transforms: { base: start('t'), other: start('o'), first, second, x: `SELECT * FROM second WHERE ${last}` },
    }).catch((error) => {
      fc.pre(!/different blocks/.test(error.message));
      throw error;
    });
    const fetchedBy = ({ logFilter, fromBlock, toBlock }) =>
      raw.filter((_, index) => {
        const { block } = logs[index];
        return block >= fromBlock && block <= (toBlock ?? block) && logTest(logFilter)(logs[index]);
      });
    const fetched = Object.fromEntries(planned.sources.map((source) => [source.name, fetchedBy(source)]));
    if (Object.values(fetched).every(({ length }) => length === raw.length)) return;
    const rowsOver = (rows) => engine.all(`SELECT * EXCLUDE (_cm_branch) FROM (${bound(planned, rows)}) ORDER BY ALL`);
    const everything = await rowsOver(raw);
    expect(await rowsOver(fetched)).toEqual(everything);
    seen.narrowed++;
    seen.withRows += Number(everything.length > 0);
  });
  await fc.assert(property, { seed: Number(process.env.CHAINMIRROR_SEEDS?.split(',')[0] ?? 6), numRuns: 60 });
  expect(seen.withRows).toBeGreaterThan(10);
});
