import fc from 'fast-check';
import { keccak256, toHex } from 'viem';
import { expect, test } from 'vitest';
import { DefinitionError } from '../../src/definition/problem.ts';
import { valueFaultIn } from '../../src/engine/value-fault.ts';
import { FUNCTIONS } from '../../src/transforms/functions/functions.ts';
import { address, bound, capitals, engine, evaluate, log, MAX, plan, run, TOKEN, TRANSFER } from './support.ts';

const PEOPLE = "[{k: 'a', v: amount}, {k: 'b', v: amount + 1}, {k: 'a', v: amount + 2}]";

test.each([
  ["_gs_split_string_by('1 2  3')", '["1","2","","3"]'],
  ["_gs_split_string_to_array('1-2', '-')", '["1","2"]'],
  ['_gs_generate_series(1, amount)', '[1,2,3,4,5]'],
  ['_gs_generate_series(amount, 1, -2)', '[5,3,1]'],
  ['_gs_generate_series(1, log_index)', '[]'],
  ["_gs_keccak256('Transfer(address,address,uint256)')", TRANSFER],
  ["_gs_keccak256('é')", keccak256(toHex('é'))],
  ['_gs_keccak256(address)', keccak256(TOKEN)],
  ["_gs_keccak256('0xabc')", null],
  // XXH3's published digest of no bytes.
  ["xxhash('')", '99aa06d3014798d86001c324468d497f'],
  [`_gs_conv_base('${'F'.repeat(64)}', 16, 10)`, String(MAX)],
  ["_gs_conv_base('-z', '36', '2')", '-100011'],
  [
    "[_gs_conv_base('0xff', 16, 10), _gs_conv_base('2', 2, 10), _gs_conv_base('1', 10, 37), _gs_conv_base('', 10, 2)]",
    '[null,null,null,null]',
  ],
  ["[_gs_hex_to_byte('0xDEad'), _gs_hex_to_byte('00'), _gs_hex_to_byte('abc')]", '["0xdead","0x00","0x"]'],
  ['_gs_byte_to_hex(_gs_hex_to_byte(address))', TOKEN.slice(2)],
  ["_gs_byte_to_hex(_gs_from_base58('11StV1DL6CwTryKyV'))", `0000${Buffer.from('hello world').toString('hex')}`],
  ['left(_gs_byte_to_hex(reverse_bytes32(_gs_hex_to_byte(block_hash))), 6)', '07b000'],
  ["zip_arrays([amount], ['a'], [true])", '[{"f0":"5","f1":"a","f2":true}]'],
  ["array_enumerate(['a', 'b'])", '[{"index":0,"value":"a"},{"index":1,"value":"b"}]'],
  [`array_struct_field(array_filter(${PEOPLE}, 'k', 'a'), 'v')`, '["5","7"]'],
  [`array_filter_first(${PEOPLE}, 'v', 6).k`, 'b'],
  [`array_filter_first(${PEOPLE}, 'k', 'z')`, null],
  [`array_filter_in(${PEOPLE}, 'k', ['b', 'c'])`, '[{"k":"b","v":"6"}]'],
  ["_gs_map_to_array_struct(MAP['a', amount])", '[{"key":"a","value":"5"}]'],
  [`u256_to_string(to_u256('${MAX}') / to_u256(amount))`, String(MAX / 5n)],
  [
    '[u256_add(amount, 1), u256_sub(amount, 1), u256_mul(amount, 2), u256_div(amount, 2), u256_mod(amount, 2)]',
    '["6","4","10","2","1"]',
  ],
  ["[i256_neg(amount), i256_abs(to_i256('-7')), i256_div(to_i256(-7), 2)]", '["-5","7","-3"]'],
  [`[to_int64(amount), to_int64(${MAX})]`, '[5,null]'],
  ["json_object('n' VALUE amount, 'o' VALUE parse_json('{ \"a\": 1 }'))", '{"n":"5","o":{"a":1}}'],
  [
    "[try_parse_json('{'), json_unquote('\"a\\\"b\"'), json_unquote('a'), json_quote('a')]",
    JSON.stringify([null, 'a"b', 'a', '"a"']),
  ],
  ["regexp_extract_all('1-2, 3-4', '(\\d)-(\\d)', 2)", '["2","4"]'],
  ["regexp_count('a.b.c', '\\.')", 2n],
  ["url_decode(url_encode('a b+é')) || url_encode('a b*')", 'a b+éa+b*'],
  [`named_struct('a', address).a = '${capitals(TOKEN)}'`, true],
  [`array_enumerate(ARRAY[address])[1].value = '${capitals(TOKEN)}'`, true],
  [`array_contains(array_sort(array_append(ARRAY[sender], address)), '${capitals(TOKEN)}')`, true],
  [`regexp_replace(address, 'z', '') <> '${capitals(TOKEN)}'`, false],
  [`upper(address) = '${capitals(TOKEN)}'`, false],
  [`MAP['${capitals(TOKEN)}', 6, '${address(1)}', 18][address]`, 6],
  [
    `[array_contains(ARRAY['${capitals(TOKEN)}'], address), address = ANY(['${capitals(TOKEN)}']), address IN ['${capitals(TOKEN)}']]`,
    '[true,true,true]',
  ],
  [`concat('0x', lpad(substr(address, 3), 64, '0')) = '0x${capitals(TOKEN.slice(2)).padStart(64, '0')}'`, true],
])('%s', async (expression, expected) => {
  expect(await evaluate(expression, 5n)).toEqual([expected]);
});

