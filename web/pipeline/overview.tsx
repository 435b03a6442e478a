import { Link } from 'wouter';
import { plural } from '../../src/base/units.ts';
import { DEFAULT_SIZE } from '../../src/definition/sizes.ts';
import { addressOf, backfillsOf, isUp, lagOf, type View } from '../pipelines/standing.ts';
import { Ago } from '../ui/ago.tsx';
import { Progress } from '../ui/badge.tsx';
import { formatCompact, formatDuration, formatNumber } from '../ui/format.ts';
import { Card, Stat, Stats } from '../ui/page.tsx';
import { Graph } from './graph.tsx';
import { History } from './history.tsx';

function Figures({ view }: { view: View }) {
  const lag = lagOf(view);
  const [only, second] = view.chains;
  const atRest = view.completed ? 'All is delivered' : 'Not running';
  const aside = view.records_set_aside;
  return (
    <Stats>
      <Stat label="Rate" note={view.waiting_on ? !view.errors[0] && `Waiting on ${view.waiting_on}` : atRest}>
        {isUp(view) ? formatCompact(view.rows_per_second) : '–'} {isUp(view) && <small>rows/s</small>}
      </Stat>
      <Stat
        label="Lag"
        note={only && !second && only.block >= 0 && `At block ${formatNumber(only.block)} of ${only.chain}`}
      >
        {lag === null ? '–' : formatNumber(lag)} {lag !== null && <small>block{lag === 1 ? '' : 's'}</small>}
      </Stat>
      <Stat label="Received" note="Since it last started">
        {formatNumber(view.records_received)}
      </Stat>
      <Stat
        label="Written"
        note={
          aside > 0 ? (
            <Link className="toned" data-tone="warning" href={addressOf(view.name, 'set-aside')}>
              {plural(aside, 'row')} set aside
            </Link>
          ) : (
            'None set aside'
          )
        }
      >
        {formatNumber(view.records_written)}
      </Stat>
    </Stats>
  );
}

function Backfill({ chain: { chain, block, target, percent, seconds_left } }: { chain: View['chains'][number] }) {
  return (
    <div className="backfill">
      <div className="row spread">
        <p>
          <strong>Backfill of {chain}</strong>{' '}
          <span className="muted figure">
            {target !== null && `· block ${formatNumber(Math.max(0, block))} of ${formatNumber(target)}`}
          </span>
        </p>
        <p className="figure">
          <strong>{Math.floor(percent ?? 0)}%</strong>{' '}
          <span className="muted">{seconds_left ? `· ${formatDuration(seconds_left)} left` : ''}</span>
        </p>
      </div>
      <Progress label={`Backfill of ${chain}`} fraction={(percent ?? 0) / 100} />
    </div>
  );
}

function Details({ view }: { view: View }) {
  const facts = {
    Version: view.version,
    Size: view.resource_size ?? DEFAULT_SIZE,
    Worker: view.worker,
    Process: view.process_id,
    Created: <Ago at={view.created_at} />,
    Updated: <Ago at={view.updated_at} />,
  };
  return (
    <dl className="pipeline-details">
      {Object.entries(facts)
        .filter(([, value]) => value !== null)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Overview({ view }: { view: View }) {
  const backfills = backfillsOf(view);
  return (
    <>
      <Figures view={view} />
      {backfills.length > 0 && (
        <Card>
          {backfills.map((chain) => (
            <Backfill key={chain.chain} chain={chain} />
          ))}
        </Card>
      )}
      <Graph view={view} />
      <History name={view.name} />
      <Details view={view} />
    </>
  );
}
