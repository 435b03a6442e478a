import { useState } from 'react';
import { useLocation } from 'wouter';
import { plural } from '../../src/base/units.ts';
import { askedBy, DEFAULT_SIZE, SIZE_NAMES } from '../../src/definition/sizes.ts';
import type { View } from '../pipelines/standing.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox, Field, Input, Select } from '../ui/field.tsx';
import { useCommand } from './commands.ts';

interface Props {
  view: View;
  onClose(): void;
}

export function RestartDialog({ view: { name }, onClose }: Props) {
  const [startsOver, setStartsOver] = useState(false);
  const { mutate, isPending, error } = useCommand('restartPipeline', 'Restarting', onClose);
  const run = () => mutate({ name, from_snapshot: startsOver ? 'none' : undefined });
  const submit = { label: startsOver ? 'Start over' : 'Restart', danger: startsOver, busy: isPending, run };
  return (
    <Dialog title={`Restart ${name}`} onClose={onClose} error={error} submit={submit}>
      <Checkbox
        type="radio"
        name="from"
        label="From where it is"
        hint="It goes on after the last rows that its sinks have taken."
        checked={!startsOver}
        onChange={() => setStartsOver(false)}
      />
      <Checkbox
        type="radio"
        name="from"
        label="From the beginning"
        hint="Every row is sent again, and rows that it no longer makes are deleted from its sinks."
        checked={startsOver}
        onChange={() => setStartsOver(true)}
      />
    </Dialog>
  );
}

function describeSize(size: string): string {
  const { threads, memoryBytes } = askedBy(size);
  return `${size}: ${plural(threads, 'thread')}, ${memoryBytes / 2 ** 30} GiB`;
}

export function ResizeDialog({ view: { name, resource_size }, onClose }: Props) {
  const present = resource_size ?? DEFAULT_SIZE;
  const [size, setSize] = useState(present);
  const { mutate, isPending, error } = useCommand('applyPipeline', 'Resizing', onClose);
  const run = () => mutate({ definition: { name, resource_size: size } });
  const submit = { label: 'Resize', busy: isPending, disabled: size === present, run };
  return (
    <Dialog title={`Resize ${name}`} onClose={onClose} error={error} submit={submit}>
      <Field
        label="Size"
        hint="It gets at most the machine’s cores and half its memory. If it is running, it restarts."
      >
        <Select value={size} onChange={(event) => setSize(event.target.value)}>
          {SIZE_NAMES.map((one) => (
            <option key={one} value={one}>
              {describeSize(one)}
            </option>
          ))}
        </Select>
      </Field>
    </Dialog>
  );
}

export function DeleteDialog({ view: { name }, onClose }: Props) {
  const [, navigate] = useLocation();
  const [typed, setTyped] = useState('');
  const { mutate, isPending, error } = useCommand('deletePipeline', 'Deleting', () => navigate('/'));
  const run = () => mutate({ name });
  const submit = { label: 'Delete', danger: true, busy: isPending, disabled: typed.trim() !== name, run };
  return (
    <Dialog title={`Delete ${name}`} onClose={onClose} error={error} submit={submit}>
      <p className="muted">
        Its position, snapshots, versions and logs are removed for good. The rows that it has written stay in its sinks.
      </p>
      <Field label="Type its name to confirm">
        <Input value={typed} placeholder={name} onChange={(event) => setTyped(event.target.value)} />
      </Field>
    </Dialog>
  );
}
