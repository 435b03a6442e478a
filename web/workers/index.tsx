import './workers.css';
import { Server } from 'lucide-react';
import { Link } from 'wouter';
import { sumOf } from '../../src/base/lists.ts';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { addressOf } from '../pipelines/standing.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge, Progress, type Tone } from '../ui/badge.tsx';
import { Card, Page, Stat, Stats } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';

type Worker = OutputOf<'listWorkers'>[number];

const EVERY_MS = 2000;

const STATUSES: Record<Worker['status'], [label: string, tone: Tone]> = {
  ready: ['Ready', 'success'],
  draining: ['Draining', 'warning'],
  lost: ['Lost', 'danger'],
};

function Status({ worker: { status } }: { worker: Worker }) {
  const [label, tone] = STATUSES[status];
  return (
    <Badge dot tone={tone}>
      {label}
    </Badge>
  );
}

function Duties({ worker: { duties } }: { worker: Worker }) {
  if (duties.length === 0) return <span className="faint">–</span>;
  return (
    <ul className="worker-duties">
      {duties.map(({ kind, name }) => (
        <li key={`${kind} ${name}`}>
          {kind === 'pipeline' ? (
            <Link href={addressOf(name)}>{name}</Link>
          ) : (
            <span className="muted">{`${kind} ${name}`}</span>
          )}
        </li>
      ))}
    </ul>
  );
}

const COLUMNS: Column<Worker>[] = [
  { header: 'Worker', cell: ({ name }) => <strong>{name}</strong> },
  { header: 'Status', cell: (worker) => <Status worker={worker} /> },
  { header: 'Runs', cell: (worker) => <Duties worker={worker} /> },
  {
    header: 'Capacity in use',
    minor: true,
    cell: ({ name, used_gib, capacity_gib }) => (
      <div className="worker-capacity figure">
        {`${used_gib} of ${capacity_gib} GiB`}
        <Progress label={`Capacity of ${name} in use`} fraction={used_gib / capacity_gib} />
      </div>
    ),
  },
  { header: 'Joined', right: true, minor: true, cell: ({ started_at }) => <Ago at={started_at} /> },
];

function Overview({ workers }: { workers: Worker[] }) {
  if (workers.length === 0) {
    return (
      <Card>
        <Empty icon={Server} title="No worker is running">
          In a cluster, pipelines wait for one. Start it with the server's four cluster variables:{' '}
          <code>chainmirror worker</code>
        </Empty>
      </Card>
    );
  }
  const ready = workers.filter(({ status }) => status === 'ready');
  const total = (key: 'used_gib' | 'capacity_gib') => Number(sumOf(ready, (one) => one[key]).toFixed(2));
  const free = ready.map(({ capacity_gib, used_gib }) => Number((capacity_gib - used_gib).toFixed(2)));
  return (
    <>
      <Stats>
        <Stat label="Ready">{`${ready.length} of ${workers.length}`}</Stat>
        <Stat label="Pipelines">
          {ready.flatMap(({ duties }) => duties).filter(({ kind }) => kind === 'pipeline').length}
        </Stat>
        <Stat label="Capacity in use">{`${total('used_gib')} of ${total('capacity_gib')} GiB`}</Stat>
        <Stat label="Most room on one worker">{`${Math.max(0, ...free)} GiB`}</Stat>
      </Stats>
      <Card flush>
        <Table label="Workers" columns={COLUMNS} rows={workers} rowKey={(_, index) => index} />
      </Card>
    </>
  );
}

export default function Workers() {
  return (
    <Page title="Workers" description="Each pipeline runs on the worker that had the most room for its size.">
      <Loaded query={useOperation('listWorkers', {}, { everyMs: EVERY_MS })}>
        {(workers) => <Overview workers={workers} />}
      </Loaded>
    </Page>
  );
}
