// An index's mapping: what the sink creates, and what it can use.
import { critical } from '../../base/errors.ts';
import type { Column, ColumnType } from '../../engine/columns.ts';
import { type Cluster, failure } from './cluster.ts';

interface Field {
  type?: string;
  properties?: Record<string, Field>;
  ignore_above?: number;
  ignore_malformed?: boolean;
}

export interface Index {
  /** Differs when the index is deleted and made again. */
  uuid: string;
  isCreated: boolean;
  mapping: Field;
}

/** Characters that are sure to fit in Lucene's longest term. A longer text is stored, and cannot be searched for. */
const KEYWORD: Field = { type: 'keyword', ignore_above: 8191 };
const INTEGERS = ['byte', 'short', 'integer', 'long', 'unsigned_long'];
const NARROW_FLOATS = ['half_float', 'scaled_float', 'float'];

/** The types of field that would round a kind of value without an error. */
const ROUNDING: Partial<Record<ColumnType['kind'], string[]>> = {
  int32: NARROW_FLOATS,
  int64: [...NARROW_FLOATS, 'double'],
  wide: [...NARROW_FLOATS, 'double'],
  decimal: [...NARROW_FLOATS, 'double', ...INTEGERS],
  float: INTEGERS,
  double: INTEGERS,
};

function fieldFor(type: ColumnType, isNested = false): Field {
  switch (type.kind) {
    case 'list':
      return fieldFor(type.item, true);
    case 'struct':
      return { properties: propertiesFor(type.fields, true) };
    case 'boolean':
      return { type: 'boolean' };
    case 'int16':
    case 'int32':
    case 'int64':
      return { type: 'long' };
    // NaN and infinite dates are stored, and cannot be searched for.
    case 'float':
    case 'double':
      return { type: 'double', ignore_malformed: true };
    case 'date':
    case 'timestamp':
      return isNested ? KEYWORD : { type: 'date', ignore_malformed: true };
    default:
      return KEYWORD;
  }
}

const propertiesFor = (columns: readonly Column[], isNested = false): Record<string, Field> =>
  Object.fromEntries(columns.map(({ name, type }) => [name, fieldFor(type, isNested)]));

/** The server reads a dot in a name as a step into an object. */
const fieldIn = (parent: Field, name: string): Field | undefined =>
  name
    .split('.')
    .reduce<Field | undefined>(
      (field, step) => (Object.hasOwn(field?.properties ?? {}, step) ? field?.properties?.[step] : undefined),
      parent,
    );

function rounded(name: string, type: ColumnType, held: Field | undefined): string[] {
  if (!held) return [];
  if (type.kind === 'list') return rounded(name, type.item, held);
  if (type.kind === 'struct')
    return type.fields.flatMap((one) => rounded(`${name}.${one.name}`, one.type, fieldIn(held, one.name)));
  const isWhole = type.kind === 'decimal' && type.scale === 0;
  const rounds = ROUNDING[isWhole ? 'wide' : type.kind]?.includes(held.type ?? '');
  return rounds ? [`field ${name} is ${held.type}, which cannot hold every ${type.kind} value exactly`] : [];
}

export const pathOf = (index: string): string => `/${encodeURIComponent(index)}`;

export async function findIndex(cluster: Cluster, index: string): Promise<Index | null> {
  type Found = { settings: { index: { uuid: string } }; mappings: Field & { _meta?: { chainmirror?: number } } };
  const { status, json } = await cluster.call<object>(
    `read the index ${index}`,
    `GET ${pathOf(index)}`,
    undefined,
    [404],
  );
  if (status === 404) return null;
  const [found, second] = Object.values(json) as Found[];
  if (!found?.settings || second)
    throw critical(`${index} does not stand for exactly one index.`, { hint: 'Name an index, or an alias of one.' });
  return {
    uuid: found.settings.index.uuid,
    isCreated: Boolean(found.mappings._meta?.chainmirror),
    mapping: found.mappings,
  };
}

export async function hasDocuments(cluster: Cluster, index: string): Promise<boolean> {
  await cluster.call(`read the index ${index}`, `POST ${pathOf(index)}/_refresh`);
  return (
    (await cluster.call<{ count: number }>(`read the index ${index}`, `GET ${pathOf(index)}/_count`)).json.count > 0
  );
}

/** Unless someone else just has. */
export async function createIndex(cluster: Cluster, index: string, body: object): Promise<void> {
  const doing = `create the index ${index}`;
  const { status, text, json } = await cluster.call(doing, `PUT ${pathOf(index)}`, body, [400]);
  if (status === 400 && !text.includes('resource_already_exists')) throw failure(doing, status, json.error);
}

/** Creates the index, or gives it the fields that it lacks. */
export async function prepareIndex(cluster: Cluster, index: string, columns: readonly Column[]): Promise<Index> {
  let found = await findIndex(cluster, index);
  if (!found) {
    await createIndex(cluster, index, { mappings: { _meta: { chainmirror: 1 }, properties: propertiesFor(columns) } });
    found = await findIndex(cluster, index);
  }
  if (!found) throw failure(`create the index ${index}`, 409, 'it was deleted meanwhile');
  const { mapping } = found;
  const mismatches = columns.flatMap(({ name, type }) => rounded(name, type, fieldIn(mapping, name)));
  if (mismatches.length > 0) {
    const hint = 'Give the sink a new index, or CAST the column in a SQL transform.';
    throw critical(`The index ${index} does not fit: ${mismatches.join('; ')}.`, { hint });
  }
  const lacking = columns.filter(({ name }) => !fieldIn(mapping, name));
  if (lacking.length > 0)
    await cluster.call(`add fields to ${index}`, `PUT ${pathOf(index)}/_mapping`, {
      properties: propertiesFor(lacking),
    });
  return found;
}
