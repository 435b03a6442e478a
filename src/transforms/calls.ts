import { BIGNUM, BOOLEAN, INTEGER } from '@duckdb/node-api';
import { call, cast, integer, text, textFor } from './build.ts';
import { ARITHMETIC, arithmetic, foldLiterals, someWide, toText, toWide, unify, wouldRound } from './exact.ts';
import { words } from './function-names.ts';
import { applyForms } from './functions/forms.ts';
import { FUNCTIONS } from './functions/functions.ts';
import { hexOf, ignoringHexCase } from './hex.ts';
import { Refusal } from './refusal.ts';
import { holdsWide, isText, isWide, itemTypeOf } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

/** Hand a wide number on, or count or add it, without converting it. */
const CARRYING = words(`
  any_value approx_count_distinct arbitrary arg_max arg_min argmax argmin array_agg array_extract array_length
  array_slice count first first_value flatten last last_value len length list list_element list_extract list_max list_min
  list_reverse list_slice list_sort max max_by min min_by mode nth_value quantile_disc row struct_extract struct_insert
  struct_pack sum typeof unnest`);
const TAKING_TEXT = words('|| concat_ws json_array json_object string_agg to_json');
const CHOOSING = words('greatest least list_value nullif');
const ROUNDING = words('ceil ceiling floor round trunc');

const LIKE = words('~~ !~~');
const MATCHING = words(`
  ~~ !~~ ^@ array_contains contains ends_with instr like_escape list_contains not_like_escape nullif position prefix
  starts_with strpos suffix`);
const CUTTING = words(`
  array_extract array_slice left list_element list_extract list_slice ltrim right rtrim split split_part str_split
  string_split string_to_array substr substring trim`);
const JOINING = words('|| concat_ws greatest least list_value nullif replace');

function hexAfter(name: string, operands: readonly Value[]): Value['hex'] {
  if (name === 'lower' || name === 'lcase') return operands[0]?.hex && 'all';
  if (name === 'if') return hexOf(operands.slice(1));
  if (CUTTING.has(name)) return operands[0]?.hex;
  return JOINING.has(name) ? hexOf(operands) : undefined;
}

/** Lets a function have wide arguments only where its result is known to be exact. */
function exactArguments(name: string, operands: Value[]): Value[] {
  if (!someWide(operands)) return operands;
  const [first, second, third] = operands as [Value, ...Value[]];
  const title = name.toUpperCase();
  if (CHOOSING.has(name)) return unify(title, operands);
  if (name === 'if' && !holdsWide(first.type)) return [first, ...unify(title, operands.slice(1))];
  if ((name === 'lag' || name === 'lead') && !(second && isWide(second.type))) {
    return second && third ? unify(title, [first, third]).toSpliced(1, 0, second) : operands;
  }
  if (CARRYING.has(name)) return operands.map((operand) => (isWide(operand.type) ? toWide(operand) : operand));
  const asText = operands.map((operand) => (isWide(operand.type) ? toText(operand) : operand));
  if (TAKING_TEXT.has(name) && !someWide(asText)) return asText;
  throw wouldRound(`The function ${name}`);
}

function onOneWide(name: string, value: Value): Value | undefined {
  if (ROUNDING.has(name)) return value;
  const digits = toText(value).node;
  if (name === 'abs') return derive(BIGNUM, [value], cast(call('ltrim', digits, text('-')), 'BIGNUM'));
  if (name !== 'sign') return undefined;
  return derive(INTEGER, [value], cast(call('sign', cast(call('left', digits, integer(2)), 'INTEGER')), 'INTEGER'));
}

/** A list that holds other text as well is searched as written. */
function matchArguments(name: string, operands: Value[]): Value[] {
  const [first] = operands;
  if (!MATCHING.has(name) || !first) return operands;
  return itemTypeOf(first.type) && first.hex !== 'all' ? operands : ignoringHexCase(operands);
}

/** Rewrites a call whose name has been let through. `bind` makes the call as it was written, with other arguments. */
export async function applyFunction(
  name: string,
  operands: Value[],
  bind: (operands: Value[]) => Promise<Value>,
  binder: Binder,
): Promise<Value> {
  const forms = FUNCTIONS.get(name);
  if (forms) return applyForms(name, forms, operands, binder);
  const symbol = name === 'mod' && operands.length === 2 ? '%' : name;
  if (ARITHMETIC.has(symbol)) return arithmetic(symbol, operands, binder);
  const only = operands.length === 1 ? operands[0] : undefined;
  if (only && name === 'log') {
    throw new Refusal('LOG with one argument has another base in each SQL dialect.', 'Write LN or LOG10.');
  }
  if (name === 'lower' && only?.literal && isText(only.type) && /^\w+$/.test(only.literal)) {
    // A filter may list thousands of addresses so, and each would be bound and then evaluated.
    const literal = only.literal.toLowerCase();
    return { ...only, node: textFor(only.node, literal), literal };
  }
  const special = only && isWide(only.type) && onOneWide(name, only);
  if (special) return special;
  if (name === 'regexp_replace' && operands.length === 3 && !someWide(operands)) {
    // Goldsky replaces every match, and DuckDB the first.
    return binder.apply(operands, (nodes) => call(name, ...nodes, text('g')));
  }
  const ready = matchArguments(name, exactArguments(name, operands));
  if (LIKE.has(name) && ready.every(({ type }) => isText(type))) {
    return derive(BOOLEAN, ready, call(name, ...ready.map(({ node }) => node)));
  }
  const value = await bind(ready);
  const literal = name === 'pow' || name === 'power' ? foldLiterals(name, operands) : undefined;
  return { ...value, literal, hex: hexAfter(name, ready) };
}
