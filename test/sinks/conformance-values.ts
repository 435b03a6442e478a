import { hash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { DefinitionError } from '../../src/definition/problem.ts';
import { columnsOf, listOf, MAX_UINT256 } from './rig.ts';

export const HOSTILE = [
  ...[
    '',
    ' ',
    ' padded ',
    'NULL',
    '\\N',
    '\\.',
    'a\n\\.\nb',
    'a\r\n\\.\r\n',
    '\r',
    '"',
    '""',
    "'",
    ',',
    '\t',
    '\\',
    'end\\',
  ],
  ...["'); DROP TABLE t; --", '$1 ?1 $$', '{a,b}', '\\u0000', '\ufeffé漢😀\u2028', '#', '1e5'],
];

/** For each type, values as DuckDB writes them. The first is one that every destination holds. */
const EXTREMES = {
  boolean: ['true', 'false'],
  int16: ['-32768', '32767'],
  int32: ['-2147483648', '2147483647'],
  int64: ['9007199254740993', '-9223372036854775808', '9223372036854775807'],
  wide: ['0', MAX_UINT256, `${-(2n ** 255n)}`],
  float: ['0.1', '3.4028235e+38', '1e-45', 'nan', '-inf'],
  double: ['0.30000000000000004', '1.7976931348623157e+308', '5e-324', '1e-18', '-0.9999999999999999', 'nan', 'inf'],
  binary: ['\\x00\\xFF\\x5C', ''],
  date: ['2024-02-29', '0001-01-01', '9999-12-31', 'infinity', '0044-03-15 (BC)'],
  time: ['00:00:00', '23:59:59.999999', '24:00:00'],
  timestamp: [
    '2024-02-29 01:02:03.000004',
    '1970-01-01 00:00:00',
    '294246-12-31 23:59:59.999999',
    '0044-03-15 (BC) 01:00:00',
  ],
  decimal: ['9999999999999999999999999999.9999999999', '-0.0000000001'],
};

export const sorted = (rows) => rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));

/** Parses JSON, giving as text each field that is an integer too long for a double. */
export const parseExactly = (json) =>
  JSON.parse(
    `${json}`.replace(/"(?:[^"\\]|\\.)*"|(?<=:)(-?\d{16,})(?=[,}])/g, (all, long) => (long ? `"${long}"` : all)),
  );

const withoutZeros = (text) => text.replace(/(\.\d*?)0*$/, '$1').replace(/\.$/, '');
const asFloat = (value) => Number(`${value}`.replace(/inf(inity)?/i, 'Infinity'));

/** One text for each value, however a destination spells it. */
export function canonical(value, { kind }) {
  if (value === null || value === undefined) return null;
  if (kind === 'list' || kind === 'struct') return typeof value === 'string' ? JSON.parse(value) : value;
  if (value instanceof Uint8Array) return Buffer.from(value).toString(kind === 'binary' ? 'hex' : 'utf8');
  const text = `${value}`;
  if (kind === 'binary') return text.replace(/^0x|\\x/g, '').toLowerCase();
  if (kind === 'boolean') return { 1: 'true', 0: 'false' }[text] ?? text;
  if (kind === 'float') return `${Math.fround(asFloat(value))}`;
  if (kind === 'double') return `${asFloat(value)}`;
  if (!['date', 'time', 'timestamp', 'decimal'].includes(kind)) return text;
  const plain = text.replace(/ \(?BC\)?|Z$/g, '').replace('T', ' ');
  return `${withoutZeros(plain)}${text.includes('BC') ? ' BC' : ''}`;
}

const NAMES = ['op', 'select', 'Mixed Case', `a"b'c\\`, '$1', 'x.y\n--', '`?é;', 'b', 'key', '{x}'];

