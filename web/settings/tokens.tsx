import { Plus, Ticket } from 'lucide-react';
import { useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { Ago } from '../ui/ago.tsx';
import { Badge } from '../ui/badge.tsx';
import { Button, Snippet } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox, Field, Input } from '../ui/field.tsx';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';

function TokenDialog({ onClose }: { onClose(): void }) {
  const [name, setName] = useState('');
  const [readOnly, setReadOnly] = useState(false);
  const { mutate, data, error, isPending } = useAction('createToken', { quiet: true });
  if (data) {
    return (
      <Dialog
        key="made"
        title={`The token ${data.name}`}
        onClose={onClose}
        footer={<Button onClick={onClose}>Done</Button>}
      >
        <Notice tone="warning" title="Copy it now. It is shown only this once." />
        <Snippet text={data.token} />
        <p className="muted">It signs in on this page, and at a terminal after this command:</p>
        <Snippet text={`chainmirror login ${location.origin}`} />
      </Dialog>
    );
  }
  const submit = {
    label: 'Make token',
    busy: isPending,
    run: () => mutate({ name: name.trim(), read_only: readOnly }),
  };
  return (
    <Dialog title="New token" onClose={onClose} error={error} submit={submit}>
      <Field label="Name" hint="Of the person or program that will hold it. Letters, digits and . _ - @">
        <Input required value={name} onChange={(event) => setName(event.target.value)} />
      </Field>
      <Checkbox
        label="Read-only"
        hint="It sees pipelines, their rows and the lake, and neither changes anything nor reads a secret."
        checked={readOnly}
        onChange={(event) => setReadOnly(event.target.checked)}
      />
    </Dialog>
  );
}

export function Tokens() {
  const [isAdding, setAdding] = useState(false);
  const [revoked, revoke] = useState<string>();
  const own = useOperation('getSession', {}).data?.name;
  const columns: Column<OutputOf<'listTokens'>[number]>[] = [
    {
      header: 'Name',
      cell: ({ name }) => (
        <div className="row settings-name">
          <strong>{name}</strong>
          {name === own && <Badge tone="accent">You</Badge>}
        </div>
      ),
    },
    { header: 'Access', cell: ({ read_only }) => <Badge>{read_only ? 'Read-only' : 'Full'}</Badge> },
    { header: 'Made', minor: true, cell: ({ created_at }) => <Ago at={created_at} /> },
    {
      header: 'Actions',
      unheaded: true,
      right: true,
      cell: ({ name }) => (
        <Button small aria-label={`Revoke ${name}`} onClick={() => revoke(name)}>
          Revoke
        </Button>
      ),
    },
  ];
  const add = (
    <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
      New token
    </Button>
  );
  return (
    <Card
      flush
      title="Tokens"
      description="Each lets a person or a program in: here, at a terminal, or by the API."
      actions={add}
    >
      <Loaded query={useOperation('listTokens', {})}>
        {(tokens) =>
          tokens.length > 0 ? (
            <Table label="Tokens" columns={columns} rows={tokens} rowKey={({ name }) => name} />
          ) : (
            <Empty icon={Ticket} title="No tokens yet">
              Only the server's own token, in its home folder, lets anyone in. Make one for each member of your team.
            </Empty>
          )
        }
      </Loaded>
      {isAdding && <TokenDialog onClose={() => setAdding(false)} />}
      {revoked && (
        <Confirm
          verb="Revoke"
          subject={revoked}
          operation="revokeToken"
          input={{ name: revoked }}
          onClose={() => revoke(undefined)}
        >
          It stops working at once, and each browser that signed in with it is signed out.
          {revoked === own && ' This browser is one of them.'}
        </Confirm>
      )}
    </Card>
  );
}
