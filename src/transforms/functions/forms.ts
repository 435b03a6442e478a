import { BIGINT, BLOB, BOOLEAN, DOUBLE, type DuckDBType, DuckDBTypeId, TIMESTAMP, VARCHAR } from '@duckdb/node-api';
import { cast } from '../build.ts';
import { someWide, toText, wouldRound } from '../exact.ts';
import { Refusal } from '../refusal.ts';
import * as types from '../types.ts';
import { type Binder, type Dialect, derive, type Value } from '../value.ts';
import { expand } from './template.ts';

/** A template, as `expand` takes it, or code. Both get operands that fit the form's parameters. */
type Body = string | ((operands: Value[], binder: Binder) => Value | Promise<Value>);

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

const as = (type: DuckDBType, value: Value): Value =>
  value.type.typeId === type.typeId
    ? value
    : {
        ...derive(type, [value], cast((types.isWide(value.type) ? toText(value) : value).node, String(type))),
        literal: value.literal,
      };

/** What each kind of parameter takes besides NULL, and the type that its operand is given. */
const KINDS = {
  text: { takes: types.isText, type: VARCHAR },
  int: { takes: types.isWhole, type: BIGINT },
  double: { takes: (type) => types.isNarrow(type) || types.isFraction(type), type: DOUBLE },
  boolean: { takes: types.isBoolean, type: BOOLEAN },
  bytes: { takes: (type) => type.typeId === DuckDBTypeId.BLOB, type: BLOB },
  time: { takes: types.isMoment, type: TIMESTAMP },
  whole: { takes: types.isWhole },
  number: { takes: types.isNumber },
  list: { takes: (type) => types.itemTypeOf(type) !== undefined },
  any: { takes: () => true },
} satisfies Record<string, { takes(type: DuckDBType): boolean; type?: DuckDBType }>;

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
  return operands.every(({ type }, place) => types.isNull(type) || kindAt(form, place).takes(type));
}

export async function applyForms(name: string, forms: Form[], operands: Value[], binder: Binder): Promise<Value> {
  const form = forms.find((candidate) => fits(candidate, operands));
  if (!form) {
    if (someWide(operands) && forms.some(({ kinds }) => kinds.includes('double')))
      throw wouldRound(`The function ${name}`);
    const given = operands.map(({ type }) => types.typeSql(type)).join(', ');
    const hint = `It takes ${forms.map((one) => describeForm(name, one)).join(' or ')}.`;
    throw new Refusal(`There is no function ${name}(${given}).`, hint);
  }
  const ready = operands.map((operand, place) => {
    const kind = kindAt(form, place);
    return 'type' in kind ? as(kind.type, operand) : operand;
  });
  const body = typeof form.body === 'object' ? form.body[binder.dialect] : form.body;
  return typeof body === 'string' ? expand(body, ready, binder) : body(ready, binder);
}
