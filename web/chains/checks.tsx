import { useIsMutating, useMutation } from '@tanstack/react-query';
import { ShieldCheck } from 'lucide-react';
import { useState } from 'react';
import { plural } from '../../src/base/units.ts';
import { type ApiError, call, type InputOf, type OutputOf } from '../api/client.ts';
import { queryClient, useOperation } from '../api/hooks.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { Button } from '../ui/button.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox } from '../ui/field.tsx';
import { formatNumber, formatTime } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Empty, ErrorNotice, Loaded, Notice } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { LAKE_POLL_MS } from './holdings.tsx';

type Report = OutputOf<'listChecks'>[number];

const TONES = { clean: 'success', repaired: 'accent', 'faults remain': 'danger', unfinished: 'warning' } as const;

export const CheckStatus = ({ report: { status } }: { report: Report }) => (
  <Badge dot tone={TONES[status]}>
    <span className="chains-word">{status}</span>
  </Badge>
);

async function check(input: InputOf<'startCheck'>): Promise<Report> {
  let { id, report } = await call('startCheck', input);
  while (!report) ({ report } = await call('awaitCheck', { id }));
  return report;
}

const FAULT_COLUMNS: Column<Report['faults'][number]>[] = [
  {
    header: 'Fault',
    cell: ({ check, table, detail }) => (
      <div className="chains-text">
        <strong>
          {check}, in {table}
        </strong>
        <span className="field-hint">{detail}</span>
      </div>
    ),
  },
  {
    header: 'Blocks',
    cell: ({ from_block, to_block }) => (
      <span className="figure">
        {formatNumber(from_block)} to {formatNumber(to_block)}
      </span>
    ),
  },
  { header: 'Served by', minor: true, cell: ({ endpoint }) => <span className="mono">{endpoint}</span> },
  {
    header: 'State',
    cell: ({ repaired }) => <Badge tone={repaired ? 'success' : 'danger'}>{repaired ? 'Repaired' : 'Remains'}</Badge>,
  },
];

function ReportDialog({ report, onClose }: { report: Report; onClose(): void }) {
  const { started_at, segments, rows, segments_read_again, faults, notes, error } = report;
  return (
    <Dialog wide={faults.length > 0} title={`The check of ${formatTime(started_at)}`} onClose={onClose}>
      <div className="row">
        <CheckStatus report={report} />
        <span className="muted">
          {plural(segments, 'segment')}, with {plural(rows, 'row')}; {formatNumber(segments_read_again)} read again.
        </span>
      </div>
      {error && <ErrorNotice error={{ message: error }} />}
      {faults.length > 0 && (
        <Card flush>
          <Table label="Faults" columns={FAULT_COLUMNS} rows={faults} rowKey={(_, index) => index} />
        </Card>
      )}
      {notes.map((note) => (
        <p key={note} className="muted">
          {note}
        </p>
      ))}
    </Dialog>
  );
}

function RunDialog({ run, onClose }: { run(options: { repair: boolean; deep: boolean }): void; onClose(): void }) {
  const [repair, setRepair] = useState(true);
  const [deep, setDeep] = useState(false);
  function start() {
    run({ repair, deep });
    onClose();
  }
  return (
    <Dialog title="Check the lake" onClose={onClose} submit={{ label: 'Start', run: start }}>
      <p className="muted">It looks for damaged files and missing rows, and reads filtered ranges a second time.</p>
      <Checkbox
        label="Repair what it finds"
        hint="In the lake, and in each sink that was given the wrong rows."
        checked={repair}
        onChange={(event) => setRepair(event.target.checked)}
      />
      <Checkbox
        label="Prove everything"
        hint="Fetches the header and receipts of each block that is not yet proven, which can take many calls."
        checked={deep}
        onChange={(event) => setDeep(event.target.checked)}
      />
    </Dialog>
  );
}

export function Checks({ chain }: { chain: string }) {
  const [isAsking, setAsking] = useState(false);
  const [opened, open] = useState<Report>();
  const mutationKey = ['check', chain];
  const { mutate, error } = useMutation<Report, ApiError, InputOf<'startCheck'>>({
    mutationKey,
    mutationFn: check,
    onSettled: () => queryClient.invalidateQueries(),
  });
  // A check outlasts a visit to another page.
  const isRunning = useIsMutating({ mutationKey }) > 0;
  const isHeld = useOperation('lakeContents', {}).data?.some((stock) => stock.chain === chain);
  const columns: Column<Report>[] = [
    { header: 'When', cell: ({ finished_at }) => <Ago at={finished_at} /> },
    { header: 'Result', cell: (report) => <CheckStatus report={report} /> },
    {
      header: 'Kind',
      minor: true,
      cell: ({ automatic, deep, repair }) =>
        [automatic ? 'Scheduled' : 'On request', deep && 'deep', repair && 'with repair'].filter(Boolean).join(', '),
    },
    { header: 'Rows', right: true, minor: true, cell: ({ rows }) => formatNumber(rows) },
    { header: 'Repaired', right: true, minor: true, cell: ({ faults_repaired }) => formatNumber(faults_repaired) },
    { header: 'Remaining', right: true, minor: true, cell: ({ faults_remaining }) => formatNumber(faults_remaining) },
    {
      header: 'Details',
      unheaded: true,
      right: true,
      cell: (report) => (
        <Button small onClick={() => open(report)}>
          Details
        </Button>
      ),
    },
  ];
  const run = (
    <Button icon={ShieldCheck} busy={isRunning} disabled={useReadOnly() || !isHeld} onClick={() => setAsking(true)}>
      {isRunning ? 'Checking…' : 'Run a check'}
    </Button>
  );
  return (
    <Card
      flush
      title="Checks and repairs"
      description="The server checks and repairs the lake on a schedule."
      actions={run}
    >
      {error && <ErrorNotice error={error} />}
      {isRunning && <Notice tone="accent" title="A check is running. It goes on if you leave this page." />}
      <Loaded query={useOperation('listChecks', { chain }, { everyMs: LAKE_POLL_MS })}>
        {(reports) =>
          reports.length > 0 ? (
            <Table label="Checks" columns={columns} rows={reports} rowKey={({ started_at }) => started_at} />
          ) : (
            <Empty icon={ShieldCheck} title="No check has run yet" />
          )
        }
      </Loaded>
      {isAsking && <RunDialog run={(options) => mutate({ chain, ...options })} onClose={() => setAsking(false)} />}
      {opened && <ReportDialog report={opened} onClose={() => open(undefined)} />}
    </Card>
  );
}
