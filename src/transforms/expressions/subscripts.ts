import { BIGINT, DuckDBTypeId } from '@duckdb/node-api';
import { expand } from '../functions/template.ts';
import { call, cast, integer } from '../syntax/build.ts';
import type { Expression } from '../syntax/tree.ts';
import { someWide, toText, wouldRound } from './exact.ts';
import { isText, isWhole, isWide, itemTypeOf } from './types.ts';
import type { Binder, Value } from './value.ts';

/** A map that is written with checksummed addresses, for a dataset's lowercase. */
const IN_LOWERCASE = 'map(list_transform(map_keys(a), lambda _cm_key: lower(_cm_key)), map_values(a))[b]';

/** `list[index]`, `list[from:to]`, `map[key]` and `struct.field`. */
export async function subscript(
  [whole, ...written]: [Value, ...Value[]],
  build: (nodes: Expression[]) => Expression,
  binder: Binder,
): Promise<Value> {
  const isList = itemTypeOf(whole.type) !== undefined;
  const places = written.map((place) =>
    isList && isWide(place.type) ? { ...place, type: BIGINT, node: cast(toText(place).node, 'BIGINT', true) } : place,
  );
  if (someWide(places)) throw wouldRound('An index');
  const [only] = places.length === 1 ? places : [];
  if (only?.hex === 'all' && whole.type.typeId === DuckDBTypeId.MAP && isText(whole.type.keyType)) {
    return expand(IN_LOWERCASE, [whole, only], binder);
  }
  // In Flink, a negative index finds nothing, and does not count from the end.
  const isUnsure = only && isList && isWhole(only.type) && only.literal === undefined && binder.dialect === 'mirror';
  const ready = isUnsure ? [{ ...only, node: call('greatest', only.node, integer(0)) }] : places;
  return { ...(await binder.apply([whole, ...ready], build)), hex: whole.hex };
}
