import { explained, MirrorError, messageOf, withHint } from '../../base/errors.ts';

/** An error as the user sees it: the cause and the next step, and a stack only on request. */
export function describeFailure(thrown: unknown): string {
  const error = explained(thrown);
  const message = `Error: ${messageOf(error)}`;
  if (process.env.CHAINMIRROR_DEBUG && error instanceof Error) return `${message}\n${error.stack}`;
  if (error instanceof MirrorError) return `Error: ${withHint(error)}`;
  return `${message}\nNothing has been lost. To see where this came from, run again with CHAINMIRROR_DEBUG=1.`;
}
