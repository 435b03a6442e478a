import { ChevronLeft, ChevronRight, CircleCheck, Repeat } from 'lucide-react';
import { useState } from 'react';
import { plural } from '../../src/base/units.ts';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { isUp, LIVE_MS, type View } from '../pipelines/standing.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { Button, IconButton } from '../ui/button.tsx';
import { formatNumber } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { type DataRow, RowDialog } from '../ui/rows-table.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';

const PAGE_ROWS = 50;

type Aside = OutputOf<'listSetAside'>['rows'][number];

/** A long row's JSON has been cut short, and is shown as it is. */
function valuesOf({ row }: Aside): DataRow {
  try {
    return JSON.parse(row) as DataRow;
  } catch {
    return { row };
  }
}

function AsideTable({ rows }: { rows: Aside[] }) {
  const [opened, open] = useState<Aside>();
  const columns: Column<Aside>[] = [
    {
      header: 'Block',
      cell: ({ chain, block }) => <span className="figure">{`${chain} ${formatNumber(block)}`}</span>,
    },
    { header: 'Sink', minor: true, cell: ({ sink }) => sink },
    { header: 'Failed in', minor: true, cell: ({ stage }) => <Badge>{stage}</Badge> },
    { header: 'Cause', cell: ({ cause }) => <p className="cause clamped">{cause}</p> },
    {
      header: 'Set aside',
      minor: true,
      cell: (one) => (one.awaits_replay ? <Badge tone="accent">Awaits replay</Badge> : <Ago at={one.created_at} />),
    },
    {
      header: 'Row',
      unheaded: true,
      right: true,
      cell: (one) => (
        <Button small onClick={() => open(one)}>
          Show row
        </Button>
      ),
    },
  ];
  return (
    <>
      <Table label="Rows set aside" columns={columns} rows={rows} rowKey={(_, index) => index} />
      {opened && (
        <RowDialog
          title={`A row of block ${formatNumber(opened.block)}`}
          row={valuesOf(opened)}
          onClose={() => open(undefined)}
        >
          <Notice tone="warning" title={`Set aside for sink ${opened.sink}`}>
            {opened.cause}
          </Notice>
        </RowDialog>
      )}
    </>
  );
}

export function SetAside({ view }: { view: View }) {
  const { name, records_set_aside: total } = view;
  const [wanted, setPage] = useState(0);
  const pages = Math.max(1, Math.ceil(total / PAGE_ROWS));
  const page = Math.min(wanted, pages - 1);
  const input = { name, limit: PAGE_ROWS, offset: page * PAGE_ROWS };
  const aside = useOperation('listSetAside', input, { everyMs: LIVE_MS, keepPrevious: true });
  const replay = useAction('replaySetAside', {
    done: ({ rows }) => `${plural(rows, 'row')} will be tried again${isUp(view) ? '' : ' when it next runs'}.`,
  });
  const disabled = useReadOnly() || !aside.data?.total;
  const actions = (
    <>
      {pages > 1 && (
        <>
          <IconButton
            small
            label="Earlier rows"
            icon={ChevronLeft}
            disabled={page === 0}
            onClick={() => setPage(page - 1)}
          />
          <span className="figure muted">{`Page ${page + 1} of ${formatNumber(pages)}`}</span>
          <IconButton
            small
            label="Later rows"
            icon={ChevronRight}
            disabled={page === pages - 1}
            onClick={() => setPage(page + 1)}
          />
        </>
      )}
      <Button icon={Repeat} busy={replay.isPending} disabled={disabled} onClick={() => replay.mutate({ name })}>
        Replay all
      </Button>
    </>
  );
  const description = 'A row that a transform or a sink refuses waits here. Mend the cause, then replay.';
  return (
    <Card flush title="Rows set aside" description={description} actions={actions}>
      <Loaded query={aside}>
        {({ rows }) =>
          rows.length > 0 ? <AsideTable rows={rows} /> : <Empty icon={CircleCheck} title="No row is set aside" />
        }
      </Loaded>
    </Card>
  );
}
