import { DuckDBTypeId } from '@duckdb/node-api';
import type { Dialect } from '../../definition/definition.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { chosen, type FunctionTable, type Operands } from './forms.ts';
import { expand } from './template.ts';
import { timeFormat } from './time-formats.ts';

const FROM_SECONDS = 'make_timestamp(a::BIGINT * 1000000)';
/** Cuts off a fraction of a second, such as Mirror's `/` leaves. */
const FROM_FRACTION = 'make_timestamp(trunc(a)::BIGINT * 1000000)';
const PLAIN_FORMAT = "'%Y-%m-%d %H:%M:%S'";
/** The first and the last second of the years 0 to 9999, outside which Flink gives NULL. */
const [SECONDS_MIN, SECONDS_MAX] = [-62_167_219_200, 253_402_300_799];

/** Text that is no time gives NULL in Mirror, and is an error in Turbo. */
const READ = { mirror: 'TRY_CAST(a AS TIMESTAMPTZ)::TIMESTAMP', turbo: 'a::TIMESTAMPTZ::TIMESTAMP' };
const PARSE = { mirror: 'try_strptime(a, b)', turbo: 'strptime(a, b)' };

type Templates = Record<Dialect, string>;

const around = ({ mirror, turbo }: Templates, wrap: (time: string) => string): Templates => ({
  mirror: wrap(mirror),
  turbo: wrap(turbo),
});

/** For a template whose `b` is a format. */
const formatted =
  (template: string | Templates) =>
  ([value, format]: Operands, binder: Binder) =>
    expand(
      typeof template === 'string' ? template : template[binder.dialect],
      [value, timeFormat(format, binder)],
      binder,
    );

const UNITS = Object.fromEntries(
  'year quarter month week day hour minute second millisecond microsecond'.split(' ').map((unit) => [unit, unit]),
);
const OF_A_DATE = ['year', 'quarter', 'month', 'week', 'day'];
const singular = (word: Value): Value => ({ ...word, literal: word.literal?.replace(/s$/i, '') });
const unitOf = (unit: Value): string => chosen('unit', singular(unit), UNITS);

/** Flink's weeks start on Sunday. */
const floorTo = (unit: string, time: string): string =>
  unit === 'week'
    ? `(date_trunc('week', ${time} + INTERVAL 1 DAY) - INTERVAL 1 DAY)`
    : `date_trunc('${unit}', ${time})`;

/** A date stays one, as long as the unit is whole days. */
function moved(template: string, unit: string, operands: Value[], binder: Binder): Promise<Value> {
  const isDate = operands[0]?.type.typeId === DuckDBTypeId.DATE && OF_A_DATE.includes(unit);
  return expand(`(${template})::${isDate ? 'DATE' : 'TIMESTAMP'}`, operands, binder);
}

const PLAIN_PARTS = 'millennium century decade year isoyear quarter month week day doy isodow hour minute second'.split(
  ' ',
);
const partsOf = (own: Record<string, string>) => ({
  ...Object.fromEntries(PLAIN_PARTS.map((part) => [part, `date_part('${part}', a)`])),
  ...own,
});
const PARTS = {
  mirror: partsOf({
    dow: 'dayofweek(a) + 1',
    epoch: 'floor(epoch(a))::BIGINT',
    millisecond: 'millisecond(a) % 1000',
    microsecond: 'microsecond(a) % 1000000',
  }),
  turbo: partsOf({
    dow: 'dayofweek(a)',
    epoch: 'epoch(a)',
    millisecond: 'millisecond(a)',
    microsecond: 'microsecond(a)',
  }),
};

const binnedFrom = (origin: string): string =>
  `if(a <= INTERVAL 0 SECOND, error('DATE_BIN takes an interval above 0'), time_bucket(a, b, ${origin}))`;

function checkZone({ literal = '' }: Value): void {
  try {
    // DuckDB reads an offset such as GMT+8 with the opposite sign, so only names pass.
    if (/\d/.test(literal)) throw new RangeError();
    new Intl.DateTimeFormat('en', { timeZone: literal });
  } catch {
    throw new Refusal(`The time zone ${literal} is not supported.`, 'Write a name, such as UTC or America/New_York.');
  }
}

