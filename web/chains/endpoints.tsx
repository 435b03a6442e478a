import { useState } from 'react';
import { sumOf } from '../../src/base/lists.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge, Progress, type Tone } from '../ui/badge.tsx';
import { formatNumber } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { Segmented } from '../ui/tabs.tsx';
import type { Chain } from './chain-dialog.tsx';

type Endpoint = Chain['endpoints'][number];

const TONES: Partial<Record<Endpoint['health'], Tone>> = {
  well: 'success',
  unused: 'neutral',
  failing: 'danger',
  distrusted: 'danger',
};

export const callsOf = ({ endpoints }: Chain, span: 'day' | 'month'): number =>
  sumOf(endpoints, ({ calls }) => calls[span]);

const Health = ({ health }: Pick<Endpoint, 'health'>) => (
  <Badge dot tone={TONES[health] ?? 'warning'}>
    <span className="chains-word">{health === 'well' ? 'healthy' : health}</span>
  </Badge>
);

export function ChainHealth({ chain: { endpoints } }: { chain: Chain }) {
  const used = endpoints.filter(({ health }) => health !== 'unused');
  const unwell = used.filter(({ health }) => health !== 'well');
  if (unwell.length === 0) return <Health health={used.length > 0 ? 'well' : 'unused'} />;
  if (endpoints.length === 1) return <Health health={(unwell[0] as Endpoint).health} />;
  return (
    <Badge dot tone={unwell.length === endpoints.length ? 'danger' : 'warning'}>
      {unwell.length} of {endpoints.length} in trouble
    </Badge>
  );
}

const spent =
  (span: 'day' | 'month') =>
  ({ calls, ceilings }: Endpoint) => (
    <>
      {formatNumber(calls[span])}
      {ceilings[span] !== null && <span className="faint"> of {formatNumber(ceilings[span])}</span>}
    </>
  );

const COLUMNS: Column<Endpoint>[] = [
  {
    header: 'Endpoint',
    cell: ({ label, role, cause, lacks }) => (
      <div className="chains-text">
        <span className="mono">{label}</span> {role !== 'any' && <Badge>{role}</Badge>}
        {cause && <span className="field-hint">{cause}</span>}
        {lacks.length > 0 && <span className="field-hint">Lacks {lacks.join(', ')}</span>}
      </div>
    ),
  },
  { header: 'Health', cell: ({ health }) => <Health health={health} /> },
  { header: 'Seen', minor: true, cell: ({ seen_at }) => seen_at && <Ago at={seen_at} /> },
  { header: 'Head', right: true, minor: true, cell: ({ head }) => head !== null && formatNumber(head) },
  { header: 'Calls today', right: true, minor: true, cell: spent('day') },
  { header: 'This month', right: true, minor: true, cell: spent('month') },
];

const SPLITS = [
  { id: 'by_method', label: 'By method' },
  { id: 'by_purpose', label: 'By purpose' },
] as const;

function Calls({ chain }: { chain: Chain }) {
  const [split, setSplit] = useState<(typeof SPLITS)[number]['id']>('by_method');
  const names = new Set(chain.endpoints.flatMap(({ calls }) => Object.keys(calls[split])));
  const sums = [...names]
    .map((name) => ({ name, count: sumOf(chain.endpoints, ({ calls }) => calls[split][name] ?? 0) }))
    .sort((a, b) => b.count - a.count);
  const total = sumOf(sums, ({ count }) => count);
  if (total === 0) return null;
  return (
    <Card
      title="Calls this month"
      actions={<Segmented label="Split" options={SPLITS} value={split} onChange={setSplit} />}
    >
      <dl className="chains-calls">
        {sums.map(({ name, count }) => (
          <div key={name}>
            <dt className="mono">{name}</dt>
            <dd className="figure">{formatNumber(count)}</dd>
            <dd>
              <Progress label={`Share of ${name}`} fraction={count / total} />
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

export function Endpoints({ chain }: { chain: Chain }) {
  const origin = chain.set_by === 'variable' && "Set by a variable of the server's, and changed only there.";
  return (
    <>
      <Card flush title="Endpoints" description={origin}>
        <Table label="Endpoints" columns={COLUMNS} rows={chain.endpoints} rowKey={({ label }) => label} />
      </Card>
      <Calls chain={chain} />
    </>
  );
}
