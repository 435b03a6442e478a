import { useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useAction } from '../api/hooks.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Field, Input, Select, Textarea } from '../ui/field.tsx';

export type Chain = OutputOf<'listChains'>[number];

export const VERIFYING: Record<string, string> = {
  default: 'Prove new blocks, and check filtered history',
  full: 'Prove every block, which takes more calls',
  linked: 'Also take blocks that cannot be proven',
};

interface ChainDialogProps {
  existing?: Chain;
  onSaved?(name: string): void;
  onClose(): void;
}

export function ChainDialog({ existing, onSaved, onClose }: ChainDialogProps) {
  const [name, setName] = useState(existing?.name ?? '');
  const [endpoints, setEndpoints] = useState('');
  const [verify, setVerify] = useState(existing?.verify ?? 'default');
  const saving = useAction(existing ? 'updateChain' : 'addChain', {
    quiet: true,
    done: (chain) =>
      chain.chain_id === null ? `Saved ${chain.name}, though no endpoint has answered yet.` : `Saved ${chain.name}.`,
    onSuccess(chain) {
      onSaved?.(chain.name);
      onClose();
    },
  });
  function save() {
    // A header in a URL's options may hold a space.
    const rpc = endpoints.split(/\n|\s(?=(?:http|ws)s?:)/i).flatMap((url) => url.trim() || []);
    saving.mutate({ name: name.trim(), rpc: rpc.length > 0 ? rpc : undefined, verify });
  }
  return (
    <Dialog
      title={existing ? `Change ${existing.name}` : 'Add a chain'}
      onClose={onClose}
      submit={{ label: existing ? 'Save' : 'Add chain', run: save, busy: saving.isPending }}
      error={saving.error}
    >
      {!existing && (
        <Field label="Name" hint="A known one, such as base or ethereum, or any of your own.">
          <Input required placeholder="base" value={name} onChange={(event) => setName(event.target.value)} />
        </Field>
      )}
      <Field
        label="Endpoints"
        hint={
          existing
            ? 'One a line. They replace the present ones; leave this empty to keep those.'
            : 'JSON-RPC URLs, one a line. They are stored encrypted, and only their hosts are shown.'
        }
      >
        <Textarea
          required={!existing}
          className="mono"
          autoComplete="off"
          placeholder="https://your-node"
          value={endpoints}
          onChange={(event) => setEndpoints(event.target.value)}
        />
      </Field>
      <Field label="Verification">
        <Select value={verify} onChange={(event) => setVerify(event.target.value)}>
          {Object.entries(VERIFYING).map(([id, meaning]) => (
            <option key={id} value={id}>
              {meaning}
            </option>
          ))}
        </Select>
      </Field>
    </Dialog>
  );
}
