import { words } from '../functions/names.ts';
import { call, column, lambda, textFor } from '../syntax/build.ts';
import { holds, isNull, isText, itemTypeOf } from './types.ts';
import type { Value } from './value.ts';

/** Hex, or a pattern or an id that is made of it. */
const HEX_LIKE = /0x|^[0-9a-f,%_]*$/i;

const isLowercase = ({ hex, literal, type }: Value): boolean =>
  hex === 'all' || isNull(type) || (literal !== undefined && literal === literal.toLowerCase());

/** For a value that is put together from, or chosen among, some others. */
export function hexOf(values: readonly Value[]): Value['hex'] {
  if (!values.some(({ hex }) => hex)) return undefined;
  return values.every(isLowercase) ? 'all' : 'some';
}

function hasCapitalHex({ type, constant, literal }: Value): boolean {
  if (!constant || !isText(type)) return false;
  return literal === undefined || (HEX_LIKE.test(literal) && literal !== literal.toLowerCase());
}

const ITEM = '_cm_text';

/** A written list of text, in which hex is to be found. */
function loweredList(value: Value): Value {
  const item = itemTypeOf(value.type);
  if (!value.constant || !item || !isText(item)) return value;
  return { ...value, node: call('list_transform', value.node, lambda([ITEM], call('lower', column(ITEM)))) };
}

function lowered(value: Value): Value {
  if (!isText(value.type) || value.hex === 'all') return value;
  const literal = value.literal?.toLowerCase();
  return { ...value, literal, node: literal === undefined ? call('lower', value.node) : textFor(value.node, literal) };
}

/** The operands of a comparison, so changed that checksummed hex finds a dataset's lowercase. */
export function ignoringHexCase(operands: readonly Value[]): Value[] {
  if (!operands.some(({ hex }) => hex)) return [...operands];
  if (!operands.some(({ hex }) => hex === 'some')) {
    return operands.map((operand) => (hasCapitalHex(operand) ? lowered(operand) : loweredList(operand)));
  }
  // The other rows may hold any text, so only what is plainly hex makes the comparison ignore case.
  const isMeant = operands.some((operand) => hasCapitalHex(operand) && /0x/i.test(operand.literal ?? ''));
  return isMeant ? operands.map(lowered) : [...operands];
}

const MATCHING = words(`
  ~~ !~~ ^@ array_contains array_has array_has_all array_has_any array_position array_remove array_remove_all contains
  ends_with endswith find_in_set instr like_escape list_contains locate not_like_escape nullif position prefix
  starts_with startswith strpos suffix`);
const CUTTING = words(`
  _gs_split_string_by _gs_split_string_to_array array_distinct array_element array_except array_extract
  array_intersect array_max array_min array_pop_back array_pop_front array_remove array_remove_all array_reverse
  array_slice array_sort btrim element flatten left list_element list_extract list_max list_min list_reverse
  list_slice ltrim regexp_extract regexp_extract_all regexp_substr right rtrim split split_index split_part str_split
  string_split string_to_array substr substr_index substring substring_index trim`);
const JOINING = words(`
  || array_append array_cat array_concat array_prepend array_union concat concat_ws greatest least list_value
  make_array make_list nullif nvl replace`);

const CAPITALIZING = words('initcap ucase upper');

/** How much of a function's result is a dataset's lowercase hex. */
export function hexAfter(name: string, operands: readonly Value[], result: Value): Value['hex'] {
  if (name === 'lower' || name === 'lcase') return operands[0]?.hex && 'all';
  if (name === 'if') return hexOf(operands.slice(1));
  if (name === 'lpad' || name === 'rpad') return hexOf(operands.toSpliced(1, 1));
  if (CUTTING.has(name)) return operands[0]?.hex;
  if (JOINING.has(name)) return hexOf(operands);
  // Any other may hand some on, as in the field of a struct.
  const mayCarry = !CAPITALIZING.has(name) && operands.some(({ hex }) => hex) && holds(result.type, isText);
  return result.hex ?? (mayCarry ? 'some' : undefined);
}

/** The operands of a function that looks for one text in another, or in a list. */
export function matchArguments(name: string, operands: Value[]): Value[] {
  const [first] = operands;
  if (!MATCHING.has(name) || !first) return operands;
  // A list that holds other text as well is searched as written.
  return itemTypeOf(first.type) && first.hex === 'some' ? operands : ignoringHexCase(operands);
}
