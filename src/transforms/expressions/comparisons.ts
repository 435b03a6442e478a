import { BOOLEAN } from '@duckdb/node-api';
import { comparison } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import { toScale } from './casts.ts';
import { compareWide, membersOf, outgrowNative } from './exact.ts';
import { ignoringHexCase } from './hex.ts';
import { isNumber, isText } from './types.ts';
import { type Binder, derive, type Value } from './value.ts';

type Build = (nodes: Expression[]) => Expression;

/** The places to which text is read, where it is compared with a number. */
const TEXT_SCALE = 18;

/** Decoded numbers are text. DuckDB would cast that to the other side's type, which few amounts fit. */
function asNumbers(operands: readonly Value[]): Value[] {
  if (!operands.some(({ type }) => isNumber(type))) return [...operands];
  return operands.map((operand) =>
    isText(operand.type) && !operand.constant ? toScale(operand, TEXT_SCALE) : operand,
  );
}

/** Long filters are mostly comparisons of text, which need no binding. */
function predicate(written: readonly Value[], build: Build, binder: Binder): Value | Promise<Value> {
  const operands = ignoringHexCase(written);
  if (!operands.every(({ type }) => isText(type))) return binder.apply(operands, build);
  return derive(BOOLEAN, operands, build(operands.map(({ node }) => node)));
}

export async function compare(type: string, left: Value, right: Value, binder: Binder): Promise<Value> {
  const sides = asNumbers([left, right]) as [Value, Value];
  if (outgrowNative(sides)) return compareWide(type, ...sides);
  return predicate(sides, (nodes) => comparison(type, ...(nodes as [Expression, Expression])), binder);
}

/** IN and NOT IN. */
export const lookAmong = async (operands: readonly Value[], build: Build, binder: Binder): Promise<Value> =>
  predicate(membersOf(asNumbers(operands)), build, binder);
