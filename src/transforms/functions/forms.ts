import {
  BIGINT,
  BIGNUM,
  BLOB,
  BOOLEAN,
  DOUBLE,
  type DuckDBType,
  DuckDBTypeId,
  TIMESTAMP,
  VARCHAR,
} from '@duckdb/node-api';
import type { Dialect } from '../../definition/definition.ts';
import type { ScriptFunction } from '../../engine/functions.ts';
import { toText } from '../expressions/exact.ts';
import * as types from '../expressions/types.ts';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { call, cast } from '../syntax/build.ts';
import { expand } from './template.ts';

/** A template, as `expand` takes it, or code. Both get operands that fit the form's parameters. */
type Body = string | ((operands: Operands, binder: Binder) => Value | Promise<Value>);

/** As many as the form has parameters. */
export type Operands = [Value, Value, Value, ...Value[]];

/**
 * Functions by their forms, such as `'name|alias(text, int)'` or `'name(text, any...)'`. Of the forms of one name, the
 * first that fits is used. Where Mirror and Turbo differ, each has a body.
 */
export type FunctionTable = Record<string, Body | Record<Dialect, Body>>;

export interface Form {
  kinds: Kind[];
  /** Whether the last kind stands for one or more operands. */
  isVariadic: boolean;
  body: FunctionTable[string];
}

/** A written number stays as it is, for the planner to read. */
function as(type: DuckDBType, value: Value): Value {
  if (value.type.typeId === type.typeId || (type === BIGINT && types.isNarrow(value.type) && value.literal))
    return value;
  const { node } = types.holdsWide(value.type) ? toText(value) : value;
  return { ...derive(type, [value], cast(node, String(type))), literal: value.literal };
}

const ofType = (test: (type: DuckDBType) => boolean) => (value: Value) => types.isNull(value.type) || test(value.type);

/** A decimal with no places is as good as a whole number. */
const hasNoPlaces = (type: DuckDBType): boolean => types.isWhole(type) || types.wideScaleOf(type) === 0;

/** What each kind of parameter takes, and the type that its operand is given. */
const KINDS = {
  text: { takes: ofType(types.isText), type: VARCHAR },
  int: { takes: ofType(hasNoPlaces), type: BIGINT },
  double: { takes: ofType(types.isNumber), type: DOUBLE },
  boolean: { takes: ofType(types.isBoolean), type: BOOLEAN },
  bytes: { takes: ofType(({ typeId }) => typeId === DuckDBTypeId.BLOB), type: BLOB },
  time: { takes: ofType(types.isMoment), type: TIMESTAMP },
  interval: { takes: ofType(({ typeId }) => typeId === DuckDBTypeId.INTERVAL) },
  whole: { takes: ofType(hasNoPlaces) },
  number: { takes: ofType(types.isNumber) },
  list: { takes: ofType((type) => types.itemTypeOf(type) !== undefined) },
  map: { takes: ({ type }) => type.typeId === DuckDBTypeId.MAP },
  /** Text that is written in place. */
  literal: { takes: ({ type, literal }) => types.isText(type) && literal !== undefined },
  any: { takes: () => true },
} satisfies Record<string, { takes(value: Value): boolean; type?: DuckDBType }>;

type Kind = keyof typeof KINDS;

export function formsOf(...tables: FunctionTable[]): Map<string, Form[]> {
  const functions = new Map<string, Form[]>();
  for (const [signature, body] of tables.flatMap((table) => Object.entries(table))) {
    const [names = '', list = ''] = signature.split(/[()]/);
    const form = { kinds: (list.match(/\w+/g) ?? []) as Kind[], isVariadic: list.endsWith('...'), body };
    for (const name of names.split('|')) functions.set(name, [...(functions.get(name) ?? []), form]);
  }
  return functions;
}

export const describeForm = (name: string, { kinds, isVariadic }: Form): string =>
  `${name}(${kinds.join(', ')}${isVariadic ? ', …' : ''})`;

const kindAt = ({ kinds }: Form, place: number) => KINDS[kinds[Math.min(place, kinds.length - 1)] as Kind];

function fits(form: Form, operands: readonly Value[]): boolean {
  const surplus = operands.length - form.kinds.length;
  if (surplus < 0 || (surplus > 0 && !form.isVariadic)) return false;
  return operands.every((operand, place) => kindAt(form, place).takes(operand));
}

export async function applyForms(name: string, forms: Form[], operands: Value[], binder: Binder): Promise<Value> {
  const form = forms.find((candidate) => fits(candidate, operands));
  if (!form) {
    const given = operands.map(({ type }) => types.typeSql(type)).join(', ');
    const hint = `It takes ${forms.map((one) => describeForm(name, one)).join(' or ')}.`;
    throw new Refusal(`There is no function ${name}(${given}).`, hint);
  }
  const ready = operands.map((operand, place) => {
    const kind = kindAt(form, place);
    if (kind === KINDS.whole && types.isScaled(operand.type)) return as(BIGNUM, operand);
    return 'type' in kind ? as(kind.type, operand) : operand;
  });
  const body = typeof form.body === 'object' ? form.body[binder.dialect] : form.body;
  return typeof body === 'string' ? expand(body, ready, binder) : body(ready as Operands, binder);
}

/** The meaning of a word that was written as an operand, such as a unit of time. */
export function chosen<Meaning>(what: string, { literal = '' }: Value, meanings: Record<string, Meaning>): Meaning {
  const word = literal.toLowerCase();
  if (Object.hasOwn(meanings, word)) return meanings[word] as Meaning;
  throw new Refusal(`The ${what} ${literal} is not supported.`, `Write one of ${Object.keys(meanings).join(', ')}.`);
}

/** A body that calls a JavaScript function with the operands. */
export const inScript =
  (script: ScriptFunction) =>
  (operands: readonly Value[], { engine }: Binder): Value => {
    engine.define(script);
    return derive(script.returns ?? VARCHAR, operands, call(script.name, ...operands.map(({ node }) => node)));
  };

/** The most items of a list, or characters of a text, that a function makes of a number. */
export const MADE_MAX = 1_000_000;

/** A template that fails the row, where a number from the chain would otherwise use up the memory. */
export const bounded = (size: string, template: string): string =>
  `CASE WHEN ${size} > ${MADE_MAX} THEN error('a list or text would be longer than ${MADE_MAX}') ELSE ${template} END`;
