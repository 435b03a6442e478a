import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  decodeEventLog,
  decodeFunctionData,
  decodeFunctionResult,
  encodeAbiParameters,
  parseAbiItem,
  toEventSelector,
  toFunctionSelector,
} from 'viem';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openEngine } from '../../src/engine/engine.ts';
import { quoteText } from '../../src/engine/quote.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { seedsOr } from '../support/fuzz.ts';
import { seeded } from '../support/random.ts';
import { readRecordings } from '../support/recordings.ts';
import { needs, referenceDir } from '../support/skip.ts';
import {
  address,
  bound,
  capitals,
  define,
  log,
  MAX,
  plan,
  problemOf,
  run,
  TRANSFER,
  word,
} from '../transforms/support.ts';
import { asPlain, asText, randomEvent, randomLog, randomParameters, randomValue } from './random-abi.ts';

const LOGS = { t: 'base.raw_logs' };
const literal = (abi) => quoteText(typeof abi === 'string' ? abi : JSON.stringify(abi));
const words = (...numbers) => `0x${numbers.map((number) => word(number).slice(2)).join('')}`;

const rawRows = (logs) =>
  logs.map(({ topics: [topic0 = null, topic1 = null, topic2 = null, topic3 = null], data }, index) =>
    log(1, index, 0, { topic0, topic1, topic2, topic3, data }),
  );

const decoding = (abi, sql) => ({
  sources: LOGS,
  transforms: { d: `SELECT id, _gs_log_decode(${literal(abi)}, topics, data) AS decoded FROM t`, x: sql },
});

/** The same ABI, made so large that JavaScript decodes it. */
function enlarged(abi) {
  const extra = ['event', 'function'].map((kind) => `${kind} Padding(${Array(101).fill('uint8')})`);
  return typeof abi === 'string' ? [abi, ...extra].join('\n') : [...abi, ...extra.map((one) => parseAbiItem(one))];
}

const bothWays =
  (decodeBy) =>
  async (abi, ...rest) => {
    const rows = await decodeBy(abi, ...rest);
    expect(await decodeBy(enlarged(abi), ...rest)).toEqual(rows);
    return rows;
  };

const [decode, decodeCalls] = [bothWays(decodeLogsBy), bothWays(decodeCallsBy)];

/** Each log as `[name, …parameters]`, or null. The struct, its list and the list's items must all agree. */
async function decodeLogsBy(abi, logs, width = 4) {
  const items = Array.from({ length: width }, (_, index) => `decoded.event_params[${index + 1}]`);
  const sql = `SELECT id, decoded, decoded IS NULL AS lacks, decoded.event_signature, decoded.event_params, [${items}] AS items FROM d`;
  return (await run(decoding(abi, sql), rawRows(logs))).map((row) => {
    const [whole, list] = [JSON.parse(row.decoded), JSON.parse(row.event_params)];
    expect([row.lacks, row.event_signature, list]).toEqual([
      !whole,
      whole?.event_signature ?? null,
      whole?.event_params ?? null,
    ]);
    expect(JSON.parse(row.items)).toEqual(items.map((_, index) => list?.[index] ?? null));
    return whole && [row.event_signature, ...list];
  });
}

function byViem(abi, { topics, data }) {
  const { eventName, args } = decodeEventLog({ abi, topics, data });
  const { inputs } = abi.find(({ name }) => name === eventName);
  return [eventName, ...inputs.map((input, index) => asText(input, args[input.name] ?? args[index]))];
}

/** Where padding is dirty, viem gives a value beyond its type, and we ignore the padding. */
function fitsItsTypes(abi, { topics, data }) {
  try {
    const { eventName, args } = decodeEventLog({ abi, topics, data });
    const inputs = abi.find(({ name }) => name === eventName).inputs.filter(({ indexed }) => !indexed);
    const values = inputs.map(({ name }) => args[name]);
    return Boolean(encodeAbiParameters(inputs, values));
  } catch {
    return false;
  }
}

const typedSource = (event) => ({
  sources: { t: { dataset: 'base.raw_logs', event: { abi: null, name: null, addresses: null, ...event } } },
});

