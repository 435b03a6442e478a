import { Camera, History } from 'lucide-react';
import { useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { LIVE_MS, type View } from '../pipelines/standing.ts';
import { Ago } from '../ui/ago.tsx';
import { Button } from '../ui/button.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { formatNumber } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { useCommand, useIsLocked } from './commands.ts';

type Snapshot = OutputOf<'createSnapshot'>;

const REASONS: Record<string, string> = {
  pause: 'At a pause',
  update: 'Before an update',
  interval: 'On schedule',
  request: 'On request',
  termination: 'At a failure',
};

const placesOf = ({ blocks }: Snapshot): string =>
  [...new Set(blocks.map(({ chain, block }) => `${chain} block ${formatNumber(block)}`))].join(', ') || 'the start';

function RestoreDialog({ view, snapshot, onClose }: { view: View; snapshot: Snapshot; onClose(): void }) {
  const { mutate, isPending, error } = useCommand('restartPipeline', 'Restoring', onClose);
  const run = () => mutate({ name: view.name, from_snapshot: String(snapshot.id) });
  const submit = { label: 'Restore', danger: true, busy: isPending, run };
  return (
    <Dialog title={`Restore snapshot ${snapshot.id}`} onClose={onClose} error={error} submit={submit}>
      <p>
        {view.name} goes back to <strong>{placesOf(snapshot)}</strong>
        {view.status === 'ACTIVE' ? '' : ', and starts'}.
      </p>
      <p className="muted">
        Everything after that is sent again, by the present version. Rows that it no longer makes are deleted from its
        sinks.
      </p>
    </Dialog>
  );
}

export function Snapshots({ view }: { view: View }) {
  const { name } = view;
  const [restoring, setRestoring] = useState<Snapshot>();
  const snapshots = useOperation('listSnapshots', { name }, { everyMs: LIVE_MS });
  const take = useAction('createSnapshot', { done: ({ id }) => `Took snapshot ${id}.` });
  const disabled = useIsLocked(view);
  const columns: Column<Snapshot>[] = [
    { header: 'Snapshot', cell: ({ id }) => <strong className="figure">{id}</strong> },
    { header: 'Position', cell: placesOf },
    { header: 'Reason', minor: true, cell: ({ reason }) => REASONS[reason] ?? reason },
    { header: 'Version', minor: true, cell: ({ version }) => version },
    { header: 'Taken', minor: true, cell: ({ created_at }) => <Ago at={created_at} /> },
    {
      header: 'Restore',
      unheaded: true,
      right: true,
      cell: (one) => (
        <Button
          small
          icon={History}
          aria-label={`Restore snapshot ${one.id}`}
          disabled={disabled}
          onClick={() => setRestoring(one)}
        >
          Restore
        </Button>
      ),
    },
  ];
  const button = (
    <Button icon={Camera} busy={take.isPending} disabled={disabled} onClick={() => take.mutate({ name })}>
      Take a snapshot
    </Button>
  );
  return (
    <Card flush title="Snapshots" description="Points that the pipeline can go back to." actions={button}>
      <Loaded query={snapshots}>
        {(rows) =>
          rows.length > 0 ? (
            <Table label="Snapshots" columns={columns} rows={rows} rowKey={({ id }) => id} />
          ) : (
            <Empty icon={Camera} title="No snapshots yet">
              One is taken at each pause, before each update, and on a schedule while it runs.
            </Empty>
          )
        }
      </Loaded>
      {restoring && <RestoreDialog view={view} snapshot={restoring} onClose={() => setRestoring(undefined)} />}
    </Card>
  );
}
