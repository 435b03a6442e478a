import fc from 'fast-check';
import { encodeAbiParameters, parseAbiParameters, toEventSelector } from 'viem';
import { expect, test } from 'vitest';
import { logTest, matchesNothing } from '../../src/chain/log-filter.ts';
import { address, capitals, log, plan, problemOf, run, runWithPosition, TOKEN, TRANSFER, word } from './support.ts';

const [A, B, C] = [0xa, 0xb, 0xc].map(address);
const [X, Y] = [0xe, 0xf].map(word);

const filtered = (filter, source = {}) => ({ sources: { t: { dataset: 'base.logs', filter, ...source } } });
const sourceOf = async (filter, source) => (await plan(filtered(filter, source))).sources[0];

test.each([
  [`address = '${A}'`, [A], []],
  [`lower('${capitals(A)}') = LOWER(address) -- the token`, [A], []],
  [`address IN ('${capitals(B)}', '0x' || '${A.slice(2)}')`, [A, B], []],
  [`address IN ('${A}', '${B}') AND (address = '${B}' OR address = '${C}')`, [B], []],
  [`topics LIKE '${capitals(X)}%' OR topics like '${Y},%'`, null, [[X, Y]]],
  [`topics LIKE '${X},${Y}%'`, null, [[X], [Y]]],
  [`topics LIKE '${X}%,${Y}%'`, null, [[X]]],
  [`topics = '${X},${Y}'`, null, [[X], [Y]]],
  [`SPLIT_INDEX(topics, ',', 2) IN ('${X}', '${Y}') AND address = '${A}'`, [A], [null, null, [X, Y]]],
  [`topics LIKE '${X.slice(0, 10)}%'`, null, []],
  [`topics LIKE '%${X}%'`, null, []],
  [`address = '${A}' OR log_index = 1`, null, []],
  [`NOT address = '${A}'`, null, []],
  [`address NOT IN ('${A}')`, null, []],
  [`address IN ('${A}', transaction_hash)`, null, []],
])('the node is asked for %s', async (filter, addresses, topics) => {
  expect((await sourceOf(filter)).logFilter).toEqual({ addresses, topics });
});

// Each has a ^ where the error must point.
test.each([
  ["address = ^'0x12'", /No address can match '0x12': it has 2 hex digits/],
  [`^'${capitals(A)}0' = lower(address)`, /41 hex digits/],
  [`address IN ('${A}', ^'${B.slice(2)}')`, /does not start with 0x/],
  [`log_index > 1 OR NOT (address <> ^'${A} ')`, /" " is not a hex digit/],
  [`address NOT IN (^'${A.slice(0, -1)}O')`, /"o" is not a hex digit/],
  ["address = ^''", /No address/],
  [`address = lower(^'0xABC')`, /3 hex digits/],
  [`address LIKE ^'${A}0%'`, /41 hex digits/],
  [`topics LIKE ^'${X}0%'`, /No topic .* 65 hex digits/],
  [`topics LIKE ^'${X.slice(2)}%'`, /does not start with 0x/],
  [`topics LIKE ^'${X},${A},%'`, /40 hex digits/],
  [`topics ILIKE ^'%${X}, ${Y}%'`, /" " is not/],
  [`topics = ^'${X}%'`, /"%" is not/],
  [`SPLIT_INDEX(topics, ',', 1) = ^'${A}'`, /No topic .* 40 hex digits/],
  [`sender = ^'${X}'`, /No address .* 64 hex digits/, 'base.erc20_transfers'],
  ["to_address = ^'vitalik.eth'", /"v" is not/, 'base.receipt_transactions'],
])('the malformed value in %s is refused', async (marked, message, dataset = 'base.logs') => {
  expect(await problemOf(filtered(marked.replace('^', ''), { dataset }))).toMatchObject({
    path: ['sources', 't', 'filter'],
    offset: marked.indexOf('^'),
    message: expect.stringMatching(message),
  });
});

test("a test for a missing value with '' is no mistake", async () => {
  expect(matchesNothing((await sourceOf("address <> '' AND topics = ''")).logFilter)).toBe(false);
});

