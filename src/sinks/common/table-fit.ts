import { critical } from '../../base/errors.ts';
import type { Column, ColumnType } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';

export interface TableColumn {
  name: string;
  /** The type as the database spells it. */
  declared: string;
  /** NOT NULL, and nothing fills it in. */
  required: boolean;
  /** Only the database can set it. */
  generated: boolean;
}

export interface TableShape<Held extends TableColumn> {
  columns: Held[];
  /** The columns of each unique index that an upsert can use. */
  uniqueKeys: string[][];
}

export interface Mismatch {
  cause: string;
  remedy: string;
}

export interface Fitting<Held extends TableColumn> {
  /** The table's name as SQL. */
  table: string;
  shape: TableShape<Held>;
  columns: readonly Column[];
  key: readonly string[];
  /** Equal for two spellings of one name. */
  fold(name: string): string;
  takes(held: Held, type: ColumnType): boolean;
  /** The type that the sink would choose. */
  typeFor(type: ColumnType): string;
}

export const nameList = (names: readonly string[]): string => names.map(quoteName).join(', ');

export function typeMismatch(column: Column, held: TableColumn, wanted: string): Mismatch {
  return {
    cause: `column ${held.name} is ${held.declared}, which cannot hold every ${column.type.kind} value exactly`,
    remedy: `Make ${held.name} ${wanted}, or CAST it in a SQL transform.`,
  };
}

function* columnMismatches<Held extends TableColumn>(fitting: Fitting<Held>): Generator<Mismatch> {
  const { shape, columns, fold, takes, typeFor } = fitting;
  for (const held of shape.columns) {
    const column = columns.find(({ name }) => fold(name) === fold(held.name));
    if (!column) {
      if (!held.required) continue;
      yield {
        cause: `column ${held.name} is NOT NULL and has no default, and the pipeline does not write it`,
        remedy: `Give ${held.name} a default, let it be NULL, or select it in a SQL transform.`,
      };
    } else if (held.generated) {
      yield { cause: `column ${held.name} is generated`, remedy: `Leave ${held.name} out, in a SQL transform.` };
    } else if (!takes(held, column.type)) yield typeMismatch(column, held, typeFor(column.type));
  }
}

/** Every way in which a table cannot take a pipeline's rows. A column that it lacks is none: that can be added. */
export function findMismatches<Held extends TableColumn>(fitting: Fitting<Held>): Mismatch[] {
  const { table, shape, key, fold } = fitting;
  const mismatches = [...columnMismatches(fitting)];
  const asSet = (names: readonly string[]): string => nameList(names.map(fold).toSorted());
  if (!shape.uniqueKeys.some((names) => asSet(names) === asSet(key))) {
    const others = shape.uniqueKeys.map((names) => `(${names.join(', ')})`).join(' or ');
    mismatches.unshift({
      cause: `it has no unique index on exactly the key (${key.join(', ')})`,
      remedy: `Add one to ${table}${others && `, or set primary_key to ${others}`}.`,
    });
  }
  return mismatches;
}

export function refuseMismatches(table: string, mismatches: readonly Mismatch[]): void {
  if (mismatches.length === 0) return;
  throw critical(`The table ${table} does not fit: ${mismatches.map(({ cause }) => cause).join('; ')}.`, {
    hint: mismatches.map(({ remedy }) => remedy).join(' '),
  });
}