describe('over random ABIs, as viem decodes', () => {
  const seeds = seedsOr(4);

  test.each(seeds)('logs, seed %i', async (seed) => {
    const random = seeded(seed);
    const abi = Array.from({ length: 9 }, (_, index) => randomEvent(random, `E${index}`));
    const logs = abi.flatMap((event) => Array.from({ length: 6 }, () => randomLog(random, event)));
    expect(await decode(abi, logs, 7)).toEqual(logs.map((one) => byViem(abi, one)));
  });

  test.each(seeds)('typed columns, seed %i', async (seed) => {
    const random = seeded(100 + seed);
    for (let round = 0; round < 5; round++) {
      const event = randomEvent(random, 'E');
      const logs = Array.from({ length: 8 }, () => randomLog(random, event));
      const rows = await run(typedSource({ abi: JSON.stringify([event]) }), rawRows(logs));
      const isJson = ({ type, indexed }) => !indexed && /^tuple|\]$/.test(type);
      expect(
        rows.map((row) =>
          event.inputs.map((input) =>
            asPlain(
              isJson(input)
                ? JSON.parse(row[input.name].replace(/("(?:[^"\\]|\\.)*")|-?\d+/g, (all, text) => text ?? `"${all}"`))
                : row[input.name],
            ),
          ),
        ),
      ).toEqual(
        logs.map((one) => event.inputs.map(({ name }) => asPlain(decodeEventLog({ abi: [event], ...one }).args[name]))),
      );
    }
  });

  test.each(seedsOr(3))('calls, seed %i', async (seed) => {
    const random = seeded(200 + seed);
    const abi = Array.from({ length: 5 }, (_, index) => ({
      type: 'function',
      name: `f${index}`,
      inputs: randomParameters(random, 0),
      outputs: randomParameters(random, 0),
    }));
    const encode = (list) =>
      encodeAbiParameters(
        list,
        list.map((one) => randomValue(random, one)),
      );
    const calls = [...abi, ...abi].map((own) => ({
      own,
      input: toFunctionSelector(own) + encode(own.inputs).slice(2),
      output: encode(own.outputs),
    }));
    const expected = calls.map(({ own, input, output }) => {
      const { args } = decodeFunctionData({ abi, data: input });
      const result = decodeFunctionResult({ abi, functionName: own.name, data: output });
      const results = own.outputs.length === 1 ? [result] : result;
      return [
        own.name,
        own.inputs.map((one, at) => asText(one, args[at])),
        own.outputs.map((one, at) => asText(one, results[at])),
      ];
    });
    expect(await decodeCalls(abi, calls)).toEqual(expected);
  });

  test.each(seedsOr(1))('a log that has been cut or spoiled decodes or is NULL, seed %i', async (seed) => {
    const random = seeded(299 + seed);
    const abi = Array.from({ length: 9 }, (_, index) => randomEvent(random, `E${index}`));
    const spoiled = ({ topics, data }) => {
      const at = 2 + 64 * random.int(0, Math.max(0, (data.length - 2) / 64 - 1));
      const other = word(random.pick([0, 32, 33, 64, 2 ** 31, 2 ** 32 - 1, 2 ** 53, MAX])).slice(2);
      return { topics, data: random.pick([data.slice(0, at + 2), data.slice(0, at) + other + data.slice(at + 64)]) };
    };
    const logs = abi.flatMap((event) => Array.from({ length: 20 }, () => spoiled(randomLog(random, event))));
    const rows = await decode(abi, logs, 6);
    expect(new Set(rows.map((row) => row === null))).toEqual(new Set([true, false]));
    expect(rows.filter((row) => row?.includes(null))).toEqual([]);
    const judged = [...logs.keys()].filter((index) => rows[index] && fitsItsTypes(abi, logs[index]));
    expect(judged.map((index) => rows[index])).toEqual(judged.map((index) => byViem(abi, logs[index])));
    expect(judged.length).toBeGreaterThan(10);
  });
});

