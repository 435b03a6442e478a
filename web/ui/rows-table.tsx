import { Maximize2 } from 'lucide-react';
import { useState } from 'react';
import { CopyButton, IconButton } from './button.tsx';
import { Dialog } from './dialog.tsx';
import { type Column, Table } from './table.tsx';

const CELL_CHARS_MAX = 80;

export type DataRow = Record<string, unknown>;

const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** Chain text may hold marks that turn the text around it, so each value stands apart. */
function Value({ value, chars }: { value: unknown; chars?: number }) {
  if (value === null || value === undefined) return <span className="faint">NULL</span>;
  const text = asText(value);
  return <bdi>{chars && text.length > chars ? `${text.slice(0, chars)}…` : text}</bdi>;
}

export function RowDialog({ title, row, onClose }: { title: string; row: DataRow; onClose(): void }) {
  return (
    <Dialog wide title={title} onClose={onClose}>
      <dl className="row-values">
        {Object.entries(row).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              <Value value={value} />
              <CopyButton text={asText(value)} label={`Copy ${name}`} />
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}

interface RowsTableProps {
  label: string;
  rows: readonly DataRow[];
  /** By default, the keys of the first row. */
  columns?: readonly string[];
}

/** Rows of data, with long values cut short. A button opens a row in full. */
export function RowsTable({ label, rows, columns = Object.keys(rows[0] ?? {}) }: RowsTableProps) {
  const [opened, open] = useState<DataRow>();
  const opener: Column<DataRow> = {
    header: 'Whole row',
    unheaded: true,
    cell: (row) => <IconButton small label="Show the whole row" icon={Maximize2} onClick={() => open(row)} />,
  };
  const values = columns.map(
    (name): Column<DataRow> => ({ header: name, cell: (row) => <Value value={row[name]} chars={CELL_CHARS_MAX} /> }),
  );
  return (
    <>
      <Table className="data" label={label} columns={[opener, ...values]} rows={rows} rowKey={(_, index) => index} />
      {opened && <RowDialog title={label} row={opened} onClose={() => open(undefined)} />}
    </>
  );
}
