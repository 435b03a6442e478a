import { BellOff, Mail, Send, Trash2, Users, Webhook } from 'lucide-react';
import { type FormEvent, useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { Button, IconButton } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Input } from '../ui/field.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, ErrorNotice, Loaded, Notice } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { ALERT_SETTINGS, SettingList } from './setting-list.tsx';

const ALERTS_SHOWN = 50;
const DELIVERIES = {
  sent: ['Sent', 'success'],
  waiting: ['Waiting', 'warning'],
  failed: ['Failed', 'danger'],
} as const;

function Delivery({ delivery, error }: { delivery: keyof typeof DELIVERIES; error: string | null }) {
  const [label, tone] = DELIVERIES[delivery];
  return (
    <div className="settings-name">
      <Badge dot tone={tone}>
        {label}
      </Badge>
      {error && <span className="field-hint">{error}</span>}
    </div>
  );
}

function AddMember() {
  const [address, setAddress] = useState('');
  const { mutate, error, isPending } = useAction('addRecipient', { quiet: true, onSuccess: () => setAddress('') });
  function submit(event: FormEvent) {
    event.preventDefault();
    mutate({ address: address.trim() });
  }
  return (
    <form className="settings-add stack" onSubmit={submit}>
      <div className="settings-value">
        <Input
          required
          aria-label="Mail address or webhook URL"
          placeholder="Mail address or webhook URL"
          value={address}
          onChange={(event) => setAddress(event.target.value)}
        />
        <Button type="submit" busy={isPending}>
          Add
        </Button>
      </div>
      {error && <ErrorNotice error={error} />}
    </form>
  );
}

function Members() {
  const members = useOperation('listRecipients', {});
  const mailServer = useOperation('listSettings', {}).data?.find(({ name }) => name === 'smtp_url');
  const trial = useAction('tryAlerts');
  const [removed, remove] = useState<string>();
  const columns: Column<OutputOf<'listRecipients'>[number]>[] = [
    {
      header: 'Address',
      cell: ({ name, kind }) => (
        <div className="settings-value settings-name settings-address">
          {kind === 'mail' ? <Mail className="faint" /> : <Webhook className="faint" />}
          {name}
        </div>
      ),
    },
    {
      header: 'Trial alert',
      cell({ name }) {
        const result = trial.data?.find((one) => one.name === name);
        if (!result) return <span className="faint">Not tried</span>;
        return <Delivery delivery={result.error ? 'failed' : 'sent'} error={result.error} />;
      },
    },
    {
      header: 'Actions',
      unheaded: true,
      right: true,
      cell: ({ name }) => <IconButton small label={`Remove ${name}`} icon={Trash2} onClick={() => remove(name)} />,
    },
  ];
  const send = (
    <Button icon={Send} busy={trial.isPending} disabled={!members.data?.length} onClick={() => trial.mutate({})}>
      Send a trial alert
    </Button>
  );
  return (
    <>
      {mailServer?.value === null && members.data?.some(({ kind }) => kind === 'mail') && (
        <Notice tone="warning" title="No mail can be sent yet.">
          Give a mail server in smtp_url, below.
        </Notice>
      )}
      <Card
        flush
        title="Members"
        description="Each is told when a pipeline fails, lags or recovers, and when a check finds a fault."
        actions={send}
      >
        <Loaded query={members}>
          {(rows) =>
            rows.length > 0 ? (
              <Table label="Members" columns={columns} rows={rows} rowKey={({ name }) => name} />
            ) : (
              <Empty icon={Users} title="Nobody gets alerts yet">
                Add a member's mail address, or a webhook such as Slack's.
              </Empty>
            )
          }
        </Loaded>
        <AddMember />
      </Card>
      {removed && (
        <Confirm
          verb="Remove"
          subject={removed}
          operation="removeRecipient"
          input={{ name: removed }}
          onClose={() => remove(undefined)}
        >
          No more alerts will go there.
        </Confirm>
      )}
    </>
  );
}

const ALERT_COLUMNS: Column<OutputOf<'listAlerts'>[number]>[] = [
  { header: 'When', cell: ({ created_at }) => <Ago at={created_at} /> },
  { header: 'Alert', cell: ({ subject }) => subject },
  { header: 'To', minor: true, cell: ({ recipient }) => <span className="muted settings-name">{recipient}</span> },
  { header: 'Delivery', cell: (alert) => <Delivery {...alert} /> },
];

export function Notifications() {
  return (
    <>
      <Members />
      <Card flush title="Delivery">
        <SettingList shows={(name) => ALERT_SETTINGS.includes(name)} />
      </Card>
      <Card flush title="Recent alerts">
        <Loaded query={useOperation('listAlerts', {}, { everyMs: 5000 })}>
          {(alerts) =>
            alerts.length > 0 ? (
              <Table
                label="Recent alerts"
                columns={ALERT_COLUMNS}
                rows={alerts.slice(0, ALERTS_SHOWN)}
                rowKey={(_, index) => index}
              />
            ) : (
              <Empty icon={BellOff} title="No alerts have been sent" />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
