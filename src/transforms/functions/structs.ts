import { chunked } from '../../base/lists.ts';
import { unify } from '../expressions/exact.ts';
import { ignoringHexCase } from '../expressions/hex.ts';
import { fieldOf } from '../expressions/scope.ts';
import { isText } from '../expressions/types.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { call, struct } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import type { FunctionTable, Operands } from './forms.ts';
import { alike } from './lists.ts';
import { expand, mapItems } from './template.ts';

export function pairsOf(name: string, operands: readonly Value[]): [key: Value, value: Value][] {
  if (operands.length % 2 === 0) return [...chunked(operands, 2)] as [Value, Value][];
  throw new Refusal(`${name} takes pairs of a key and a value.`, 'Give each key its value.');
}

export function writtenKey(name: string, { type, literal }: Value): string {
  if (isText(type) && literal !== undefined) return literal;
  throw new Refusal(`Each key of ${name} must be text that is written in place.`, "Write it as 'name'.");
}

const pack = (names: readonly string[], values: readonly Value[], binder: Binder): Promise<Value> =>
  binder.apply(values, (nodes) => struct(nodes.map((node, index) => [names[index] as string, node])));

const fieldsIn = (list: Value, name: Value, binder: Binder): Promise<Value> =>
  mapItems(list, (item) => fieldOf(item, [name.literal as string], binder));

/** The items for which a test of `_cm_field`, their own field, against `c` holds. */
const keeping = (test: string): string => `list_where(a, list_transform(b, lambda _cm_field: ${test}))`;
const EQUAL = keeping('_cm_field IS NOT DISTINCT FROM c');

const filtered =
  (template: string) =>
  async ([list, name, value]: Operands, binder: Binder) => {
    const operands = ignoringHexCase(await alike(await fieldsIn(list, name, binder), value));
    return { ...(await expand(template, [list, ...operands], binder)), hex: list.hex };
  };

function zip(lists: Value[], binder: Binder): Promise<Value> {
  const names = [...'abcd'].slice(0, lists.length);
  const fields = names.map((name, index) => `f${index} := ${name}[_cm_place]`);
  const template = `CASE WHEN ${names.map((name) => `${name} IS NULL`).join(' OR ')} THEN NULL
    WHEN ${names.map((name) => `len(${name}) <> len(a)`).join(' OR ')} THEN error('zip_arrays takes lists of one length')
    ELSE list_transform(range(1, len(a) + 1), lambda _cm_place: struct_pack(${fields.join(', ')})) END`;
  return expand(template, lists, binder);
}

export const STRUCTS: FunctionTable = {
  'struct(any...)': (values, binder) =>
    pack(
      values.map((_, index) => `c${index}`),
      values,
      binder,
    ),
  'named_struct(literal, any...)'(operands, binder) {
    const pairs = pairsOf('named_struct', operands);
    return pack(
      pairs.map(([key]) => writtenKey('named_struct', key)),
      pairs.map(([, value]) => value),
      binder,
    );
  },
  'get_field(any, literal)': ([value, name], binder) => fieldOf(value, [name.literal as string], binder),
  'zip_arrays|_gs_zip_arrays(list, list)': zip,
  'zip_arrays|_gs_zip_arrays(list, list, list)': zip,
  'zip_arrays|_gs_zip_arrays(list, list, list, list)': zip,
  'array_enumerate(list)':
    'list_transform(a, lambda _cm_one, _cm_place: struct_pack("index" := _cm_place - 1, "value" := _cm_one))',
  'array_struct_field(list, literal)': ([list, name], binder) => fieldsIn(list, name, binder),
  'array_filter(list, literal, any)': filtered(EQUAL),
  'array_filter_first(list, literal, any)': filtered(`${EQUAL}[1]`),
  async 'array_filter_in(list, literal, list)'([list, name, wanted], binder) {
    const operands = ignoringHexCase(unify('array_filter_in', [await fieldsIn(list, name, binder), wanted]));
    return expand(keeping('coalesce(list_contains(c, _cm_field), false)'), [list, ...operands], binder);
  },

  'map|map_from_arrays(list, list)': 'map(a, b)',
  /** What `MAP[key, value, …]` is read as. */
  'map_of(any...)'(operands, binder) {
    const pairs = pairsOf('MAP', operands);
    const sides = [0, 1].flatMap((side) =>
      unify(
        'MAP',
        pairs.map((pair) => pair[side] as Value),
      ),
    );
    const list = (nodes: Expression[]) => call('list_value', ...nodes);
    return binder.apply(sides, (nodes) =>
      call('map', list(nodes.slice(0, pairs.length)), list(nodes.slice(pairs.length))),
    );
  },
  'map_keys(map)': 'map_keys(a)',
  'map_values(map)': 'map_values(a)',
  'map_entries|_gs_map_to_array_struct(map)': 'map_entries(a)',
};
