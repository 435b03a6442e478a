import { SQLNULL } from '@duckdb/node-api';
import { asString } from '../expressions/as-string.ts';
import { someWide, unify } from '../expressions/exact.ts';
import { itemTypeOf } from '../expressions/types.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { call, NULL } from '../syntax/build.ts';
import { bounded, chosen, type FunctionTable, type Operands } from './forms.ts';
import { expand, mapItems } from './template.ts';

/** A list and a value, with items of the value's type where DuckDB would round to get there. */
export async function alike(list: Value, value: Value): Promise<Value[]> {
  if (!someWide([list, value])) return [list, value];
  const meeting = (item: Value) => unify('A list', [item, value]) as [Value, Value];
  const sample = { node: NULL, type: itemTypeOf(list.type) ?? SQLNULL, constant: false };
  return [await mapItems(list, (item) => meeting(item)[0]), meeting(sample)[1]];
}

/** For a template whose `a` is a list and whose `b` is an item. */
const withItem =
  (template: string) =>
  async ([list, item]: Value[], binder: Binder) =>
    expand(template, await alike(list as Value, item as Value), binder);

const withLists = (template: string) => (lists: Operands, binder: Binder) =>
  expand(template, unify('A list', lists), binder);

/** DuckDB's own forgets the order. */
const distinct = (list: string): string =>
  `invoke(lambda _cm_all: list_filter(_cm_all, lambda _cm_one, _cm_place: list_position(_cm_all, _cm_one) = _cm_place), ${list})`;
const among = (test: string): string => distinct(`list_filter(a, lambda _cm_one: list_position(b, _cm_one) ${test})`);
const ofBoth = (template: string) => withLists(`CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN ${template} END`);

const WITHOUT_ALL = 'list_filter(a, lambda _cm_one: _cm_one IS DISTINCT FROM b)';
const WITHOUT_FIRST = 'list_filter(a, lambda _cm_one, _cm_place: _cm_place IS DISTINCT FROM list_position(a, b))';

const series = (name: string, from: string, to: string, step = '1'): string =>
  bounded(`(${to}::DOUBLE - ${from}) / ${step}`, `${name}(${from}, ${to}, ${step})`);

async function joinItems([list, ...rest]: Operands, binder: Binder): Promise<Value> {
  const items = rest.length > 1 ? 'list_transform(a, lambda _cm_one: coalesce(_cm_one, c))' : 'a';
  const template = `CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN concat_ws(b, ${items}) END`;
  return expand(template, [await mapItems(list, (item) => asString(item, binder)), ...rest], binder);
}

export const LISTS: FunctionTable = {
  'make_array|make_list(any...)': (items, binder) =>
    binder.apply(unify('A list', items), (nodes) => call('list_value', ...nodes)),
  'cardinality(list)': {
    mirror: 'len(a)',
    async turbo([list], binder) {
      let flat = list;
      while (itemTypeOf(itemTypeOf(flat.type) ?? SQLNULL)) flat = await expand('flatten(a)', [flat], binder);
      return expand('len(a)', [flat], binder);
    },
  },
  'cardinality(map)': 'cardinality(a)::BIGINT',
  'empty|array_empty(list)': 'len(a) = 0',
  'element(list)': "if(len(a) > 1, error('ELEMENT takes a list of at most one item'), a[1])",
  'array_element(list, int)': 'a[b]',
  'array_contains|array_has|list_contains(list, any)': {
    mirror: withItem('CASE WHEN a IS NOT NULL THEN list_position(a, b) IS NOT NULL END'),
    turbo: withItem('list_contains(a, b)'),
  },
  'array_has_any(list, list)': withLists('list_has_any(a, b)'),
  'array_has_all(list, list)': withLists('list_has_all(a, b)'),
  'array_position(list, any)': {
    mirror: withItem('CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN coalesce(list_position(a, b), 0) END'),
    turbo: withItem('list_position(a, b)'),
  },
  'array_append(list, any)': { mirror: withItem('a || [b]'), turbo: withItem('list_append(a, b)') },
  'array_prepend(list, any)': withItem('[b] || a'),
  'array_prepend(any, list)': ([item, list], binder) => withItem('list_prepend(b, a)')([list, item], binder),
  'array_concat|array_cat(list...)': async (lists, binder) => {
    const all = await binder.apply(unify('A list', lists), (nodes) => call('list_value', ...nodes));
    return expand(
      binder.dialect === 'turbo' ? 'flatten(a)' : 'CASE WHEN list_count(a) = len(a) THEN flatten(a) END',
      [all],
      binder,
    );
  },
  'array_remove(list, any)': { mirror: withItem(WITHOUT_ALL), turbo: withItem(WITHOUT_FIRST) },
  'array_remove_all(list, any)': withItem(WITHOUT_ALL),
  'array_distinct(list)': distinct('a'),
  'array_union(list, list)': ofBoth(distinct('a || b')),
  'array_intersect(list, list)': ofBoth(among('IS NOT NULL')),
  'array_except(list, list)': ofBoth(among('IS NULL')),
  'array_reverse(list)': 'list_reverse(a)',
  'array_slice(list, int)': 'a[b:]',
  'array_slice(list, int, int)': { mirror: 'a[b:if(c = 0, 1, c)]', turbo: 'a[b:c]' },
  'array_pop_front(list)': 'a[2:]',
  'array_pop_back(list)': 'a[:-2]',
  'array_min(list)': 'list_min(a)',
  'array_max(list)': 'list_max(a)',
  'array_sort(list)': "list_sort(a, 'ASC', 'NULLS FIRST')",
  'array_sort(list, literal)': ([list, order], binder) =>
    expand(`list_sort(a, '${chosen('order', order, { asc: 'ASC', desc: 'DESC' })}', 'NULLS FIRST')`, [list], binder),
  'array_join|array_to_string(list, text)': joinItems,
  'array_join|array_to_string(list, text, text)': joinItems,
  'to_large_list(list)': ([list]) => list,
  'range(int)': series('range', '0', 'a'),
  'range(int, int)': series('range', 'a', 'b'),
  'range(int, int, int)': series('range', 'a', 'b', 'c'),
  'generate_series|_gs_generate_series(int, int)': series('generate_series', 'a', 'b'),
  'generate_series|_gs_generate_series(int, int, int)': `if(c = 0, error('the step of a series is 0'), ${series('generate_series', 'a', 'b', 'c')})`,
};