export const TIME: FunctionTable = {
  'from_unixtime(double)': { mirror: `strftime(${FROM_FRACTION}, ${PLAIN_FORMAT})`, turbo: FROM_FRACTION },
  'from_unixtime(double, literal)': {
    mirror: formatted(`strftime(${FROM_FRACTION}, b)`),
    turbo(operands, binder) {
      checkZone(operands[1]);
      return expand(`${FROM_FRACTION}::TIMESTAMPTZ`, operands, binder);
    },
  },
  'to_timestamp|to_timestamp_seconds(int)': FROM_SECONDS,
  'to_timestamp(double)': 'make_timestamp((a * 1000000)::BIGINT)',
  'to_timestamp(text)': READ,
  'to_timestamp(time)': 'a',
  'to_timestamp(text, literal)': formatted(PARSE),
  'to_timestamp_seconds(text)': around(READ, (time) => `date_trunc('second', ${time})`),
  'to_timestamp_seconds(time)': "date_trunc('second', a)",
  'to_timestamp_millis(int)': 'make_timestamp(a::BIGINT * 1000)',
  'to_timestamp_micros(int)': 'make_timestamp(a::BIGINT)',
  'to_timestamp_nanos(int)': 'make_timestamp(a::BIGINT // 1000)',
  'to_timestamp_ltz(double, int)'([count, precision], binder) {
    const each = chosen('precision', precision, { 0: 1000, 3: 1 });
    const isInRange = `a * ${each} BETWEEN ${SECONDS_MIN}000 AND ${SECONDS_MAX}999`;
    return expand(`CASE WHEN ${isInRange} THEN make_timestamp(trunc(a * ${each})::BIGINT * 1000) END`, [count], binder);
  },
  'to_date(text)': around(READ, (time) => `${time}::DATE`),
  'to_date(time)': 'a::DATE',
  'to_date(int)': "DATE '1970-01-01' + a::INTEGER",
  'to_date(text, literal)': formatted(around(PARSE, (time) => `${time}::DATE`)),
  'unix_timestamp|to_unixtime(text)': around(READ, (time) => `floor(epoch(${time}))::BIGINT`),
  'unix_timestamp|to_unixtime(time)': 'floor(epoch(a))::BIGINT',
  'unix_timestamp|to_unixtime(text, literal)': formatted(around(PARSE, (time) => `floor(epoch(${time}))::BIGINT`)),
  'date_format|to_char(time, literal)': formatted('strftime(a, b)'),
  'date_format(text, literal)': formatted(`strftime(${READ.mirror}, b)`),
  'convert_tz(text, literal, literal)'(operands, binder) {
    operands.slice(1).forEach(checkZone);
    return expand(`strftime(timezone(c, timezone(b, TRY_CAST(a AS TIMESTAMP))), ${PLAIN_FORMAT})`, operands, binder);
  },
  'timezone(literal, any)'(operands, binder) {
    checkZone(operands[0]);
    return expand('timezone(a, b)', operands, binder);
  },

  'date_part|datepart(literal, time)': ([part, time], binder) =>
    expand(chosen('part', singular(part), PARTS[binder.dialect]), [time], binder),
  'dayofweek(time)': 'dayofweek(a) + 1',
  'date_trunc|datetrunc(literal, time)': ([unit, time], binder) =>
    expand(`date_trunc('${unitOf(unit)}', a)`, [time], binder),
  'date_bin(interval, time)': binnedFrom("TIMESTAMP '1970-01-01'"),
  'date_bin(interval, time, time)': binnedFrom('c'),
  'floor(any, literal)': ([time, unit], binder) => moved(floorTo(unitOf(unit), 'a'), unitOf(unit), [time], binder),
  'ceil|ceiling(any, literal)'([time, written], binder) {
    const unit = unitOf(written);
    return moved(`${floorTo(unit, 'a - INTERVAL 1 MICROSECOND')} + INTERVAL 1 ${unit}`, unit, [time], binder);
  },
  'timestampadd(literal, int, any)': ([unit, count, time], binder) =>
    moved(`a + INTERVAL (b) ${unitOf(unit)}`, unitOf(unit), [time, count], binder),
  'timestampdiff(literal, time, time)': ([unit, ...times], binder) =>
    expand(`date_sub('${unitOf(unit)}', a, b)`, times, binder),
};
