import { TIMESTAMP, VARCHAR } from '@duckdb/node-api';
import { call, cast, integer, text } from './build.ts';
import { toText } from './exact.ts';
import { hexOf } from './hex.ts';
import { Refusal } from './refusal.ts';
import type { Expression } from './tree.ts';
import { isFraction, isNull, isText, isWhole, isWide, itemTypeOf } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

type Rewrite = (operands: Value[], binder: Binder) => Value | Promise<Value>;

const usage = (form: string): Refusal => new Refusal(`The arguments do not fit ${form}.`, 'See docs/sql.md.');

const isTextOrNull = (value?: Value): value is Value => !!value && (isText(value.type) || isNull(value.type));
const isWholeOrNull = (value?: Value): value is Value => !!value && (isWhole(value.type) || isNull(value.type));
const isNumberOrNull = (value?: Value): value is Value => !!value && (isFraction(value.type) || isWholeOrNull(value));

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

/** Halves the list at each level, so that a long one nests little. */
function joined(parts: Expression[]): Expression {
  const half = Math.ceil(parts.length / 2);
  return parts.length === 1
    ? (parts[0] as Expression)
    : call('||', joined(parts.slice(0, half)), joined(parts.slice(half)));
}

const REWRITES: Record<string, Rewrite> = {
  concat(operands) {
    if (operands.length === 0 || operands.some(({ type }) => itemTypeOf(type))) throw usage('CONCAT(text, …)');
    return { ...derive(VARCHAR, operands, joined(operands.map((part) => toText(part).node))), hex: hexOf(operands) };
  },

  split_index(operands) {
    const [whole, separator, place] = operands;
    if (operands.length > 3 || !isTextOrNull(whole) || !isTextOrNull(separator) || !isWholeOrNull(place)) {
      throw usage('SPLIT_INDEX(text, separator, index)');
    }
    const node = call('_cm_split_index', toText(whole).node, toText(separator).node, toLong(place));
    return { ...derive(VARCHAR, operands, node), hex: whole.hex };
  },

  from_unixtime(operands) {
    const [seconds, format] = operands;
    if (operands.length > 2 || !isNumberOrNull(seconds)) throw usage('FROM_UNIXTIME(seconds[, format])');
    return derive(VARCHAR, operands, call('strftime', timestampFrom(seconds, 1_000_000).node, timeFormat(format)));
  },

  to_timestamp(operands) {
    const [time, format] = operands;
    if (operands.length === 1 && isNumberOrNull(time)) return timestampFrom(time, 1_000_000);
    if (operands.length > 2 || !isTextOrNull(time))
      throw usage('TO_TIMESTAMP(seconds) or TO_TIMESTAMP(text[, format])');
    const parsed = format ? call('try_strptime', time.node, timeFormat(format)) : time.node;
    return derive(TIMESTAMP, operands, cast(parsed, 'TIMESTAMP', true));
  },

  to_timestamp_ltz(operands) {
    const [count, precision] = operands;
    if (operands.length > 2 || !isNumberOrNull(count) || !['0', '3'].includes(precision?.literal ?? '')) {
      throw usage('TO_TIMESTAMP_LTZ(seconds, 0) or TO_TIMESTAMP_LTZ(milliseconds, 3)');
    }
    return timestampFrom(count, precision?.literal === '0' ? 1_000_000 : 1000);
  },

  cardinality(operands, binder) {
    if (operands.length !== 1 || !itemTypeOf((operands[0] as Value).type)) throw usage('CARDINALITY(list)');
    return binder.apply(operands, (nodes) => call('len', ...nodes));
  },
};

/** Functions that DuckDB lacks, or that mean something else there. */
export const GOLDSKY_REWRITES: ReadonlyMap<string, Rewrite> = new Map(Object.entries(REWRITES));