test.each([
  ['_gs_generate_series(1, amount)', /longer than/],
  ["repeat('ab', amount)", /longer than/],
  ["lpad(id, amount, '0')", /longer than/],
  ['zip_arrays([amount], [1, 2])', /one length/],
  ['parse_json(id)', /not JSON/],
])('%s fails its row', async (expression, message) => {
  expect(await evaluate(expression, 10n ** 12n).catch(valueFaultIn)).toMatch(message);
});

test('a struct is spread by its name, and `to` needs no quotes', async () => {
  const transforms = {
    a: 'SELECT id, struct(amount AS n, recipient AS to) AS s FROM t',
    b: 'SELECT id, s.* FROM a',
    c: 'SELECT id, n, to FROM b WHERE to IS NOT NULL',
  };
  expect(await run({ transforms }, [log(1, 0, 5n)])).toMatchObject([{ n: '5', to: address(0xbb) }]);
});

test('nesting functions that use their operand several times makes the SQL no more than longer', async () => {
  const nested = (depth) =>
    `${'substr(json_value(lpad('.repeat(depth)}id${", log_index, '0'), '$'), log_index)".repeat(depth)}`;
  const lengthOf = async (depth) =>
    (await plan({ transforms: { x: `SELECT id, ${nested(depth)} AS v FROM t` } })).outputs[0].query.length;
  expect(await lengthOf(8)).toBeLessThan(2 * (await lengthOf(4)));
});

test('whatever value a function meets, it answers or fails in a way that sets the row aside', async () => {
  const OPERANDS = {
    text: ['address', 'transaction_hash'],
    int: ['amount', '-amount', 'block_timestamp', '-block_timestamp'],
    double: ['amount / -1e0', 'amount * 1e300 * sqrt(2)'],
    number: ['amount * -0.5', 'amount / 1e-200', 'block_timestamp'],
    bytes: ['_gs_hex_to_byte(address)'],
    time: ['to_timestamp(block_timestamp)'],
    interval: ['INTERVAL (block_timestamp) SECOND'],
    list: ["split(address, '')", "split(transaction_hash, '1')"],
    map: ['MAP[address, 1, transaction_hash, 2]'],
    literal: ["'day'", "'$.a'", "'hex'", "'UTC'", "'yyyy'", "'Int8'", "'sha512'", "'utf-8'"],
  };
  Object.assign(OPERANDS, { whole: OPERANDS.int, any: [...OPERANDS.text, ...OPERANDS.number, ...OPERANDS.time] });
  const texts = ['', '(', '0xff', '{"a":', '%', '\\', '😀', '1e999', '9999999-01-01'];
  const numbers = [0n, 1n, 55_296n, 2n ** 31n, 2n ** 63n - 1n];
  const rows = texts.map((text, index) =>
    log(1, 0, [...numbers, MAX][index % 6], {
      address: text,
      transaction_hash: texts.at(index - 1),
      block_timestamp: numbers[index % 5],
    }),
  );
  const calls = [...FUNCTIONS].flatMap(([name, forms]) =>
    forms.map(({ kinds }) =>
      fc
        .tuple(...kinds.map((kind) => fc.constantFrom(...(OPERANDS[kind] ?? ['NULL']))))
        .map((list) => `${name}(${list})`),
    ),
  );
  const faults = [];
  for (const [call, dialect] of fc.sample(fc.tuple(fc.oneof(...calls), fc.constantFrom('mirror', 'turbo')), {
    seed: 1,
    numRuns: 40,
  })) {
    const planned = await plan({ dialect, transforms: { x: `SELECT id, ${call} AS v FROM t` } }).catch((error) => {
      if (!(error instanceof DefinitionError)) faults.push(`${call}: ${error}`);
    });
    const fails = (some) =>
      engine.all(bound(planned, some)).then(
        () => false,
        (error) => valueFaultIn(error) !== null || faults.push(`${call}: ${error.message.split('\n')[0]}`),
      );
    if (planned && (await fails(rows))) for (const row of rows) await fails([row]);
  }
  expect(faults).toEqual([]);
});
