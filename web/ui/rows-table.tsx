import { Maximize2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { shortened, textOf } from '../../src/base/text.ts';
import { CopyButton, IconButton } from './button.tsx';
import { Dialog } from './dialog.tsx';
import { type Column, Table } from './table.tsx';

const CELL_CHARS_MAX = 80;
/** Hashes, addresses and the ids made of them are told apart by both their ends. */
const LONG_HEX = /^(\w{0,12}0x[0-9a-f]{6})\w{16,}(\w{8})$/i;

export type DataRow = Record<string, unknown>;

/** Chain text may hold marks that turn the text around it, so each value stands apart. */
function Value({ value, isShort }: { value: unknown; isShort?: boolean }) {
  if (value === null || value === undefined) return <span className="faint">NULL</span>;
  const text = textOf(value);
  return <bdi>{isShort ? shortened(text.replace(LONG_HEX, '$1…$2'), CELL_CHARS_MAX) : text}</bdi>;
}

interface RowDialogProps {
  title: string;
  row: DataRow;
  onClose(): void;
  children?: ReactNode;
}

export function RowDialog({ title, row, onClose, children }: RowDialogProps) {
  return (
    <Dialog wide title={title} onClose={onClose}>
      {children}
      <dl className="row-values">
        {Object.entries(row).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              <Value value={value} />
              <CopyButton text={textOf(value)} label={`Copy ${name}`} />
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
    (name): Column<DataRow> => ({ header: name, cell: (row) => <Value value={row[name]} isShort /> }),
  );
  return (
    <>
      <Table className="data" label={label} columns={[opener, ...values]} rows={rows} rowKey={(_, index) => index} />
      {opened && <RowDialog title={label} row={opened} onClose={() => open(undefined)} />}
    </>
  );
}
