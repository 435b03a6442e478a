import { textOf } from '../../src/base/text.ts';
import { Checkbox, Field } from '../ui/field.tsx';
import { labelOf } from '../ui/labels.ts';
import { CodeInput } from './code.tsx';
import { useBench } from './context.ts';
import { ChoiceInput, ListInput, LongInput, MapInput, TextInput, type ValueProps } from './inputs.tsx';
import { ChainPicker, SecretPicker } from './pickers.tsx';
import { hasRows } from './starters.ts';
import type { DraftNode, Form, FormField, Problem } from './types.ts';
import { forBuilder, sentence } from './words.ts';

interface KeyInputProps extends ValueProps {
  field: FormField;
  problems: readonly Problem[];
  /** Neither, for a key of the pipeline itself. */
  node?: DraftNode;
  form?: Form;
}

const LABELS: Record<string, string> = { secret_name: 'Secret', from: 'Reads from' };

function DatasetInputs({ value, onChange, error }: ValueProps & { error: string }) {
  const { datasets } = useBench().parts;
  const [chain = '', dataset = ''] = textOf(value).split('.');
  return (
    <div className="stack">
      <Field label="Chain">
        <ChainPicker value={chain} onChange={(own) => onChange(`${own ?? ''}.${dataset}`)} />
      </Field>
      <Field label="Dataset" error={error}>
        <ChoiceInput
          value={datasets.find(({ aliases }) => aliases.includes(dataset))?.name ?? dataset}
          options={datasets.map(({ name }) => name)}
          unset="Choose a dataset"
          onChange={(own) => onChange(`${chain}.${own ?? ''}`)}
        />
      </Field>
    </div>
  );
}

function Control({ field: { key, kind, options, required }, node, form, value, onChange }: KeyInputProps) {
  const { nodes } = useBench().outline;
  const props = { value, onChange };
  if (key === 'secret_name' && form) return <SecretPicker {...props} form={form} />;
  if (key === 'from') {
    const inputs = nodes.filter((other) => hasRows(other) && other !== node).map(({ name }) => name);
    return <ChoiceInput {...props} options={inputs} unset="Choose a node" />;
  }
  if (key === 'event' || key === 'abi') return <LongInput {...props} />;
  // Some are on unless they are set, which a box without a tick would deny.
  if (kind === 'flag')
    return (
      <ChoiceInput
        value={value}
        options={['true', 'false']}
        unset="Default"
        onChange={(own) => onChange(own && own === 'true')}
      />
    );
  if (kind === 'choice')
    return <ChoiceInput {...props} options={options} unset={required ? 'Choose one' : 'Default'} />;
  return kind === 'list' ? <ListInput {...props} /> : <TextInput {...props} examples={options} />;
}

/** The input for one key, chosen by what its schema takes. */
export function KeyInput(props: KeyInputProps) {
  const { field, problems, node, value, onChange } = props;
  const { key, kind } = field;
  const [label, hint] = [LABELS[key] ?? labelOf(key), forBuilder(field.about)];
  const error = problems
    .map((one) =>
      one.message === 'is missing' && one.path.length < 4
        ? `Required. ${hint}`
        : `${sentence(one.message)} ${one.hint ?? ''}`,
    )
    .join(' ');
  const note = <p className={error ? 'field-error' : 'field-hint'}>{error || hint}</p>;
  const isCode = node && ['sql', 'filter', 'script'].includes(key);

  if (key === 'dataset_name') return <DatasetInputs value={value} onChange={onChange} error={error} />;
  if (kind === 'flag' && !node) {
    const isOn = textOf(value).toLowerCase() === 'true';
    return (
      <Checkbox label={label} hint={error || hint} checked={isOn} onChange={({ target }) => onChange(target.checked)} />
    );
  }
  if (!isCode && kind !== 'map') {
    return (
      <Field label={label} hint={hint} error={error}>
        <Control {...props} />
      </Field>
    );
  }
  return (
    <fieldset className="field builder-group">
      <legend>{label}</legend>
      {isCode ? (
        <CodeInput
          label={label}
          node={node}
          language={key === 'script' ? 'script' : 'sql'}
          value={textOf(value)}
          problems={problems}
          placeholder={key === 'filter' ? 'block_number >= 1000' : undefined}
          onChange={(typed) => onChange(typed || null)}
        />
      ) : (
        <MapInput field={field} value={value} onChange={onChange} />
      )}
      {note}
    </fieldset>
  );
}
