import { KeyRound, Pencil, PlugZap, Plus, Trash2 } from 'lucide-react';
import { useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { Button } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Field, Select } from '../ui/field.tsx';
import { Menu } from '../ui/menu.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { UsedBy } from '../ui/used-by.tsx';
import { SecretDialog } from './secret-dialog.tsx';

type Secret = OutputOf<'listSecrets'>[number];

/** For a plain URL, which does not tell what it leads to. */
function TryAs({ name, onClose }: { name: string; onClose(): void }) {
  const kinds = useOperation('listSecretKinds', {}).data?.filter((kind) => kind.can_be_tried) ?? [];
  const [sink, setSink] = useState('clickhouse');
  const { mutate, data, error, isPending } = useAction('testSecret', { quiet: true });
  const submit = { label: 'Try it', busy: isPending, run: () => mutate({ name, sink }) };
  return (
    <Dialog title={`Try ${name}`} onClose={onClose} error={error} submit={submit}>
      <Field label="For" hint="Its URL does not tell which type of sink it is for.">
        <Select value={sink} onChange={(event) => setSink(event.target.value)}>
          {kinds.map((kind) => (
            <option key={kind.sink}>{kind.sink}</option>
          ))}
        </Select>
      </Field>
      {data && (
        <Notice tone="success" title="It connects.">
          {data.found}
        </Notice>
      )}
    </Dialog>
  );
}

function Actions({ secret }: { secret: Secret }) {
  const { name, sink } = secret;
  const [opened, open] = useState<'try' | 'replace' | 'delete'>();
  const close = () => open(undefined);
  const trial = useAction('testSecret', { done: ({ found }) => found });
  const items = [
    { label: 'Replace the value', icon: Pencil, run: () => open('replace') },
    { label: 'Delete', icon: Trash2, danger: true, run: () => open('delete') },
  ];
  return (
    <div className="row">
      {sink !== 'httpauth' && (
        <Button
          small
          icon={PlugZap}
          busy={trial.isPending}
          onClick={() => (sink ? trial.mutate({ name }) : open('try'))}
        >
          Try
        </Button>
      )}
      <Menu small variant="ghost" label={`More for ${name}`} items={items} />
      {opened === 'try' && <TryAs name={name} onClose={close} />}
      {opened === 'replace' && <SecretDialog existing={secret} onClose={close} />}
      {opened === 'delete' && (
        <Confirm verb="Delete" subject={name} operation="deleteSecret" input={{ name }} onClose={close}>
          Its value cannot be brought back.
        </Confirm>
      )}
    </div>
  );
}

const COLUMNS: Column<Secret>[] = [
  {
    header: 'Name',
    cell: ({ name, description }) => (
      <div className="settings-name">
        <strong className="mono">{name}</strong>
        {description && <span className="field-hint">{description}</span>}
      </div>
    ),
  },
  { header: 'For', minor: true, cell: ({ sink, type }) => <Badge>{sink ?? type}</Badge> },
  { header: 'Used by', minor: true, cell: ({ pipelines }) => <UsedBy pipelines={pipelines} /> },
  { header: 'Made', minor: true, cell: ({ created_at }) => <Ago at={created_at} /> },
  { header: 'Actions', unheaded: true, right: true, cell: (secret) => <Actions secret={secret} /> },
];

export function Secrets() {
  const [isAdding, setAdding] = useState(false);
  const add = (
    <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
      New secret
    </Button>
  );
  return (
    <Card
      flush
      title="Secrets"
      description="How pipelines sign in to their destinations. Values are never shown here."
      actions={add}
    >
      <Loaded query={useOperation('listSecrets', {})}>
        {(secrets) =>
          secrets.length > 0 ? (
            <Table label="Secrets" columns={COLUMNS} rows={secrets} rowKey={({ name }) => name} />
          ) : (
            <Empty icon={KeyRound} title="No secrets yet">
              Keep a database's URL or a service's key here, and name it in a sink's <code>secret_name</code>.
            </Empty>
          )
        }
      </Loaded>
      {isAdding && <SecretDialog onClose={() => setAdding(false)} />}
    </Card>
  );
}
