import type { ReactNode } from 'react';
import { classes } from './format.ts';

export interface Column<Row> {
  header: string;
  cell(row: Row): ReactNode;
  /** Aligned to the right, as figures and buttons are. */
  right?: boolean;
  /** Left out at phone width. */
  minor?: boolean;
  /** The header is for screen readers only. */
  unheaded?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  rowKey(row: Row, index: number): string | number;
  className?: string;
}

export function Table<Row>({ label, columns, rows, rowKey, className }: TableProps<Row>) {
  const look = ({ right, minor }: Column<Row>) => classes(right && 'right', minor && 'minor') || undefined;
  return (
    <div className={classes('table', className)}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.header} scope="col" className={look(column)}>
                <span className={column.unheaded ? 'unseen' : undefined}>{column.header}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey(row, index)}>
              {columns.map((column) => (
                <td key={column.header} className={look(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
