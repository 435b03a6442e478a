import type { Column, ColumnType } from '../../engine/columns.ts';

function namesWithin(type: ColumnType): string[] {
  if (type.kind === 'list') return namesWithin(type.item);
  return type.kind === 'struct' ? namesIn(type.fields) : [];
}

/** The names of some columns, and of the fields of their structs at any depth. */
export const namesIn = (columns: readonly Column[]): string[] =>
  columns.flatMap(({ name, type }) => [name, ...namesWithin(type)]);