test('a pattern that matches some value is never called malformed', async () => {
  const edit = fc.tuple(fc.nat(140), fc.nat(70), fc.constantFrom('%', '_'));
  const subject = fc.constantFrom(['address', A], ['topics', `${X},${Y}`], ["SPLIT_INDEX(topics, ',', 0)", X]);
  const property = fc.asyncProperty(subject, fc.array(edit, { maxLength: 3 }), async ([column, value], edits) => {
    let pattern = value;
    for (const [place, length, wildcard] of edits) {
      const at = place % pattern.length;
      if (wildcard === '_' && pattern[at] === '%') continue;
      pattern = pattern.slice(0, at) + wildcard + pattern.slice(at + (wildcard === '_' ? 1 : length));
    }
    const raw = [log(1, 0, 1n, { address: A, topic0: X, topic1: Y, topic2: null })];
    expect(await run(filtered(`${column} LIKE '${pattern}'`), raw)).toHaveLength(1);
  });
  await fc.assert(property, { seed: 5, numRuns: 150 });
});

test("the dataset's own filter stays, and an address in a topic is not pushed down", async () => {
  const pipeline = filtered(`address = '${A}' AND sender = '${B}'`, { dataset: 'base.erc20_transfers' });
  expect((await plan(pipeline)).sources[0].logFilter).toEqual({ addresses: [A], topics: [[TRANSFER]] });
  const dirty = log(1, 0, 1n, { address: A, topic1: `0x${'f'.repeat(24)}${B.slice(2)}` });
  expect(await run(pipeline, [dirty, log(1, 1, 1n, { address: A })])).toMatchObject([{ sender: B }]);
});

test.each([
  ['block_number >= 5', {}, 5, null],
  ['5 < block_number AND 9 > block_number', {}, 6, 8],
  ['block_number BETWEEN 1e3 AND 2 * 1_000', {}, 1000, 2000],
  ['block_number > 1.5 AND block_number < 4.5', {}, 2, 4],
  ["block_number = '7'", {}, 7, 7],
  ['block_number IN (3, 9) OR block_number = 12', {}, 3, 12],
  [`block_number < ${10n ** 30n} AND block_number > -5`, {}, 0, null],
  ['block_number <> 5', {}, 0, null],
  ['block_number NOT BETWEEN 5 AND 6', {}, 0, null],
  ['block_number BETWEEN 5 AND 50', { startBlock: 10, endBlock: 90 }, 10, 50],
  ['number <= 5', { dataset: 'base.blocks' }, 0, 5],
])('the blocks of %s %j', async (filter, source, fromBlock, toBlock) => {
  expect(await sourceOf(filter, source)).toMatchObject({ fromBlock, toBlock });
});

test('the selection ignores block bounds, spacing and letter case, and nothing else', async () => {
  const selectionOf = async (filter, source) => (await sourceOf(filter, source)).selection;
  const plain = await selectionOf(`address = '${A}'`);
  expect(
    await selectionOf(`block_number > 5 and (\r\n ADDRESS='${capitals(A)}' AND block_number BETWEEN 1 AND 9)`),
  ).toBe(plain);
  expect(await selectionOf('block_number < 9', { startBlock: 2 })).toBe(await selectionOf(null));
  const others = [
    await selectionOf(`address = '${B}'`),
    await selectionOf(`address = '${A}'`, { dataset: 'base.erc20_transfers' }),
    await selectionOf(`address = '${A}' AND block_number IN (1, 9)`),
    await selectionOf(`address = '${A}' OR block_number > 5`),
  ];
  expect(new Set([plain, ...others]).size).toBe(5);
});

test.each([
  ['true UNION ALL SELECT 1', /one condition/],
  ['true LIMIT 1', /one condition/],
  ['true GROUP BY 1', /one condition/],
  ['true; SELECT 1', /one SELECT/],
  ['true) OR (true', /cannot be read/],
  ['random() < 0.5', /chance/],
  ['_cm_block > 1', /no column/],
  ['address', /true or false/],
  ['block_number > 9 AND block_number < 5', /No block/],
])('the filter %s is refused', async (filter, message) => {
  expect(await problemOf(filtered(filter))).toMatchObject({
    path: ['sources', 't', 'filter'],
    message: expect.stringMatching(message),
  });
});

test("an offset counts from the filter's own start", async () => {
  expect(await problemOf(filtered("true AND adress = ''"))).toMatchObject({ offset: 9, hint: 'Did you mean address?' });
});

test('a list of ten thousand addresses is pushed down whole', async () => {
  const addresses = Array.from({ length: 10_000 }, (_, index) => address(index));
  const { logFilter } = await sourceOf(`address IN (${addresses.map((value) => `'${capitals(value)}'`)})`);
  expect(logFilter.addresses).toEqual(addresses);
});