async function decodeCallsBy(abi, calls) {
  const sql = `SELECT id, d.function AS name, d.decoded_inputs, d.decoded_outputs
    FROM (SELECT id, _gs_tx_decode(${literal(abi)}, input, output) AS d FROM t)`;
  const raw = calls.map(({ input, output }, index) => ({
    block_number: 1,
    transaction_hash: word(index),
    transaction_index: index,
    trace_index: 0,
    input,
    output,
  }));
  const rows = await run({ sources: { t: 'base.traces' }, transforms: { x: sql } }, raw);
  return rows.map((row) => [row.name, JSON.parse(row.decoded_inputs), JSON.parse(row.decoded_outputs)]);
}

const emitted = (signature, data, ...topics) => ({
  topics: [toEventSelector(parseAbiItem(`event ${signature}`)), ...topics],
  data,
});

describe('logs as real contracts emit them', () => {
  const ERC20 = 'event Transfer(address indexed from, address indexed to, uint256 value)';

  test('the number of topics chooses among the layouts of one signature', async () => {
    const abi = `${ERC20}\nevent Transfer(address indexed from, address indexed to, uint256 indexed id)`;
    const logs = [
      { topics: [TRANSFER, word(1), word(2)], data: word(3) },
      { topics: [TRANSFER, word(1), word(2), word(4)], data: '0x' },
      { topics: [TRANSFER], data: words(1, 2, 5) },
      { topics: [], data: '0x' },
    ];
    const row = (amount) => ['Transfer', address(1), address(2), amount];
    expect(await decode(abi, logs)).toEqual([row('3'), row('4'), null, null]);
    expect(await decode(ERC20, logs)).toEqual([row('3'), null, null, null]);
  });

  test('final padding may be missing, and a value may not', async () => {
    const note = (data) => emitted('Note(uint256 n, bytes b)', data);
    const start = words(7, 64, 2);
    const logs = [note(`${start}abcd`), note(`${start}ab`), note(words(7, 64)), note('0x')];
    expect(await decode('event Note(uint256 n, bytes b)', logs)).toEqual([['Note', '7', '0xabcd'], null, null, null]);
  });

  test('dirty padding is ignored, in a topic, in data and inside an array', async () => {
    const signature =
      'Dirty(address indexed a, address b, uint8 c, int8 d, bytes1 e, bool f, (address a, uint8 c, int8 d, bytes1 e, bool f) g)';
    const dirty = [MAX - 255n, MAX - 254n, 0x01fe, MAX, 256];
    const values = [`0x${'f'.repeat(38)}00`, '1', '-2', '0xff', 'true'];
    const logs = [emitted(signature, words(...dirty, ...dirty), word(dirty[0]))];
    expect(await decode(signature, logs, 7)).toEqual([['Dirty', values[0], ...values, `(${values})`]]);
  });

  test('a string that is not UTF-8 is mended, and a typed source keeps its bytes', async () => {
    const logs = [emitted('Named(string id)', `${words(32, 4)}61ffc062`)];
    expect(await decode('Named(string id)', logs)).toEqual([['Named', 'a\ufffd\ufffdb']]);
    expect(await run(typedSource({ name: 'Named(string id)' }), rawRows(logs))).toMatchObject([
      { id: expect.stringMatching(/^log_/), param_id: 'a\ufffd\ufffdb', data: logs[0].data },
    ]);
  });

  test('signed numbers are right on both sides of each size', async () => {
    for (const bits of [24, 64, 72, 128, 136, 256]) {
      const edges = [0, 63, 124, 127, 128, bits - 1]
        .filter((power) => power < bits)
        .map((power) => 2n ** BigInt(power));
      const numbers = edges.flatMap((edge) => [edge - 1n, -edge, 1n - edge]);
      const signature = `Signed(int${bits} one, int${bits}[] list)`;
      const logs = numbers.map((n) => emitted(signature, words(BigInt.asUintN(256, n), 64, 1, BigInt.asUintN(256, n))));
      expect(await decode(signature, logs, 1)).toEqual(numbers.map((n) => ['Signed', `${n}`, `[${n}]`]));
    }
  });

  test('a long array decodes as a short one does', async () => {
    const lists = [0, 64, 65, 20_000].map((length) => Array.from({ length }, (_, index) => index));
    const logs = lists.map((items) => emitted('Many(uint16[] items)', words(32, items.length, ...items)));
    expect(await decode('Many(uint16[] items)', logs, 1)).toEqual(lists.map((items) => ['Many', `[${items}]`]));
  });

  test('offsets that share their targets cannot multiply the work', async () => {
    const signature = 'Deep(uint256[][][][][][] values)';
    const level = [100, ...Array(100).fill(3200)];
    const bomb = words(32, ...Array(6).fill(level).flat());
    const logs = [
      emitted(signature, bomb),
      emitted(signature, words(32, 2 ** 32 - 1)),
      emitted(signature, words(32, 2, 64, 64, 0)),
    ];
    expect(await decode(signature, logs)).toEqual([null, null, ['Deep', '[[],[]]']]);
  });

  test('a call that failed or returned too little has its inputs and no outputs', async () => {
    const abi = 'function f(uint256 n) returns (uint256)';
    const input = toFunctionSelector(abi) + word(5).slice(2);
    const outputs = [word(6), null, '0x', `0x08c379a0${words(32, 0).slice(2)}`];
    const calls = [...outputs.map((output) => ({ input, output })), { input: input.slice(0, -2), output: word(6) }];
    expect(await decodeCalls(abi, calls)).toEqual([
      ['f', ['5'], ['6']],
      ...Array(3).fill(['f', ['5'], null]),
      [null, null, null],
    ]);
  });
});

