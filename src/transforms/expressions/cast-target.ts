import { BIGNUM, type DuckDBType } from '@duckdb/node-api';
import { DECIMAL_DIGITS_MAX } from '../../engine/columns.ts';
import { Refusal } from '../refusal.ts';
import { cast, NULL, named, typeName } from '../syntax/build.ts';
import { type Expression, type TypeName, withChildren } from '../syntax/tree.ts';
import { SCALE_MAX, scaleField } from './types.ts';
import type { Binder } from './value.ts';

/** The type of a cast, in DuckDB's terms. */
export interface Target {
  name: TypeName;
  type: DuckDBType;
  lenient: boolean;
  /** The most characters of a text. */
  length?: number | undefined;
}

const RENAMED = new Map(
  Object.entries({ TIMESTAMP_LTZ: 'TIMESTAMP', BYTES: 'BLOB', BINARY: 'BLOB', VARBINARY: 'BLOB' }),
);

const sizesOf = ({ children }: TypeName): number[] =>
  children.map((size) => (size.class === 'CONSTANT' ? Number(size.literal.text) : 0));

/** The places of a decimal that is given no size. */
const USUAL_SCALE = { mirror: 0, turbo: 10 };

/** Reads Flink's type names. A decimal with no size, or with more digits than DuckDB's own, is a wide one. */
function translate(node: Expression, dialect: Binder['dialect']): Expression {
  if (node.class === 'CONSTANT') return node;
  if (node.class !== 'TYPE') throw new Refusal('The size of a type must be a plain number.', undefined, node);
  const name = node.type_name.toUpperCase();
  const keepingName = (type: Expression): Expression => named(type, node.alias ?? '');
  const renamed = RENAMED.get(name);
  if (renamed) return keepingName(typeName(renamed));
  const [precision = Infinity, scale = precision === Infinity ? USUAL_SCALE[dialect] : 0] = sizesOf(node);
  if ((name !== 'DECIMAL' && name !== 'NUMERIC') || precision <= DECIMAL_DIGITS_MAX) {
    return keepingName(
      withChildren(
        node,
        node.children.map((child) => translate(child, dialect)),
      ),
    );
  }
  if (!Number.isInteger(scale) || scale < 0 || scale > SCALE_MAX) {
    throw new Refusal(`A decimal has from 0 to ${SCALE_MAX} places, not ${scale}.`, 'Ask for fewer.', node);
  }
  const units = typeName('BIGNUM');
  // Turbo divides a decimal otherwise than a wide number, even one with no places.
  return keepingName(scale === 0 && dialect === 'mirror' ? units : typeName('STRUCT', named(units, scaleField(scale))));
}

export async function targetOf(written: TypeName, lenient: boolean, binder: Binder): Promise<Target> {
  const name = translate(written, binder.dialect) as TypeName;
  const type = name.type_name === 'BIGNUM' ? BIGNUM : (await binder.apply([], () => cast(NULL, name))).type;
  // DataFusion, like DuckDB, takes no notice of a length.
  const cuts = binder.dialect === 'mirror' && written.type_name.toUpperCase() === 'VARCHAR';
  return { name, type, lenient, length: cuts ? sizesOf(written)[0] : undefined };
}

/** For the items of a list, or for a field of a struct. */
export const innerTarget = ({ name, lenient }: Target, place: number, type: DuckDBType): Target => ({
  name: named(name.children[place] as Expression, '') as TypeName,
  type,
  lenient,
});
