import { call, textFor } from './build.ts';
import { isNull, isText } from './types.ts';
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

function lowered(value: Value): Value {
  if (!isText(value.type) || value.hex === 'all') return value;
  const literal = value.literal?.toLowerCase();
  return { ...value, literal, node: literal === undefined ? call('lower', value.node) : textFor(value.node, literal) };
}

/** The operands of a comparison, so changed that checksummed hex finds a dataset's lowercase. */
export function ignoringHexCase(operands: readonly Value[]): Value[] {
  if (!operands.some(({ hex }) => hex)) return [...operands];
  if (!operands.some(({ hex }) => hex === 'some')) {
    return operands.map((operand) => (hasCapitalHex(operand) ? lowered(operand) : operand));
  }
  // The other rows may hold any text, so only what is plainly hex makes the comparison ignore case.
  const isMeant = operands.some((operand) => hasCapitalHex(operand) && /0x/i.test(operand.literal ?? ''));
  return isMeant ? operands.map(lowered) : [...operands];
}