describe('a decoded value in SQL', () => {
  const ABI = 'event Said(address indexed who, uint256 n, string text)';
  const SAID = emitted(ABI.slice(6), `${words(7, 64, 2)}4869`, word(0xabc));
  const valuesBy = async (abi, sql) => (await run(decoding(abi, sql), rawRows([SAID]))).map(({ v }) => v);
  const values = (sql) => bothWays(valuesBy)(ABI, sql);

  test.each([
    ['SELECT id, d.decoded.EVENT_PARAMS[2] AS v FROM d', ['7']],
    ["SELECT id, decoded['event_params'][-1] AS v FROM d", ['Hi']],
    ['SELECT id, decoded.name AS v FROM d AS decoded', ['Said']],
    ['SELECT id, decoded.event_params[0] AS v FROM d', [null]],
    ['SELECT id, p[3] AS v FROM (SELECT * FROM (SELECT *, decoded.event_params AS p FROM d))', ['Hi']],
    ['SELECT id, decoded.event_params[2] AS v FROM (SELECT * FROM d UNION ALL SELECT * FROM d)', ['7', '7']],
    ['SELECT d.id, decoded.event_params[2] AS v FROM t JOIN d ON d.id = t.id', ['7']],
    ['SELECT d.id, decoded.event_params[2] AS v FROM d JOIN t ON d.id = t.id', ['7']],
    [
      'SELECT id, decoded.event_params[n] || decoded.event_signature AS v FROM d CROSS JOIN UNNEST([2, 3]) AS u (n)',
      ['7Said', 'HiSaid'],
    ],
    ['SELECT id, unnest(decoded.event_params[2:]) || decoded.event_params[2] AS v FROM d', ['77', 'Hi7']],
    ['SELECT id, CAST(decoded.event_params[2:2] AS INTEGER[])[1] + 1 AS v FROM d', [8n]],
    [
      `SELECT id, 1 AS v FROM d WHERE decoded.event_params[1] = '${capitals(address(0xabc))}' AND decoded.event_params[3] = 'Hi'`,
      [1],
    ],
    [`SELECT id, evm_log_decode('${ABI}', upper(topics), upper(data)).event_params[3] AS v FROM t`, ['Hi']],
    [`SELECT id, evm_decode_log('${ABI}', topics, 'no hex') IS NULL AS v FROM t`, [true]],
  ])('%s', async (sql, expected) => expect((await values(sql)).map(String)).toEqual(expected.map(String)));

  test('only what is read is decoded', async () => {
    const counting = await openEngine({ folders: [] });
    onTestFinished(counting.close);
    let calls = 0;
    counting.define({ name: '_cm_abi_value', compute: (_key, _hex) => String(++calls) });
    const callsAfter = async (index) => {
      const sql = `SELECT id, p[${index}] AS v FROM (SELECT *, decoded.event_params AS p FROM d WHERE decoded IS NOT NULL)`;
      const pair = emitted('Pair(uint8 a, uint8[2] b)', words(1, 2, 3));
      await counting.all(
        bound(await planPipeline(define(decoding('Pair(uint8 a, uint8[2] b)', sql)), counting), rawRows([pair, pair])),
      );
      return calls;
    };
    expect([await callsAfter(1), (await callsAfter(2)) > 0]).toEqual([0, true]);
  });

  test('a large ABI narrows the fetch, and hardly lengthens the query', async () => {
    const random = seeded(400);
    const abi = Array.from({ length: 300 }, (_, index) => randomEvent(random, `E${index}`));
    const where = (condition) =>
      plan(decoding(abi, `SELECT id, decoded.event_params[1] AS v FROM d WHERE ${condition}`));
    const topicsOf = ({ sources }) => sources[0].logFilter.topics[0].toSorted();
    const named = await where("decoded.event_signature IN ('E7', 'E250')");
    expect(topicsOf(named)).toEqual([abi[7], abi[250]].map((event) => toEventSelector(event)).sort());
    expect(topicsOf(await where('decoded IS NOT NULL'))).toEqual(abi.map((event) => toEventSelector(event)).sort());
    expect(named.outputs[0].query.length).toBeLessThan(20_000);
  });

  const nested = (depth) => `E(uint8${'[]'.repeat(depth)} a)`;
  test.each([
    ['topics', 'must be a plain string'],
    ['\'[{"type": "event",\n"name" "E"}]\'', 'not valid JSON in its line 2'],
    ["'[]'", 'has no events'],
    ["'event E(uint7 a)'", 'cannot be read'],
    [literal([{ type: 'event', name: 'E', inputs: [{ type: 'tuple' }] }]), 'the type "tuple"'],
    [literal([{ type: 'event', name: "E'", inputs: [] }]), 'cannot be a name'],
    [literal(nested(17)), 'nest more than 16 deep'],
    [literal('E(uint8[9999999][9999999] a)'), 'cannot be decoded'],
    ["_gs_fetch_abi('a' || 'b', 'raw')", 'one plain string'],
    ["_gs_fetch_abi('a', 'sourcify')", "'raw' or 'etherscan'"],
  ])('the ABI %s is refused', async (abi, message) => {
    const sql = `SELECT id, _gs_log_decode(${abi}, topics, data) AS d FROM t`;
    expect((await problemOf({ sources: LOGS, transforms: { x: sql } })).message).toContain(message);
  });
});

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).test('real ABIs decode recorded logs as viem does', async () => {
  const logs = readRecordings(referenceDir, 'chain/ethereum').flatMap(({ receipts }) =>
    receipts.flatMap((receipt) => receipt.logs),
  );
  const decoded = {};
  for (const file of readdirSync(join(referenceDir, 'abi')).filter((name) => name.endsWith('.json'))) {
    const abi = JSON.parse(readFileSync(join(referenceDir, 'abi', file), 'utf8')).filter(
      ({ type }) => type === 'event',
    );
    const topicCounts = new Map(
      abi.map((event) => [toEventSelector(event), 1 + event.inputs.filter(({ indexed }) => indexed).length]),
    );
    const own = logs.filter(({ topics }) => topicCounts.has(topics[0])).slice(-300);
    const expected = own.map((one) => (topicCounts.get(one.topics[0]) === one.topics.length ? byViem(abi, one) : null));
    expect(await decode(abi, own), file).toEqual(expected);
    decoded[file] = expected.filter(Boolean).length;
  }
  for (const file of ['Seaport.json', 'UniswapV3Pool.json', 'WETH9.json']) expect(decoded[file]).toBeGreaterThan(0);
});
