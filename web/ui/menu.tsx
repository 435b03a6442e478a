import { Ellipsis, type LucideIcon } from 'lucide-react';
import { type ReactNode, useId, useRef } from 'react';
import { Button, type ButtonProps } from './button.tsx';
import { moveFocus } from './keys.ts';

const GAP = 6;

interface MenuItem {
  label: string;
  icon?: LucideIcon;
  danger?: boolean;
  disabled?: boolean;
  run(): void;
}

type MenuProps = ButtonProps & { label: string; items: readonly MenuItem[]; children?: ReactNode };

export function Menu({ label, items, icon = Ellipsis, ...rest }: MenuProps) {
  const id = useId();
  const [button, menu] = [useRef<HTMLButtonElement>(null), useRef<HTMLDivElement>(null)];
  function place(list: HTMLElement, { top, bottom, right }: DOMRect) {
    const fitsBelow = bottom + GAP + list.offsetHeight < innerHeight;
    list.style.top = `${fitsBelow ? bottom + GAP : Math.max(GAP, top - GAP - list.offsetHeight)}px`;
    list.style.left = `${Math.max(GAP, right - list.offsetWidth)}px`;
    list.dataset.placed = '';
    list.querySelector<HTMLElement>('button:enabled')?.focus();
  }
  return (
    <>
      <Button ref={button} icon={icon} aria-label={label} aria-haspopup="menu" popoverTarget={id} {...rest} />
      <div
        ref={menu}
        id={id}
        role="menu"
        popover="auto"
        className="menu"
        aria-label={label}
        onToggle={({ newState, currentTarget }) => {
          if (newState === 'open' && button.current) place(currentTarget, button.current.getBoundingClientRect());
          else delete currentTarget.dataset.placed;
        }}
        onKeyDown={(event) =>
          event.key === 'Tab' ? event.currentTarget.hidePopover() : moveFocus(event, ['ArrowUp', 'ArrowDown'])
        }
      >
        {items.map(({ label, icon: Icon, danger, disabled, run }) => (
          <button
            key={label}
            type="button"
            role="menuitem"
            className={danger ? 'danger' : undefined}
            disabled={disabled}
            onClick={() => {
              menu.current?.hidePopover();
              button.current?.focus();
              run();
            }}
          >
            {Icon && <Icon />}
            {label}
          </button>
        ))}
      </div>
    </>
  );
}
