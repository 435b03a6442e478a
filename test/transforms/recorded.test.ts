// Each line of a file in recorded/ is an expression, and what `SELECT expression` gave in that engine, with the time
// zone UTC. Times are ISO text, bytes are hex, and NaN and the infinities are null, as a sink would get them.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { chunked } from '../../src/base/lists.ts';
import { DefinitionError } from '../../src/definition/problem.ts';
import { valueFaultIn } from '../../src/engine/value-fault.ts';
import { log, plan, runWithPosition } from './support.ts';

/** Where Chainmirror gives something else, which docs/goldsky.md tells users. */
const OWN_ANSWERS = {
  mirror: {
    "replace('abc', '', 'z')": 'abc',
    "encode('hé', 'UTF-8')": '0x68c3a9',
    '1.0 / 3': 1 / 3,
    "CAST('123456789012345678901' AS DECIMAL(38, 0)) / 1000000000000000000": Number('123.456789012345678901'),
    "COALESCE(CAST('0.25' AS DECIMAL(38, 18)), CAST(1 AS DECIMAL(38, 0))) > 0": true,
    "TRY_CAST('1_000' AS DOUBLE)": 1000,
    'to_timestamp_ltz(1700000007.5, 0)': '2023-11-14T22:13:27.500Z',
    "to_timestamp('2023-11-14T22:13:27')": '2023-11-14T22:13:27.000Z',
    "unix_timestamp('nonsense')": null,
  },
  turbo: {
    "replace('abc', '', 'z')": 'abc',
    "split_part('ab', '', 1)": 'a',
    'trunc(42.329, 2)': 42.32,
    "TRY_CAST('2.7' AS INT)": 2,
    "date_format(to_timestamp(1700000007), 'yyyy-MM')": '2023-11',
    'cardinality([[1, 2], [3]])': 3,
    'cardinality([])': 0,
    'array_distinct([3, 1, 3, 2])': [3, 1, 2],
    'array_union([2, 1, 2], [3, 1])': [2, 1, 3],
  },
};

const NOT_SUPPORTED =
  /SIMILAR TO|DEFAULT 'none'|^regexp_match|^map_extract|^5 \^|^string_to_array\(.*'x'\)|^CAST\(to_timestamp_seconds/;

function comparable(value, type) {
  if (value === null) return null;
  if (type.kind === 'list' || type.kind === 'struct') return JSON.parse(value);
  if (type.kind === 'binary') return `0x${Buffer.from(value).toString('hex')}`;
  if (value instanceof Date) return value.toISOString();
  return ['int64', 'wide', 'decimal'].includes(type.kind) ? Number(value) : value;
}

async function answersTo(expressions, dialect) {
  const x = `SELECT id, ${expressions.map((expression, index) => `${perRow(expression)} AS v${index}`)} FROM t`;
  const planned = await plan({ dialect, transforms: { x } });
  const [row] = await runWithPosition(planned, [log(1, 0)]);
  return planned.outputs[0].columns
    .slice(1)
    .map(({ name, type }, index) => [expressions[index], comparable(row[name], type)]);
}

/** The same with a first operand that DuckDB cannot work out beforehand, where that need not be written in place. */
const perRow = (expression) =>
  expression.replace(
    /^((?!named_struct|date_part|date_?trunc|json_object)\w+\()('[^']*'|-?[\d.]+(?:e\d+)?)(?=[,)]| AS )/,
    '$1IF(log_index = 0, $2, NULL)',
  );

describe.each([
  ['mirror', 'flink-1.20.1'],
  ['turbo', 'datafusion-44'],
])('%s answers as %s did', (dialect, engine) => {
  const lines = readFileSync(new URL(`recorded/${engine}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const recorded = lines.map((line) => JSON.parse(line));
  const answered = recorded.filter(([expression, answer]) => !NOT_SUPPORTED.test(expression) && !answer?.fails);
  const own = OWN_ANSWERS[dialect];

  test.each([...chunked(answered, 25)].map((some) => [some[0][0], some]))('from %s on', async (_, some) => {
    const expected = some.map(([expression, answer]) => [expression, expression in own ? own[expression] : answer]);
    expect(
      await answersTo(
        some.map(([expression]) => expression),
        dialect,
      ),
    ).toEqual(expected);
  });

  test('but for what is refused', async () => {
    for (const [expression] of recorded.filter(([one]) => NOT_SUPPORTED.test(one))) {
      await expect(answersTo([expression], dialect), expression).rejects.toBeInstanceOf(DefinitionError);
    }
  });

  test('and fails a row where it did', async () => {
    for (const [expression] of recorded.filter(([, answer]) => answer?.fails)) {
      expect(await answersTo([expression], dialect).catch(valueFaultIn), expression).toEqual(expect.any(String));
    }
  });
});
