// The text by which an audit compares an attribute. Ours and the table's come from this one function.
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { type Column, type ColumnType, HIDDEN_PREFIX } from '../../engine/columns.ts';
import type { ScriptFunction } from '../../engine/functions.ts';
import { quoteText } from '../../engine/quote.ts';
import { storedValue, withQuotedNumbers } from '../common/messages.ts';
import { attributeOf, type Declared, type Item, keyTypeOf } from './items.ts';

const OTHER_TAGS: Partial<Record<ColumnType['kind'], string>> = { boolean: 'BOOL', float: 'N', double: 'N' };

/** DynamoDB keeps a number's value, and not its spelling. */
function plainNumber(text: string): string {
  const [, sign, whole = '', fraction = '', power = '0'] = /^\+?(-?)(\d*)\.?(\d*)(?:e(.+))?$/i.exec(text) ?? [];
  const point = whole.length + Number(power);
  const digits = '0'.repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, '0');
  const before = digits.slice(0, Math.max(0, point)).replace(/^0+/, '') || '0';
  const after = digits.slice(Math.max(0, point)).replace(/0+$/, '');
  return after ? `${sign}${before}.${after}` : `${before === '0' ? '' : sign}${before}`;
}

function normal(attribute: AttributeValue): object {
  const { N, B, L, M } = attribute;
  if (N !== undefined) return { N: plainNumber(N) };
  if (B) return { B: `0x${Buffer.from(B).toString('hex')}` };
  if (L) return { L: L.map(normal) };
  if (!M) return attribute;
  const names = Object.keys(M).sort();
  return { M: Object.fromEntries(names.map((name) => [name, normal(M[name] as AttributeValue)])) };
}

/** A scalar of the type that the sink writes is bare. Anything else is shown with its type. */
function textOf(attribute: AttributeValue, type: ColumnType, declared: string | undefined): string {
  const shown = normal(attribute) as Record<string, unknown>;
  return String(shown[declared || (OTHER_TAGS[type.kind] ?? keyTypeOf(type))] ?? JSON.stringify(shown));
}

export const textsOf = (item: Item, columns: readonly Column[], declared: Declared): (string | null)[] =>
  columns.map(({ name, type }) => {
    const attribute = Object.hasOwn(item, name) ? item[name] : undefined;
    return attribute && !attribute.NULL ? textOf(attribute, type, declared.get(name)) : null;
  });

export const OUR_TEXT: ScriptFunction = {
  name: `${HIDDEN_PREFIX}dynamodb_text`,
  compute(value: string, typeJson: string, declared: string) {
    const type: ColumnType = JSON.parse(typeJson);
    return textOf(attributeOf(JSON.parse(value), type, declared), type, declared);
  },
};

/** SQL for the text of a column of our row `b`. */
export function ourText(column: Column, declared: Declared): string {
  const { name, type } = column;
  const value = storedValue(column);
  if (/^(text|wide|int)/.test(type.kind)) return `${value}::VARCHAR`;
  return `${OUR_TEXT.name}(${withQuotedNumbers(value, type)}, ${quoteText(JSON.stringify(type))}, '${declared.get(name) ?? ''}')`;
}
