import type { ReactNode } from 'react';
import type { InputOf, OperationName } from '../api/client.ts';
import { useAction } from '../api/hooks.ts';
import { Dialog } from './dialog.tsx';

interface ConfirmProps<Name extends OperationName> {
  /** Of the button, and with `subject` of the question: "Delete". */
  verb: string;
  subject: string;
  operation: Name;
  input: InputOf<Name>;
  onDone?(): void;
  onClose(): void;
  children: ReactNode;
}

/** Asks before an operation that cannot be undone, and shows a refusal in place. */
export function Confirm<Name extends OperationName>(props: ConfirmProps<Name>) {
  const { verb, subject, operation, input, onDone, onClose, children } = props;
  const { mutate, error, isPending } = useAction(operation, {
    quiet: true,
    onSuccess() {
      onClose();
      onDone?.();
    },
  });
  return (
    <Dialog
      title={`${verb} ${subject}?`}
      onClose={onClose}
      error={error}
      submit={{ label: verb, danger: true, busy: isPending, run: () => mutate(input) }}
    >
      <p className="muted">{children}</p>
    </Dialog>
  );
}
