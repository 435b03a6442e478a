import { castValue } from '../expressions/casts.ts';
import { integer, typeName } from '../syntax/build.ts';
import { chosen, type FunctionTable } from './forms.ts';

const TYPES = {
  utf8: 'VARCHAR',
  largeutf8: 'VARCHAR',
  utf8view: 'VARCHAR',
  binary: 'BLOB',
  boolean: 'BOOLEAN',
  int8: 'TINYINT',
  int16: 'SMALLINT',
  int32: 'INTEGER',
  int64: 'BIGINT',
  uint8: 'UTINYINT',
  uint16: 'USMALLINT',
  uint32: 'UINTEGER',
  uint64: 'UBIGINT',
  float32: 'FLOAT',
  float64: 'DOUBLE',
  date32: 'DATE',
};

/** DataFusion's cast to a type under the name that Arrow gives it. */
export const ARROW: FunctionTable = {
  'arrow_cast(any, literal)'([value, name], binder) {
    const [, ...sizes] = /^Decimal(?:128|256)\((\d+), *(\d+)\)$/i.exec(name.literal ?? '') ?? [];
    const type = sizes.length > 0 ? 'DECIMAL' : chosen('type', name, TYPES);
    return castValue(value, typeName(type, ...sizes.map((size) => integer(BigInt(size)))), false, binder);
  },
};
