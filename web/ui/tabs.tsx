import { type ReactNode, useEffect, useId } from 'react';
import { formatCompact } from './format.ts';
import { moveFocus } from './keys.ts';

interface Choice<Id> {
  label: string;
  options: readonly { id: Id; label: ReactNode; count?: number }[];
  value: Id;
  onChange(id: NoInfer<Id>): void;
}

const Count = ({ count }: { count?: number }) => (count ? <span className="count">{formatCompact(count)}</span> : null);

/** The children are the chosen tab's panel. */
export function Tabs<Id extends string>(props: Choice<Id> & { children: ReactNode }) {
  const { label, options, value, onChange, children } = props;
  const prefix = useId();
  // On a phone, the chosen tab may lie beyond the edge.
  useEffect(() => {
    const tab = document.getElementById(prefix + value);
    const list = tab?.parentElement;
    if (tab && list) list.scrollLeft = tab.offsetLeft - (list.clientWidth - tab.offsetWidth) / 2;
  }, [prefix, value]);
  return (
    <>
      <div
        role="tablist"
        className="tabs"
        aria-label={label}
        onKeyDown={(event) => moveFocus(event, ['ArrowLeft', 'ArrowRight'])?.click()}
      >
        {options.map(({ id, label, count }) => (
          <button
            key={id}
            id={prefix + id}
            type="button"
            role="tab"
            aria-selected={id === value}
            tabIndex={id === value ? 0 : -1}
            onClick={() => onChange(id)}
          >
            {label}
            <Count count={count} />
          </button>
        ))}
      </div>
      <div role="tabpanel" className="stack" aria-labelledby={prefix + value}>
        {children}
      </div>
    </>
  );
}

/** A few choices side by side: a filter, a range of time, a view. */
export function Segmented<Id extends string | number>({ label, options, value, onChange }: Choice<Id>) {
  const name = useId();
  return (
    <div role="radiogroup" className="segmented" aria-label={label}>
      {options.map(({ id, label, count }) => (
        <label key={id}>
          <input type="radio" name={name} checked={id === value} onChange={() => onChange(id)} />
          {label}
          <Count count={count} />
        </label>
      ))}
    </div>
  );
}
