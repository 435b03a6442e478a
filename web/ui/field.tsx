import { Search } from 'lucide-react';
import { type ComponentProps, createContext, type ReactNode, use, useId } from 'react';
import { classes } from './format.ts';

const Labelled = createContext<{ id?: string; 'aria-describedby'?: string; 'aria-invalid'?: boolean }>({});

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  /** One Input, Textarea or Select. */
  children: ReactNode;
}

export function Field({ label, hint, error, children }: FieldProps) {
  const id = useId();
  const note = error || hint;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <Labelled value={{ id, 'aria-describedby': note ? `${id}-note` : undefined, 'aria-invalid': Boolean(error) }}>
        {children}
      </Labelled>
      {note && (
        <p id={`${id}-note`} className={error ? 'field-error' : 'field-hint'}>
          {note}
        </p>
      )}
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<'input'>) {
  return (
    <input autoComplete="off" spellCheck={false} {...use(Labelled)} {...rest} className={classes('input', className)} />
  );
}

export function Textarea({ className, ...rest }: ComponentProps<'textarea'>) {
  return <textarea spellCheck={false} {...use(Labelled)} {...rest} className={classes('input', className)} />;
}

export function Select({ className, ...rest }: ComponentProps<'select'>) {
  return <select {...use(Labelled)} {...rest} className={classes('input', className)} />;
}

export function SearchInput({ label, ...rest }: ComponentProps<'input'> & { label: string }) {
  return (
    <div className="search">
      <Search />
      <Input type="search" aria-label={label} placeholder={label} {...rest} />
    </div>
  );
}

/** With `type="radio"`, a radio button. */
export function Checkbox({ label, hint, ...rest }: ComponentProps<'input'> & { label: ReactNode; hint?: ReactNode }) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      <span>
        {label}
        {hint && <span className="field-hint">{hint}</span>}
      </span>
    </label>
  );
}
