import { type ColumnDataType, type CreateTableBuilder, PostgresAdapter, sql } from 'kysely';
import type { Catalog } from './schema.ts';

export interface Statement {
  execute(): Promise<void>;
}

type ColumnSpec = ColumnDataType | `${'text' | 'bigint'}?` | 'id';

export const isPostgres = (db: Catalog): boolean => db.getExecutor().adapter instanceof PostgresAdapter;

export function table(
  db: Catalog,
  name: string,
  columns: Record<string, ColumnSpec>,
): CreateTableBuilder<string, string> {
  return Object.entries(columns).reduce<CreateTableBuilder<string, string>>((builder, [column, spec]) => {
    if (spec === 'id')
      return isPostgres(db)
        ? builder.addColumn(column, 'bigint', (id) => id.primaryKey().generatedByDefaultAsIdentity())
        : builder.addColumn(column, 'integer', (id) => id.primaryKey().autoIncrement());
    // As in SQLite, every integer has 64 bits and texts are ordered by their bytes.
    const inPostgres = spec.startsWith('text') ? sql`text collate "C"` : 'bigint';
    const type = isPostgres(db) ? inPostgres : (spec.replace('?', '') as ColumnDataType);
    return builder.addColumn(column, type, (plain) => (spec.endsWith('?') ? plain : plain.notNull()));
  }, db.schema.createTable(name));
}
