import type { KeyboardEvent } from 'react';

/** Moves the focus among a widget's items for the arrow keys, Home and End. Returns the item that then has it. */
export function moveFocus(event: KeyboardEvent, [back, forth]: readonly [string, string]): HTMLElement | undefined {
  const items = [...event.currentTarget.querySelectorAll<HTMLElement>('button:enabled')];
  const at = items.indexOf(document.activeElement as HTMLElement);
  const next = { [back]: Math.max(at, 0) - 1, [forth]: at + 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return undefined;
  event.preventDefault();
  const item = items.at(next % items.length);
  item?.focus();
  return item;
}
