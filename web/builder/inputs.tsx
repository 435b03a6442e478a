import { Plus, X } from 'lucide-react';
import { type ComponentProps, useId, useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { Button, IconButton } from '../ui/button.tsx';
import { Input, Select, Textarea } from '../ui/field.tsx';
import { labelOf } from '../ui/labels.ts';
import type { FormField } from './types.ts';

export interface ValueProps {
  value: unknown;
  /** Null unsets the key. */
  onChange(value: unknown): void;
}

/** A whole number is written as one. */
const asValue = (typed: string): unknown => (/^(0|[1-9]\d{0,14})$/.test(typed) ? Number(typed) : typed || null);

/** What is typed may not be a value yet, so it is kept here until the value changes from elsewhere. */
function useTyped<Typed>(
  { value, onChange }: ValueProps,
  show: (value: unknown) => Typed,
  read: (typed: Typed) => unknown,
) {
  const [own, setOwn] = useState<{ typed: Typed; stands: string }>();
  const type = (typed: Typed): void => {
    setOwn({ typed, stands: JSON.stringify(read(typed)) });
    onChange(read(typed));
  };
  return [own?.stands === JSON.stringify(value ?? null) ? own.typed : show(value), type] as const;
}

type TextProps = ValueProps &
  Pick<ComponentProps<'input'>, 'placeholder' | 'aria-label'> & { examples?: readonly string[] };

export function TextInput({ value, onChange, examples = [], ...rest }: TextProps) {
  const id = useId();
  const [typed, type] = useTyped({ value, onChange }, textOf, (text) => asValue(text.trim()));
  return (
    <>
      <Input
        {...rest}
        value={typed}
        list={examples.length > 0 ? id : undefined}
        onChange={(event) => type(event.target.value)}
      />
      {examples.length > 0 && (
        <datalist id={id}>
          {examples.map((example) => (
            <option key={example} value={example} />
          ))}
        </datalist>
      )}
    </>
  );
}

export function LongInput(props: ValueProps) {
  const [typed, type] = useTyped(props, textOf, (text) => text.trim() || null);
  return (
    <Textarea className="mono builder-long" rows={1} value={typed} onChange={(event) => type(event.target.value)} />
  );
}

const itemsOf = (typed: string): string[] => typed.split(/[,\n]/).flatMap((item) => item.trim() || []);

export function ListInput(props: ValueProps) {
  const read = (text: string) => {
    const items = itemsOf(text);
    return items.length > 1 || (items.length > 0 && Array.isArray(props.value)) ? items : (items[0] ?? null);
  };
  const [typed, type] = useTyped(props, (value) => [value ?? []].flat().map(textOf).join(', '), read);
  return (
    <Textarea className="mono builder-long" rows={1} value={typed} onChange={(event) => type(event.target.value)} />
  );
}

type ChoiceProps = ValueProps & { options: readonly string[]; unset: string; 'aria-label'?: string };

/** A value that is not among the options is shown as written. */
export function ChoiceInput({ value, onChange, options, unset, ...rest }: ChoiceProps) {
  const written = textOf(value);
  const chosen = options.find((option) => option.toLowerCase() === written.toLowerCase()) ?? written;
  return (
    <Select {...rest} value={chosen} onChange={(event) => onChange(event.target.value || null)}>
      {[...new Set(['', ...options, chosen])].map((option) => (
        <option key={option} value={option}>
          {option || unset}
        </option>
      ))}
    </Select>
  );
}

type Entry = [name: string, value: unknown];

function InnerInputs({ inner, label, value, onChange }: ValueProps & { inner: readonly FormField[]; label: string }) {
  return inner.map(({ key, kind, options }) => {
    const props = {
      'aria-label': `${labelOf(key)} of ${label}`,
      value: Object(value)[key],
      onChange: (own: unknown) => onChange({ ...Object(value), [key]: own ?? undefined }),
    };
    if (kind === 'choice') return <ChoiceInput key={key} {...props} options={options} unset={labelOf(key)} />;
    return <TextInput key={key} {...props} placeholder={labelOf(key)} examples={options} />;
  });
}

export function MapInput({ field: { key, inner }, ...props }: ValueProps & { field: FormField }) {
  const read = (all: Entry[]) => {
    const named = all.filter(([name]) => name.trim()).map(([name, value]) => [name.trim(), value]);
    return named.length > 0 ? Object.fromEntries(named) : null;
  };
  const [entries, type] = useTyped(props, (value): Entry[] => Object.entries(value ?? {}), read);
  return (
    <>
      {entries.map(([name, value], index) => {
        const label = `${labelOf(key)} ${index + 1}`;
        const onChange = (own: unknown) => type(entries.with(index, [name, own]));
        return (
          <div key={label} className="builder-entry">
            <Input
              aria-label={`Name of ${label}`}
              placeholder="Name"
              value={name}
              onChange={(event) => type(entries.with(index, [event.target.value, value]))}
            />
            {inner.length > 0 ? (
              <InnerInputs inner={inner} label={label} value={value} onChange={onChange} />
            ) : (
              <TextInput aria-label={`Value of ${label}`} placeholder="Value" value={value} onChange={onChange} />
            )}
            <IconButton small label={`Remove ${label}`} icon={X} onClick={() => type(entries.toSpliced(index, 1))} />
          </div>
        );
      })}
      <Button
        small
        icon={Plus}
        aria-label={`Add to ${labelOf(key)}`}
        onClick={() => type([...entries, ['', inner.length > 0 ? {} : null]])}
      >
        Add
      </Button>
    </>
  );
}
