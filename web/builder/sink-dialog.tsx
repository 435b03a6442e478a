import { useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { plural } from '../../src/base/units.ts';
import { Dialog } from '../ui/dialog.tsx';
import { Checkbox, Field } from '../ui/field.tsx';
import { labelOf } from '../ui/labels.ts';
import { useBench } from './context.ts';
import { SecretPicker } from './pickers.tsx';
import { hasRows, looseEnds, namer, sinkFields } from './starters.ts';
import type { DraftNode, Form } from './types.ts';

/** The most used come first, and those that keep nothing last. */
const FIRST = ['postgres', 'clickhouse', 'webhook', 'kafka', 'sqlite', 'file'];
const LAST = ['print', 'blackhole'];
const rankOf = ({ type }: Form): number =>
  FIRST.includes(type) ? FIRST.indexOf(type) - FIRST.length : LAST.indexOf(type) + 1;

export function SinkDialog({ input, onClose }: { input: DraftNode; onClose(): void }) {
  const { parts, outline, add } = useBench();
  const forms = parts.forms
    .filter(({ section, is_alias }) => section === 'sinks' && !is_alias)
    .sort((a, b) => rankOf(a) - rankOf(b));
  const [form, setForm] = useState(forms[0] as Form);
  const [inputs, setInputs] = useState(() => [...new Set([input, ...looseEnds(outline)].map(({ name }) => name))]);
  const [picked, pick] = useState<Record<string, unknown>>({});
  const needsSecret = form.fields.some(({ key, required }) => key === 'secret_name' && required);
  const secret = picked[form.type] ?? outline.nodes.find(({ type }) => type === form.type)?.fields.secret_name;

  function run() {
    const named = namer(outline);
    add(
      inputs.map((from) => ({
        node: named('sinks', `${from.replace(/\W/g, '_')}_sink`),
        fields: {
          ...sinkFields(form, from, textOf(outline.settings.name)),
          ...(needsSecret && secret != null && { secret_name: secret }),
        },
      })),
    );
    onClose();
  }

  const label = inputs.length > 1 ? `Add ${plural(inputs.length, 'sink')}` : 'Add sink';
  return (
    <Dialog wide title="Add a sink" onClose={onClose} submit={{ label, run, disabled: inputs.length === 0 }}>
      <fieldset className="builder-types" aria-label="Type of sink">
        {forms.map((one) => (
          <Checkbox
            key={one.type}
            type="radio"
            name="type"
            label={labelOf(one.type)}
            hint={one.about}
            checked={one === form}
            onChange={() => setForm(one)}
          />
        ))}
      </fieldset>
      <div className="builder-pair">
        <fieldset className="field builder-group">
          <legend>A sink for each of</legend>
          <div className="builder-options builder-events">
            {outline.nodes.filter(hasRows).map(({ name }) => (
              <Checkbox
                key={name}
                label={name}
                checked={inputs.includes(name)}
                onChange={({ target }) =>
                  setInputs(target.checked ? [...inputs, name] : inputs.filter((one) => one !== name))
                }
              />
            ))}
          </div>
        </fieldset>
        {needsSecret && (
          <Field label="Secret">
            <SecretPicker form={form} value={secret} onChange={(name) => pick({ ...picked, [form.type]: name })} />
          </Field>
        )}
      </div>
    </Dialog>
  );
}
