import { BIGNUM, BOOLEAN } from '@duckdb/node-api';
import { applyForms } from '../functions/forms.ts';
import { FUNCTIONS } from '../functions/functions.ts';
import { words } from '../functions/names.ts';
import { expand } from '../functions/template.ts';
import { Refusal } from '../refusal.ts';
import { call, text, textFor } from '../syntax/build.ts';
import { ARITHMETIC, arithmetic } from './arithmetic.ts';
import { asString } from './as-string.ts';
import {
  areIntegers,
  type Exact,
  exactOf,
  fromExact,
  outgrowNative,
  someWide,
  toText,
  toWide,
  unify,
  wouldRound,
} from './exact.ts';
import { hexAfter, matchArguments } from './hex.ts';
import { holdsWide, isNarrow, isNumber, isScaled, isText, isWide, itemTypeOf } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

type Bind = (operands: Value[]) => Promise<Value>;

/** Hand a wide number on, or count or add it, without converting it. */
const CARRYING = words(`
  any_value approx_count_distinct arbitrary arg_max arg_min argmax argmin array_agg array_extract array_length
  count first first_value flatten last last_value len length list list_element list_extract list_max list_min
  list_reverse list_slice max max_by min min_by mode nth_value quantile_disc row struct_extract struct_insert
  struct_pack sum unnest`);
const CHOOSING = words('if list_value nullif');
const LIKE = words('~~ !~~ ~~* !~~*');

/** Lets one of DuckDB's own functions have wide arguments only where its result is known to be exact. */
function exactArguments(name: string, operands: Value[]): Value[] {
  const [first, second, third] = operands as [Value, ...Value[]];
  const title = name.toUpperCase();
  if (CHOOSING.has(name) && outgrowNative(operands)) {
    return name === 'if' && !holdsWide(first.type)
      ? [first, ...unify(title, operands.slice(1))]
      : unify(title, operands);
  }
  if (!someWide(operands)) return operands;
  if ((name === 'lag' || name === 'lead') && !(second && isWide(second.type))) {
    return second && third ? unify(title, [first, third]).toSpliced(1, 0, second) : operands;
  }
  if (CARRYING.has(name)) return operands.map((operand) => (isWide(operand.type) ? toWide(operand) : operand));
  if (name === 'string_agg' && isNumber(first.type)) return operands.map(toText);
  throw wouldRound(`The function ${name}`);
}

async function applyLike(name: string, operands: Value[], bind: Bind, binder: Binder): Promise<Value> {
  if (!operands.every(({ type }) => isText(type))) return bind(operands);
  const nodes = operands.map(({ node }) => node);
  // Only in Turbo does a backslash escape without being asked to.
  if (binder.dialect === 'mirror' || operands[1]?.literal?.includes('\\') === false)
    return derive(BOOLEAN, operands, call(name, ...nodes));
  const escaping = `${name.startsWith('!') ? 'not_' : ''}${name.endsWith('*') ? 'i' : ''}like_escape`;
  return derive(BOOLEAN, operands, call(escaping, ...nodes, text('\\')));
}

async function applyNative(name: string, operands: Value[], bind: Bind, binder: Binder): Promise<Value> {
  const [first] = operands;
  if (name === '^' && binder.dialect === 'turbo') {
    throw new Refusal(
      '^ is not supported: in Turbo it is an exclusive or, and not a power.',
      'Write POWER(a, b) or xor(a, b).',
    );
  }
  if (name === '<<' && first && isNarrow(first.type))
    return expand('a::BIGINT << b', exactArguments(name, operands), binder);
  if (LIKE.has(name)) return applyLike(name, operands, bind, binder);
  if (name === '||' && operands.some(({ type }) => isText(type)) && !operands.some(({ type }) => itemTypeOf(type))) {
    return bind(await Promise.all(operands.map((operand) => asString(operand, binder))));
  }
  if (name === 'sum' && first && isScaled(first.type)) {
    const { units, scale } = exactOf(first) as Exact;
    const total = await bind([derive(BIGNUM, [first], units)]);
    return fromExact({ units: total.node, scale }, [total]);
  }
  return bind(exactArguments(name, operands));
}

/** Rewrites a call whose name has been let through. `bind` makes the call as it was written, with other arguments. */
export async function applyFunction(name: string, operands: Value[], bind: Bind, binder: Binder): Promise<Value> {
  if (ARITHMETIC.has(name)) return arithmetic(name, operands, binder);
  const only = operands.length === 1 ? operands[0] : undefined;
  if (name === 'lower' && only?.literal && isText(only.type) && /^\w+$/.test(only.literal)) {
    // A filter may list thousands of addresses so, and each would be bound and then evaluated.
    const literal = only.literal.toLowerCase();
    return { ...only, node: textFor(only.node, literal), literal };
  }
  const ready = matchArguments(name, operands);
  const forms = FUNCTIONS.get(name);
  const value = await (forms ? applyForms(name, forms, ready, binder) : applyNative(name, ready, bind, binder));
  const isInteger = areIntegers([value, ...operands.filter(({ type }) => isNumber(type))]);
  return { ...value, hex: hexAfter(name, ready, value), isInteger };
}