test('what is pushed down never changes a result', async () => {
  const topicLists = [[], [X], [Y], [X, X], [X, Y], [Y, X, Y], [X, Y, X, Y], [X, Y, X, Y, X]];
  const logs = [1, 2, 3, 4].flatMap((block) =>
    [A, B].flatMap((from) => topicLists.map((topics) => ({ block, address: from, topics }))),
  );
  const raw = logs.map(({ block, address: from, topics }, index) => {
    const [topic0 = null, topic1 = null, topic2 = null, ...rest] = topics;
    return log(block, index, 1n, { address: from, topic0, topic1, topic2, topic3: rest.join() || null });
  });
  const pick = fc.constantFrom;
  const sql = (parts, ...holes) => fc.tuple(...holes).map((values) => String.raw({ raw: parts }, ...values));
  const someAddress = pick(`'${A}'`, `'${capitals(B)}'`, `lower('${capitals(A)}')`, `'${C}'`, 'NULL', 'address');
  const topic = pick(X, capitals(Y), X.slice(0, 20), `${X.slice(0, 65)}_`, '');
  const number = pick(
    '0',
    '1',
    '2',
    '3',
    '2.5',
    '3e0',
    "'2'",
    "'2.6'",
    '1 + 1',
    'NULL',
    'log_index',
    String(2n ** 70n),
  );
  const compared = pick('=', '<', '<=', '>', '>=', '<>');
  const leaf = fc.oneof(
    sql`${pick('address', 'lower(address)')} ${pick('=', '=', '<>')} ${someAddress}`,
    sql`address ${pick('IN', 'NOT IN')} (${someAddress}, ${someAddress})`,
    sql`topics ${pick('LIKE', '=', 'NOT LIKE')} '${pick('', '', '%')}${topic}${pick('', '%', ',%')}'`,
    sql`topics LIKE '${topic}${pick(',', '%', '_', '%,')}${topic}%'`,
    sql`SPLIT_INDEX(topics, ${pick("','", "','", "'x'")}, ${pick(-1, 0, 1, 2, 3, 4)}) = '${topic}'`,
    sql`block_number ${compared} ${number}`,
    sql`${number} ${compared} block_number`,
    sql`block_number ${pick('BETWEEN', 'NOT BETWEEN')} ${number} AND ${number}`,
  );
  const joining = (part) => fc.oneof(part, sql`${pick('', '', '', 'NOT ')}(${part} ${pick('AND', 'OR')} ${part})`);
  const property = fc.asyncProperty(joining(joining(leaf)), async (filter) => {
    const judged = { x: `SELECT id, ${filter} AS kept FROM t` };
    const everything = (await run({ ...filtered(null), transforms: judged }, raw)).filter(({ kept }) => kept);
    const planned = await plan(filtered(filter)).catch((error) => error);
    if (planned instanceof Error) {
      if (/can match/.test(planned.message)) expect(filter).toMatch(/topics/);
      else expect([planned.message, everything]).toEqual([expect.stringMatching(/No block/), []]);
      return;
    }
    const { logFilter, fromBlock, toBlock } = planned.sources[0];
    for (const value of logFilter.addresses ?? []) expect(value).toMatch(/^0x[0-9a-f]{40}$/);
    for (const value of logFilter.topics.flatMap((allowed) => allowed ?? [])) expect(value).toMatch(/^0x[0-9a-f]{64}$/);
    const fetched = raw.filter(
      ({ block_number: block }, index) =>
        block >= fromBlock && block <= (toBlock ?? block) && logTest(logFilter)(logs[index]),
    );
    expect((await runWithPosition(planned, fetched)).map(({ id }) => id)).toEqual(everything.map(({ id }) => id));
  });
  await fc.assert(property, { seed: 4, numRuns: 180 });
});

test("an event's columns are addresses by their types, and not by their names", async () => {
  const inputs = '(address who, string note) order, string to_address, address plain';
  const data = encodeAbiParameters(parseAbiParameters(inputs), [{ who: TOKEN, note: 'n' }, 'cosmos1', TOKEN]);
  const raw = [log(1, 0, 0n, { topic0: toEventSelector(`event Sent(${inputs})`), topic1: null, topic2: null, data })];
  const event = { name: `Sent(${inputs})`, abi: null, addresses: null };
  const filter = `"order".who = '${capitals(TOKEN)}' AND to_address = 'cosmos1'`;
  expect(await run(filtered(filter, { dataset: 'base.logs', event }), raw)).toHaveLength(1);
  const { message } = await problemOf(filtered("plain = '0x12'", { dataset: 'base.logs', event }));
  expect(message).toContain('No address can match');
});
