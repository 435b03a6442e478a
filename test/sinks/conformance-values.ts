import { expect, test } from 'vitest';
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

/** For each type, pairs of what is sent and its text when read back, by dialect where they differ. */
const EXTREMES = {
  boolean: [
    ['true', { postgres: 'true', sqlite: '1' }],
    ['false', { postgres: 'false', sqlite: '0' }],
  ],
  int16: [['-32768'], ['32767']],
  int32: [['-2147483648'], ['2147483647']],
  int64: [['-9223372036854775808'], ['9223372036854775807'], ['9007199254740993']],
  wide: [[MAX_UINT256], [`${-(2n ** 255n)}`], ['0']],
  float: [['3.4028235e+38'], ['1e-45'], ['0.1'], ['nan', 'NaN'], ['-inf', '-Infinity']],
  double: [
    ['1.7976931348623157e+308'],
    ['5e-324'],
    ['1e-18'],
    ['-0.9999999999999999'],
    ['0.30000000000000004'],
    ['nan', 'NaN'],
    ['inf', 'Infinity'],
  ],
  binary: [
    ['\\x00\\xFF\\x5C', '\\x00ff5c'],
    ['', '\\x'],
  ],
  date: [['0001-01-01'], ['9999-12-31'], ['infinity'], ['0044-03-15 (BC)', { postgres: '0044-03-15 BC' }]],
  time: [['00:00:00'], ['23:59:59.999999'], ['24:00:00']],
  timestamp: [
    ['1970-01-01 00:00:00'],
    ['294246-12-31 23:59:59.999999'],
    ['0044-03-15 (BC) 01:00:00', { postgres: '0044-03-15 01:00:00 BC' }],
  ],
  decimal: [['9999999999999999999999999999.9999999999'], ['-0.0000000001']],
};

export const sorted = (rows) => rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));

/** The part of the conformance suite that is about values. */
export function valueConformance({ dialect, opened, held, pairs }) {
  test.each(Object.entries(EXTREMES))('keeps %s at its extremes, also as a key', async (kind, cases) => {
    const type = kind === 'decimal' ? { kind, precision: 38, scale: 10 } : kind;
    const sink = await opened({ columns: columnsOf({ id: type, value: type, none: type }) });
    await sink.send(cases.map(([sent]) => ['i', sent, sent, null]));
    const texts = cases.map(([sent, back = sent]) => (typeof back === 'string' ? back : (back[dialect] ?? sent)));
    expect(await held(['id', 'value', 'none'])).toEqual(sorted(texts.map((text) => [text, text, null])));
    await sink.send(cases.slice(1).map(([sent]) => ['d', sent, null, null]));
    expect(await held(['id'])).toEqual([[texts[0]]]);
  });

  test('keeps lists and structs as JSON, with wide values exact and NUL removed', async () => {
    const struct = { kind: 'struct', fields: columnsOf({ name: 'text', ratio: 'double' }) };
    const sink = await opened({
      columns: columnsOf({ id: 'int32', wides: listOf('wide'), texts: listOf('text'), struct }),
    });
    const texts = JSON.stringify([...HOSTILE, 'a\0\0b', '\\\0', null]);
    await sink.send([['i', 1, `["${MAX_UINT256}"]`, texts, '{"name":"NaN \\" inf\\u0000","ratio":-Infinity}']]);
    expect((await held(['wides', 'texts', 'struct']))[0].map((json) => JSON.parse(json))).toEqual([
      [MAX_UINT256],
      [...HOSTILE, 'ab', '\\', null],
      { name: 'NaN " inf', ratio: '-Infinity' },
    ]);
  });

  test('keeps hostile text as it is, and apart from NULL', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', value: 'text' }) });
    const rows = [...HOSTILE.map((text) => [text, text]), ['null', null], ['long', '"\n'.repeat(600_000)]];
    await sink.send(rows.map((row) => ['i', ...row]));
    expect(await held(['id', 'value'])).toEqual(sorted(rows));
    await sink.send(HOSTILE.map((text) => ['d', text, null]));
    expect(await held(['id'])).toEqual([['long'], ['null']]);
  });

  test('a table of only its key takes the line that ends a COPY, and takes it again', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text' }) });
    for (const _ of [1, 2]) {
      await sink.send(HOSTILE.map((text) => ['i', text]));
      expect(await held(['id'])).toEqual(sorted(HOSTILE.map((text) => [text])));
    }
  });

  test('removes NUL from values, and keeps apart keys that differ only by it', async () => {
    const sink = await opened({ columns: columnsOf({ id: 'text', value: 'text' }) });
    await sink.send(['a', 'a\0', 'a␀0'].map((id, index) => ['i', id, `\0x\0${index}`]));
    expect(await held(['id', 'value'])).toEqual(sorted(pairs('a=x0 a␀0=x1 a␀␀0=x2')));
    await sink.send([['d', 'a\0', null]]);
    expect(await held(['value'])).toEqual([['x0'], ['x2']]);
  });

  test('takes more values than a statement has parameters', async () => {
    const names = ['id', ...Array.from({ length: 120 }, (_, index) => `n${index}`)];
    const sink = await opened({ columns: names.map((name) => ({ name, type: { kind: 'int32' } })), keyRepeats: true });
    const rows = Array.from({ length: 560 }, (_, row) => names.map((_, column) => `${row + column}`));
    await sink.send(rows.map((row) => ['i', ...row]));
    expect(await held(names)).toEqual(sorted(rows));
  });
}
