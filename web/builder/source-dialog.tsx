import { useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { plural } from '../../src/base/units.ts';
import { useOperation } from '../api/hooks.ts';
import { Button } from '../ui/button.tsx';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox, Field, Input, Textarea } from '../ui/field.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { ColumnList } from './column-list.tsx';
import { useBench, useSettled } from './context.ts';
import { TextInput } from './inputs.tsx';
import { ChainPicker } from './pickers.tsx';
import { namer } from './starters.ts';

export type SourceWay = 'dataset' | 'events';

const READ_AFTER_MS = 200;
const WAYS = [
  { id: 'dataset', label: 'A dataset' },
  { id: 'events', label: "A contract's events" },
] as const;

function DatasetChoice({ value, onChange }: { value: string; onChange(name: string): void }) {
  const { datasets } = useBench().parts;
  return (
    <div className="builder-datasets">
      <fieldset className="builder-options" aria-label="Dataset">
        {datasets.map(({ name }) => (
          <Checkbox
            key={name}
            type="radio"
            name="dataset"
            label={name}
            checked={name === value}
            onChange={() => onChange(name)}
          />
        ))}
      </fieldset>
      <ColumnList label={`Columns of ${value}`} columns={datasets.find(({ name }) => name === value)?.columns ?? []} />
    </div>
  );
}

interface EventChoiceProps {
  events: readonly { name: string; event: string }[];
  ticked: readonly string[];
  onChange(ticked: string[]): void;
}

function EventChoice({ events, ticked, onChange }: EventChoiceProps) {
  const isAll = events.every(({ event }) => ticked.includes(event));
  return (
    <fieldset className="field builder-group">
      <legend className="row">
        <span className="grow">Events</span>
        <Button small variant="ghost" onClick={() => onChange(isAll ? [] : events.map(({ event }) => event))}>
          {isAll ? 'Tick none' : 'Tick all'}
        </Button>
      </legend>
      <div className="builder-options builder-events">
        {events.map(({ event }) => (
          <Checkbox
            key={event}
            label={event.slice(0, event.indexOf('('))}
            hint={event.slice(event.indexOf('(') + 1, -1)}
            checked={ticked.includes(event)}
            onChange={({ target }) =>
              onChange(target.checked ? [...ticked, event] : ticked.filter((one) => one !== event))
            }
          />
        ))}
      </div>
    </fieldset>
  );
}

export function SourceDialog({ way: first, onClose }: { way: SourceWay; onClose(): void }) {
  const { outline, add } = useBench();
  const chains = useOperation('listChains', {}).data;
  const [way, setWay] = useState(first);
  const [picked, pick] = useState<unknown>();
  const [dataset, setDataset] = useState('erc20_transfers');
  const [start, setStart] = useState<unknown>(null);
  const [abi, setAbi] = useState('');
  const [typedAddresses, setAddresses] = useState('');
  const [ticked, tick] = useState<string[]>([]);
  const settled = useSettled(abi.trim(), READ_AFTER_MS);
  const found = useOperation('abiEvents', { abi: settled }, { enabled: settled !== '' });

  const inUse = textOf(outline.nodes[0]?.fields.dataset_name).split('.')[0];
  const chain = textOf(picked === undefined ? inUse || chains?.[0]?.name : picked);
  const addresses = typedAddresses.split(/[\s,]+/).filter(Boolean);
  const where = addresses.length > 0 && { address: addresses.length > 1 ? addresses : addresses[0] };
  const sources =
    way === 'dataset'
      ? [{ name: dataset, dataset_name: `${chain}.${dataset}` }]
      : (found.data ?? [])
          .filter(({ event }) => ticked.includes(event))
          .map(({ name, event }) => ({ name, dataset_name: `${chain}.raw_logs`, ...where, event }));

  function run() {
    const named = namer(outline);
    const starting = start !== null && { start_at: start };
    add(
      sources.map(({ name, ...keys }) => ({
        node: named('sources', name),
        fields: { type: 'dataset', ...keys, ...starting },
      })),
    );
    onClose();
  }

  const label = sources.length > 1 ? `Add ${plural(sources.length, 'source')}` : 'Add source';
  return (
    <Dialog
      wide
      title="Add a source"
      onClose={onClose}
      submit={{ label, run, disabled: !chain || sources.length === 0 }}
    >
      <div className="builder-pair">
        <Field label="Chain">
          <ChainPicker value={chain} onChange={pick} />
        </Field>
        <Field label="Start at" hint="earliest, latest, a block number or a date.">
          <TextInput value={start} placeholder="earliest" examples={['earliest', 'latest']} onChange={setStart} />
        </Field>
      </div>
      <Tabs label="Kind of source" options={WAYS} value={way} onChange={setWay}>
        {way === 'dataset' ? (
          <DatasetChoice value={dataset} onChange={setDataset} />
        ) : (
          <>
            <Field
              label="ABI"
              hint="Its JSON, a compiler's or an explorer's JSON that holds it, or Solidity's event declarations."
              error={found.error && `${found.error.message} ${found.error.hint ?? ''}`}
            >
              <Textarea
                className="mono"
                rows={4}
                value={abi}
                placeholder="event Transfer(address indexed from, address indexed to, uint256 value)"
                onChange={({ target }) => setAbi(target.value)}
              />
            </Field>
            {found.data && <EventChoice events={found.data} ticked={ticked} onChange={tick} />}
            <Field
              label="Contract addresses"
              hint="With commas between them. Leave it empty to read every contract that emits these events."
            >
              <Input
                className="mono"
                placeholder="0x…"
                value={typedAddresses}
                onChange={({ target }) => setAddresses(target.value)}
              />
            </Field>
          </>
        )}
      </Tabs>
    </Dialog>
  );
}
