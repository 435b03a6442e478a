import { X } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { Button, IconButton } from './button.tsx';
import { classes } from './format.ts';
import { ErrorNotice } from './states.tsx';

interface DialogProps {
  title: ReactNode;
  onClose(): void;
  /** With this, the dialog is a form that Enter submits. */
  submit?: { label: string; run(): void; danger?: boolean; busy?: boolean; disabled?: boolean };
  error?: Error | null;
  /** More buttons, at the left of the foot. */
  footer?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, and gives it back afterwards. */
export function Dialog({ title, onClose, submit, error, footer, wide, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('.dialog-body :is(input, select, textarea):enabled')?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className={classes('dialog', wide && 'wide')}
      aria-labelledby={id}
      onClose={(event) => event.target === ref.current && onClose()}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          if (!submit?.busy) submit?.run();
        }}
      >
        <header>
          <h2 id={id}>{title}</h2>
          <IconButton small label="Close" icon={X} onClick={onClose} />
        </header>
        <div className="dialog-body stack">
          {children}
          {error && <ErrorNotice error={error} />}
        </div>
        {(submit || footer) && (
          <footer>
            <div className="row grow">{footer}</div>
            {submit && (
              <>
                <Button onClick={onClose}>Cancel</Button>
                <Button
                  type="submit"
                  variant={submit.danger ? 'danger' : 'primary'}
                  busy={submit.busy}
                  disabled={submit.disabled}
                >
                  {submit.label}
                </Button>
              </>
            )}
          </footer>
        )}
      </form>
    </dialog>
  );
}
