import { Link } from 'wouter';
import { plural } from '../../src/base/units.ts';
import { useOperation } from '../api/hooks.ts';
import { Progress } from '../ui/badge.tsx';
import { formatCompact, formatDuration } from '../ui/format.ts';
import { type Column, Table } from '../ui/table.tsx';
import { Sparkline } from './sparkline.tsx';
import { addressOf, backfillsOf, concernOf, isUp, lagOf, type View } from './standing.ts';
import { DesiredStatus, ExecutionStatus } from './statuses.tsx';

const SPARKLINES_MS = 5000;

const NOTHING = <span className="faint">–</span>;

function Name({ view }: { view: View }) {
  const concern = concernOf(view);
  const chains = view.chains.map(({ chain }) => chain).join(', ');
  const note =
    concern?.text ??
    [`v${view.version}`, chains, view.worker && `on ${view.worker}`, view.description].filter(Boolean).join(' · ');
  return (
    <div className="pipeline-name">
      <Link href={addressOf(view.name)} title={concern?.text}>
        {view.name}
      </Link>
      <span data-tone={concern?.tone} className={concern ? 'toned' : 'faint'}>
        {note}
      </span>
    </div>
  );
}

function Lag({ view }: { view: View }) {
  const lag = lagOf(view);
  if (lag === null) return view.completed ? <span className="muted">Completed</span> : NOTHING;
  const [slowest] = backfillsOf(view).toSorted((a, b) => (a.percent ?? 0) - (b.percent ?? 0));
  if (!slowest) return lag === 0 ? <span className="muted">At the head</span> : plural(lag, 'block');
  const left = slowest.seconds_left ? ` · ${formatDuration(slowest.seconds_left, 1)} left` : '';
  return (
    <div className="pipeline-backfill">
      {`${Math.floor(slowest.percent ?? 0)}%${left}`}
      <Progress label={`Backfill of ${view.name}`} fraction={(slowest.percent ?? 0) / 100} />
    </div>
  );
}

export function PipelineTable({ views }: { views: readonly View[] }) {
  const { data = [] } = useOperation('listSparklines', {}, { everyMs: SPARKLINES_MS });
  const rates = new Map(data.map(({ name, rows_per_second }) => [name, rows_per_second]));
  const columns: Column<View>[] = [
    { header: 'Pipeline', cell: (view) => <Name view={view} /> },
    { header: 'Desired', minor: true, cell: (view) => <DesiredStatus view={view} /> },
    {
      header: 'Execution',
      cell: (view) => (
        <div className="pipeline-execution">
          <ExecutionStatus view={view} />
          {view.status !== 'ACTIVE' && <DesiredStatus view={view} />}
        </div>
      ),
    },
    { header: 'Lag', right: true, cell: (view) => <Lag view={view} /> },
    {
      header: 'Rows/s',
      right: true,
      minor: true,
      cell: (view) => (isUp(view) ? formatCompact(view.rows_per_second) : NOTHING),
    },
    { header: 'Last 5 minutes', minor: true, cell: (view) => <Sparkline values={rates.get(view.name)} /> },
  ];
  return <Table className="pipelines" label="Pipelines" columns={columns} rows={views} rowKey={({ name }) => name} />;
}
