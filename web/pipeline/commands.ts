import type { OutputOf } from '../api/client.ts';
import { useAction } from '../api/hooks.ts';
import type { View } from '../pipelines/standing.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { toast } from '../ui/toast.tsx';

type Command = `${'pause' | 'resume' | 'stop' | 'restart' | 'delete' | 'apply'}Pipeline`;

/** A command that answers with a receipt, whose notes go into its toast. With `close`, a dialog shows its errors. */
export function useCommand<Name extends Command>(name: Name, doing: string, close?: () => void) {
  return useAction(name, {
    quiet: close !== undefined,
    onSuccess(output) {
      const receipt = output as OutputOf<Command>;
      toast(receipt.request ? `${doing} ${receipt.name}.` : 'Nothing has changed.', { hint: receipt.notes.join(' ') });
      close?.();
    },
  });
}

/** The server takes one request at a time, and none from a token that only reads. */
export const useIsLocked = (view: View): boolean => useReadOnly() || view.request !== null;
