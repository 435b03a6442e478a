import { TIMESTAMP, VARCHAR } from '@duckdb/node-api';
import { call, cast, integer, text } from '../build.ts';
import { toText } from '../exact.ts';
import { Refusal } from '../refusal.ts';
import type { Expression } from '../tree.ts';
import { isFraction, isWide } from '../types.ts';
import { derive, type Value } from '../value.ts';
import type { FunctionTable } from './forms.ts';

const toLong = (value: Value): Expression => cast((isWide(value.type) ? toText(value) : value).node, 'BIGINT');

function timestampFrom(count: Value, microsecondsEach: number): Value {
  const units = isFraction(count.type) ? cast(count.node, 'DOUBLE') : toLong(count);
  return derive(
    TIMESTAMP,
    [count],
    call('make_timestamp', cast(call('*', units, integer(microsecondsEach)), 'BIGINT')),
  );
}

const TIME_FIELDS = new Map(
  Object.entries({ yyyy: '%Y', MM: '%m', dd: '%d', HH: '%H', mm: '%M', ss: '%S', "'T'": 'T' }),
);

/** From the pattern letters of Java to those of strftime. */
function timeFormat(format: Value | undefined): Expression {
  const pattern = format ? format.literal : 'yyyy-MM-dd HH:mm:ss';
  const hint = "Write it in place, from yyyy, MM, dd, HH, mm, ss, 'T' and punctuation.";
  if (pattern === undefined) throw new Refusal('A time format must be a plain string.', hint);
  return text(
    pattern.replace(/'T'|([a-zA-Z])\1*|['%]/g, (field) => {
      const translated = TIME_FIELDS.get(field);
      if (!translated) throw new Refusal(`${field} is not supported in a time format.`, hint);
      return translated;
    }),
  );
}

const fromUnixTime = (operands: Value[]): Value =>
  derive(
    VARCHAR,
    operands,
    call('strftime', timestampFrom(operands[0] as Value, 1_000_000).node, timeFormat(operands[1])),
  );

export const TIME: FunctionTable = {
  'from_unixtime(number)': fromUnixTime,
  'from_unixtime(number, text)': fromUnixTime,
  'to_timestamp(number)': ([seconds]) => timestampFrom(seconds as Value, 1_000_000),
  'to_timestamp(text)': 'TRY_CAST(a AS TIMESTAMP)',
  'to_timestamp(text, text)': (operands) =>
    derive(TIMESTAMP, operands, call('try_strptime', (operands[0] as Value).node, timeFormat(operands[1]))),
  'to_timestamp_ltz(number, int)'([count, precision]) {
    if (precision?.literal !== '0' && precision?.literal !== '3') {
      throw new Refusal(
        'The precision of TO_TIMESTAMP_LTZ is 0 for seconds, or 3 for milliseconds.',
        'Write one of them.',
      );
    }
    return timestampFrom(count as Value, precision.literal === '0' ? 1_000_000 : 1000);
  },
};
