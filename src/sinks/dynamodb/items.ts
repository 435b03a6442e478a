// Rows of `jsonTexts` as DynamoDB's items.
import type { AttributeValue, ScalarAttributeType } from '@aws-sdk/client-dynamodb';
import { type Column, type ColumnType, HIDDEN_PREFIX } from '../../engine/columns.ts';
import { floatIn, type Message } from '../common/messages.ts';

const NUMBER_DIGITS = 38;

/** The table's key when the sink's has more than two columns. It holds their `keyText`. */
export const JOINED_KEY = `${HIDDEN_PREFIX}key`;

export type Item = Record<string, AttributeValue>;

/** The attributes that are keys of the table or of an index, whose type is fixed. */
export type Declared = ReadonlyMap<string, ScalarAttributeType>;

/** The type that holds every value of a column exactly, of the three that a key can have. */
export function keyTypeOf(type: ColumnType): ScalarAttributeType {
  if (type.kind === 'binary') return 'B';
  return type.kind.startsWith('int') || (type.kind === 'decimal' && type.precision <= NUMBER_DIGITS) ? 'N' : 'S';
}

function floatAttribute(text: string): AttributeValue {
  const value = floatIn(text);
  const size = Math.abs(value);
  return size === 0 || (size >= 1e-130 && size < 1e126) ? { N: String(value) } : { S: String(value) };
}

export function attributeOf(value: unknown, type: ColumnType, declared?: string): AttributeValue {
  if (value === null) return { NULL: true };
  if (declared === 'S') return { S: typeof value === 'string' ? value : JSON.stringify(value) };
  switch (type.kind) {
    case 'list':
      return { L: (value as unknown[]).map((item) => attributeOf(item, type.item)) };
    case 'struct': {
      const fields = type.fields.map(({ name, type }) => [name, attributeOf((value as Item)[name], type)]);
      return { M: Object.fromEntries(fields) };
    }
    case 'boolean':
      return { BOOL: value as boolean };
    case 'binary':
      return { B: Buffer.from((value as string).slice(2), 'hex') };
    case 'float':
    case 'double':
      return floatAttribute(value as string);
    default:
      return keyTypeOf(type) === 'N' ? { N: value as string } : { S: value as string };
  }
}

/** A NULL is left out, since an index refuses one under its key. */
export function itemOf({ body, identity }: Message, columns: readonly Column[], declared: Declared): Item {
  const values: unknown[] = JSON.parse(body.toString());
  const item: Item = declared.has(JOINED_KEY) ? { [JOINED_KEY]: { S: identity.toString() } } : {};
  for (const [at, { name, type }] of columns.entries())
    if (values[at] !== null) item[name] = attributeOf(values[at], type, declared.get(name));
  return item;
}

export function keyOf(item: Item, key: readonly string[], declared: Declared): Item {
  const names = declared.has(JOINED_KEY) ? [JOINED_KEY] : key;
  return Object.fromEntries(names.map((name) => [name, item[name] as AttributeValue]));
}
