import type { Column } from './types.ts';

export function ColumnList({ label, columns }: { label: string; columns: readonly Column[] }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls.
    <ul className="builder-columns" aria-label={label} tabIndex={0}>
      {columns.map(({ name, type }) => (
        <li key={name}>
          <code>{name}</code>
          <span className="faint">{type}</span>
        </li>
      ))}
    </ul>
  );
}
