import { PlugZap } from 'lucide-react';
import { useState } from 'react';
import { plural } from '../../src/base/units.ts';
import { useAction, useOperation } from '../api/hooks.ts';
import { Button } from '../ui/button.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Field, Input, Select, Textarea } from '../ui/field.tsx';
import { ErrorNotice, Notice } from '../ui/states.tsx';

interface SecretDialogProps {
  /** A type of sink, or `httpauth`. Without it, the user chooses. */
  sink?: string | undefined;
  /** The secret whose value is to be replaced. */
  existing?: { name: string; description: string | null; sink?: string | null };
  onSaved?(name: string): void;
  onClose(): void;
}

/** Makes or replaces a secret, which can be tried before it is saved. */
export function SecretDialog({ sink, existing, onSaved, onClose }: SecretDialogProps) {
  const kinds = useOperation('listSecretKinds', {}).data ?? [];
  const [chosen, choose] = useState(sink ?? existing?.sink ?? 'postgres');
  const [name, setName] = useState(existing?.name ?? '');
  const [value, setValue] = useState('');
  const [description, setDescription] = useState(existing?.description ?? '');
  const kind = kinds.find((one) => one.sink === chosen);
  const trial = useAction('testSecret', { quiet: true });
  const saving = useAction(existing ? 'updateSecret' : 'createSecret', {
    quiet: true,
    done: (saved) =>
      'pipelines' in saved && saved.pipelines.length > 0
        ? `Saved ${saved.name}, which ${plural(saved.pipelines.length, 'pipeline')} will use from now on.`
        : `Saved ${saved.name}.`,
    onSuccess(saved) {
      onSaved?.(saved.name);
      onClose();
    },
  });
  const error = saving.error ?? trial.error;
  function changeValue(text: string) {
    setValue(text);
    trial.reset();
    saving.reset();
  }
  function tryIt() {
    saving.reset();
    trial.mutate({ name: name.trim() || 'NEW', value, sink: chosen });
  }
  const save = () => saving.mutate({ name: name.trim(), value, description: description.trim() || undefined });

  return (
    <Dialog
      title={existing ? `Replace ${existing.name}` : 'New secret'}
      onClose={onClose}
      submit={{ label: 'Save secret', run: save, busy: saving.isPending }}
      footer={
        kind?.can_be_tried && (
          <Button icon={PlugZap} busy={trial.isPending} disabled={!value.trim()} onClick={tryIt}>
            Try it
          </Button>
        )
      }
    >
      {!existing && (
        <Field label="Name" hint="Pipelines refer to it by this. Letters, digits and underscores.">
          <Input
            required
            className="mono"
            placeholder="MY_DATABASE"
            value={name}
            onChange={(event) => setName(event.target.value)}
          />
        </Field>
      )}
      {!sink && (
        <Field label="For">
          <Select
            value={chosen}
            onChange={(event) => {
              choose(event.target.value);
              trial.reset();
            }}
          >
            {kinds.map((one) => (
              <option key={one.sink}>{one.sink}</option>
            ))}
          </Select>
        </Field>
      )}
      <Field
        label="Value"
        hint={existing ? 'The pipelines that use it restart with the new one.' : 'It is stored encrypted.'}
      >
        <Textarea
          required
          className="mono"
          autoComplete="off"
          placeholder={kind?.form}
          value={value}
          onChange={(event) => changeValue(event.target.value)}
        />
      </Field>
      {kind && value === '' && kind.form.startsWith('{') && (
        <div>
          <Button small onClick={() => changeValue(JSON.stringify(JSON.parse(kind.form), null, 2))}>
            Start from the example
          </Button>
        </div>
      )}
      {error && <ErrorNotice error={error} />}
      {trial.data && (
        <Notice tone="success" title="It connects.">
          {trial.data.found}
        </Notice>
      )}
      <Field label="Description">
        <Input placeholder="Optional" value={description} onChange={(event) => setDescription(event.target.value)} />
      </Field>
    </Dialog>
  );
}
