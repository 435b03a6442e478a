import type { OutputOf } from '../api/client.ts';
import { Badge } from '../ui/badge.tsx';
import { formatNumber } from '../ui/format.ts';
import { Card, Stat, Stats } from '../ui/page.tsx';
import { type Column, Table } from '../ui/table.tsx';

type Report = NonNullable<OutputOf<'auditStatus'>['report']>['sinks'][number];
type Difference = Report['differences'][number];

const OUTCOMES = {
  clean: ['success', 'Clean'],
  repaired: ['success', 'Repaired'],
  faulty: ['danger', 'Faulty'],
  failed: ['danger', 'Failed'],
  unverifiable: ['neutral', 'Unverifiable'],
} as const;
const FAULTS = { missing: 'Missing', changed: 'Changed', extra: 'Extra' } as const;

const COLUMNS: Column<Difference>[] = [
  { header: 'Fault', cell: ({ kind }) => <Badge tone="warning">{FAULTS[kind]}</Badge> },
  { header: 'Block', right: true, minor: true, cell: ({ block }) => (block === null ? '–' : formatNumber(block)) },
  { header: 'Key', cell: ({ key }) => <p className="cause mono">{Object.values(key).join(', ')}</p> },
  {
    header: 'Columns that differ',
    cell: ({ columns }) =>
      columns.map(({ name, table, pipeline }) => (
        <p key={name} className="cause">
          <strong>{name}</strong> is <bdi className="mono">{table ?? 'NULL'}</bdi>, and should be{' '}
          <bdi className="mono">{pipeline ?? 'NULL'}</bdi>
        </p>
      )),
  },
];

export function SinkReport({ report }: { report: Report }) {
  const { sink, table, outcome, blocks, same, unverifiable, found, remaining, differences, notes } = report;
  const [tone, label] = OUTCOMES[outcome];
  const unlisted = found.missing + found.changed + found.extra - differences.length;
  const ranges = blocks.map(({ chain, from, to, levels }) => {
    const range = `${chain} blocks ${formatNumber(from)} to ${formatNumber(to)}`;
    return levels.length > 0 ? `${range} (${levels.join(', ')})` : range;
  });
  const remarks = [
    ...(unlisted > 0 ? [`${formatNumber(unlisted)} more are not listed.`] : []),
    ...(unverifiable > 0 ? [`Rows that may have another source: ${formatNumber(unverifiable)}.`] : []),
    ...notes,
  ];
  const description = [table, ...ranges].filter(Boolean).join(' · ');
  return (
    <Card
      flush
      title={`Sink ${sink}`}
      description={description}
      actions={
        <Badge dot tone={tone}>
          {label}
        </Badge>
      }
    >
      <div className="audit-report">
        {blocks.length > 0 && (
          <Stats>
            <Stat label="As the chain says">{formatNumber(same)}</Stat>
            {(Object.keys(FAULTS) as Difference['kind'][]).map((kind) => (
              <Stat
                key={kind}
                label={FAULTS[kind]}
                note={remaining[kind] < found[kind] && `${formatNumber(remaining[kind])} after the repair`}
              >
                {formatNumber(found[kind])}
              </Stat>
            ))}
          </Stats>
        )}
        {differences.length > 0 && (
          <Table label={`Faults of ${sink}`} columns={COLUMNS} rows={differences} rowKey={(_, index) => index} />
        )}
        {remarks.length > 0 && <p className="muted">{remarks.join('\n')}</p>}
      </div>
    </Card>
  );
}
