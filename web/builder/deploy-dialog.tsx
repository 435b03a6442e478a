import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { textOf } from '../../src/base/text.ts';
import { plural } from '../../src/base/units.ts';
import { call, type InputOf, type OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox, Field, Select } from '../ui/field.tsx';
import { formatTime } from '../ui/format.ts';
import { ErrorNotice, Loading, Notice } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { toast } from '../ui/toast.tsx';
import { useBench, useSettled } from './context.ts';
import { VariableInputs } from './pickers.tsx';
import { KINDS, type Section } from './types.ts';

type Options = Pick<InputOf<'deployDraft'>, 'status' | 'from_snapshot' | 'start_at'>;

const ASK_AFTER_MS = 400;

interface OptionProps {
  options: Options;
  onChange(options: Options): void;
}

function SnapshotChoice({ name, options, onChange }: OptionProps & { name: string }) {
  const snapshots = useOperation('listSnapshots', { name }).data ?? [];
  return (
    <Field label="Go on from">
      <Select
        value={options.from_snapshot ?? ''}
        onChange={({ target }) => onChange({ ...options, from_snapshot: target.value || undefined })}
      >
        <option value="">Where it is now</option>
        {snapshots.map(({ id, created_at, reason }) => (
          <option key={id} value={id}>
            Snapshot {id}, {formatTime(created_at)} ({reason})
          </option>
        ))}
        <option value="none">The beginning, sending every row again</option>
      </Select>
    </Field>
  );
}

function StartChoice({ options, onChange }: OptionProps) {
  return (
    <Field label="Start at">
      <Select
        value={options.start_at ?? ''}
        onChange={({ target }) => onChange({ ...options, start_at: target.value || undefined })}
      >
        <option value="">Where each source says</option>
        <option value="latest">The latest block, with no history</option>
      </Select>
    </Field>
  );
}

function Consequences({ notes, estimates }: OutputOf<'deployDraft'>) {
  const lines = [...notes, ...estimates.map(({ text }) => text)];
  return (
    <ul className="builder-notes" aria-label="What will happen">
      {lines.map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
}

/** Shows what `apply` would do and ask, and then does it. */
export function DeployDialog({ onClose }: { onClose(): void }) {
  const { draft, pipeline, outline, check, variables: typed } = useBench();
  const { text, pending } = useStore(draft.state);
  const [, navigate] = useLocation();
  const name = textOf(outline.settings.name).toLowerCase();
  const isUpdate = name === pipeline;
  const [options, setOptions] = useState<Options>({});
  const [agreed, agree] = useState<string | null>(null);
  const variables = useSettled(typed, ASK_AFTER_MS);
  const isUnset = check?.variables.some((one) => !one.is_kept && !Object.hasOwn(variables, one.name));
  const asked = { text, pipeline, variables, ...options };
  const isWhole = pending.length === 0 && !isUnset && variables === typed;
  const trial = useOperation('deployDraft', { ...asked, dry_run: true }, { enabled: isWhole });
  const question = trial.data?.question ?? null;

  const deploy = useMutation({
    mutationFn: () => call('deployDraft', { ...asked, force: question !== null && agreed === question }),
    onSuccess({ outcome }) {
      if (outcome === 'needs confirmation') return void trial.refetch();
      draft.forget();
      toast(outcome === 'unchanged' ? `${name} runs on unchanged.` : `Deployed ${name}.`);
      navigate(`~/pipelines/${name}`);
    },
  });

  const counts = Object.entries(KINDS).flatMap(([section, kind]) => {
    const count = outline.nodes.filter((node) => node.section === (section as Section)).length;
    return count > 0 ? plural(count, kind) : [];
  });
  const isReady = isWhole && trial.isSuccess && (question === null || agreed === question);
  return (
    <Dialog
      title={`${isUpdate ? 'Update' : 'Deploy'} ${name}`}
      onClose={onClose}
      error={deploy.error}
      submit={{ label: 'Deploy', run: deploy.mutate, busy: deploy.isPending, disabled: !isReady }}
    >
      <p className="muted">{counts.join(', ')}.</p>
      <VariableInputs />
      <div className="builder-pair">
        {isUpdate ? (
          <SnapshotChoice name={name} options={options} onChange={setOptions} />
        ) : (
          <StartChoice options={options} onChange={setOptions} />
        )}
        <Field label="Status">
          <Select
            value={options.status ?? ''}
            onChange={({ target }) =>
              setOptions({ ...options, status: (target.value as Options['status']) || undefined })
            }
          >
            <option value="">
              {outline.settings.status
                ? `As written: ${textOf(outline.settings.status)}`
                : isUpdate
                  ? 'As it is now'
                  : 'Start it now'}
            </option>
            {(isUpdate || outline.settings.status != null) && <option value="ACTIVE">Running</option>}
            <option value="INACTIVE">Stopped</option>
          </Select>
        </Field>
      </div>
      {trial.error && <ErrorNotice error={trial.error} retry={trial.refetch} />}
      {trial.isLoading && <Loading />}
      {question && (
        <Notice tone="warning" title={question}>
          <Checkbox
            label="I understand. Deploy it so."
            checked={agreed === question}
            onChange={({ target }) => agree(target.checked ? question : null)}
          />
        </Notice>
      )}
      {trial.data && <Consequences {...trial.data} />}
    </Dialog>
  );
}
