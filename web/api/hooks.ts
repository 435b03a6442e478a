import {
  keepPreviousData,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
} from '@tanstack/react-query';
import { toast } from '../ui/toast.tsx';
import { type ApiError, call, type InputOf, type OperationName, type OutputOf } from './client.ts';
import { connection } from './connection.ts';

// A server on this machine can be reached while the browser thinks that it is offline.
export const queryClient = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});

connection.subscribe(() => {
  if (connection.get() === 'up') void queryClient.invalidateQueries();
});

interface Reading<Output> {
  /** Reads again at this interval, while the page is in view. */
  everyMs?: number | ((last: Output | undefined) => number | false);
  enabled?: boolean;
  /** Shows the answer to the last input until the new one comes. */
  keepPrevious?: boolean;
}

export function useOperation<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  { everyMs, enabled, keepPrevious }: Reading<OutputOf<Name>> = {},
): UseQueryResult<OutputOf<Name>, ApiError> {
  return useQuery<OutputOf<Name>, ApiError>({
    queryKey: [name, input],
    queryFn: ({ signal }) => call(name, input, signal),
    refetchInterval: typeof everyMs === 'function' ? ({ state }) => everyMs(state.data) : everyMs,
    enabled,
    placeholderData: keepPrevious ? keepPreviousData : undefined,
  });
}

interface Acting<Input, Output> {
  /** The toast for a success. */
  done?: string | ((output: Output, input: Input) => string);
  onSuccess?(output: Output, input: Input): void;
  /** The caller shows the error in place, so there is no toast for it. */
  quiet?: boolean;
}

/** An operation that changes something. All that the page shows is read again after it. */
export function useAction<Name extends OperationName>(
  name: Name,
  { done, onSuccess, quiet }: Acting<InputOf<Name>, OutputOf<Name>> = {},
): UseMutationResult<OutputOf<Name>, ApiError, InputOf<Name>> {
  return useMutation<OutputOf<Name>, ApiError, InputOf<Name>>({
    mutationFn: (input) => call(name, input),
    onSuccess(output, input) {
      if (done) toast(typeof done === 'string' ? done : done(output, input));
      onSuccess?.(output, input);
    },
    onError({ message, hint }) {
      if (!quiet) toast(message, { tone: 'danger', hint });
    },
    onSettled: () => void queryClient.invalidateQueries(),
  });
}