/** The part of the conformance suite that is about values and names. */
export function valueConformance({ destination, opened, held, refusals }) {
  test.each(Object.entries(EXTREMES))('keeps %s at its extremes, also as a key', async (kind, values) => {
    const type = kind === 'decimal' ? { kind, precision: 38, scale: 10 } : { kind };
    const beyond = [
      ...(destination.cannotHold?.[kind] ?? []),
      ...(destination.refusesEmptyKey ? [''] : []).filter((one) => values.includes(one)),
    ];
    const within = values.filter((value) => !beyond.includes(value));
    const isKey = !destination.cannotKey?.includes(kind);
    const idOf = (value) => (isKey ? value : `k${values.indexOf(value)}`);
    const columns = columnsOf({ id: isKey ? type : 'text', value: type, none: type });
    const expected = (some) =>
      sorted(some.map((value) => [canonical(idOf(value), columns[0].type), canonical(value, type), null]));
    const sink = await opened({ columns });
    expect(
      await refusals(
        sink,
        within.map((value) => ['i', idOf(value), value, null]),
      ),
    ).toEqual([]);
    for (const value of beyond) expect(await refusals(sink, [['i', idOf(value), value, null]])).toHaveLength(1);
    expect(await held()).toEqual(expected(within));
    await sink.send(
      within.slice(1).map((value) => ['d', idOf(value), value, null]),
      { blocks: within.map((_, at) => at + 1) },
    );
    expect(await held()).toEqual(expected(within.slice(0, 1)));
  });

  test('keeps lists and structs, with wide values exact', async () => {
    const struct = { kind: 'struct', fields: columnsOf({ name: 'text', amount: 'wide' }) };
    const sink = await opened({
      columns: columnsOf({ id: 'text', wides: listOf('wide'), texts: listOf('text'), struct }),
    });
    const nested = [[MAX_UINT256, '0'], [...HOSTILE, null], { name: 'NaN " inf', amount: MAX_UINT256 }];
    await sink.send([['i', 'a', ...nested.map((value) => JSON.stringify(value))]]);
    expect(await held()).toEqual([['a', ...nested]]);
  });

  test('keeps hostile text as it is, and apart from NULL', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', value: 'text' }) });
    const pairs = HOSTILE.map((text) => [text || (destination.refusesEmptyKey ? 'empty' : ''), text]);
    const rows = [...pairs, ['null', null], ['long', '"\n'.repeat(20_000)]];
    expect(
      await refusals(
        sink,
        rows.map((row) => ['i', ...row]),
      ),
    ).toEqual([]);
    expect(await held()).toEqual(sorted(rows));
    await sink.send(pairs.map((pair) => ['d', ...pair]));
    expect(await held()).toEqual(sorted(rows.slice(-2)));
  });

  test('keeps apart keys that differ only by NUL, by letter case or by where their columns divide', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', more: 'text', value: 'text' }), key: ['id', 'more'] });
    const keys = [
      ['a', 'b'],
      ['a\0', 'b'],
      ['A', 'b'],
      ['a ', 'b'],
      ...[...'_,:|-'].flatMap((mark) => [
        [`a${mark}b`, 'c'],
        ['a', `b${mark}c`],
      ]),
    ];
    const rows = keys.map((key, index) => [...key, `\0${index}`]);
    const values = async () => (await held()).map((row) => row[2]).sort();
    const expected = rows.map(([, , value]) => (destination.dropsNul ? value.slice(1) : value));
    await sink.send(rows.map((row) => ['i', ...row]));
    expect(await values()).toEqual(expected.toSorted());
    await sink.send([['d', ...rows[1]]], { blocks: [1] });
    expect(await values()).toEqual(expected.toSpliced(1, 1).sort());
  });

  test('takes a very large row, or refuses that row alone', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', value: 'text' }) });
    const large = ['large', randomBytes((destination.oversized ?? 3_000_000) / 2 + 1).toString('hex')];
    const small = [
      ['a', 'before'],
      ['z', 'after'],
    ];
    const rows = [small[0], large, small[1]];
    expect(
      await refusals(
        sink,
        rows.map((row) => ['i', ...row]),
      ),
    ).toEqual(destination.oversized ? ['large'] : []);
    const digests = (some) => some.map(([id, value]) => [id, hash('md5', value)]);
    expect(digests(await held())).toEqual(digests(destination.oversized ? small : rows));
    // A reorg retracts it whether or not it was taken.
    expect(await refusals(sink, [['d', ...large]], { blocks: [1] })).toEqual([]);
    expect(await held()).toEqual(small);
  });

  test('takes hostile names, or refuses them before it connects', async () => {
    const named = (names) => ({
      columns: names.map((name) => ({ name, type: { kind: 'text' } })),
      key: names.slice(0, 4),
    });
    const names = NAMES.filter((name) => !destination.refusesNames?.test(name));
    for (const name of NAMES.filter((one) => !names.includes(one)))
      await expect(opened(named(['id', name]))).rejects.toBeInstanceOf(DefinitionError);
    const sink = await opened(named(names));
    await sink.send([['i', ...names]]);
    expect(await held()).toEqual([names]);
    await sink.send([['d', ...names]]);
    expect(await held()).toEqual([]);
  });
}
