/** A transient error is retried; a critical one stops the pipeline at once. */
export type ErrorKind = 'transient' | 'critical';

export interface ErrorDetails {
  /** The next step for the user. */
  hint?: string | undefined;
  cause?: unknown;
  /** It clears by itself in the end, as a spent quota does, so no deadline applies to it. */
  patient?: boolean | undefined;
}

/** An error fit to show: the message gives place and cause, and holds no secret. Any other error is a bug. */
export class MirrorError extends Error {
  readonly kind: ErrorKind;
  readonly hint: string | undefined;
  readonly patient: boolean;

  constructor(kind: ErrorKind, message: string, { hint, cause, patient = false }: ErrorDetails = {}) {
    super(message, { cause });
    this.kind = kind;
    this.hint = hint;
    this.patient = patient;
  }
}

export const critical = (message: string, details?: ErrorDetails): MirrorError =>
  new MirrorError('critical', message, details);

export const transient = (message: string, details?: ErrorDetails): MirrorError =>
  new MirrorError('transient', message, details);

export const isTransient = (error: unknown): error is MirrorError =>
  error instanceof MirrorError && error.kind === 'transient';

export function messageOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** As Node, DuckDB and SQLite each word it. An error with a kind has been explained already, and may quote a server. */
export const isDiskFull = (error: unknown): boolean =>
  !(error instanceof MirrorError) &&
  /ENOSPC|EDQUOT|no space left|disk is full|disk quota exceeded/i.test(messageOf(error));

/** Names where an error happened, keeping its kind and hint. */
export function within(place: string, error: unknown): MirrorError {
  const known = error instanceof MirrorError ? error : undefined;
  return new MirrorError(known?.kind ?? 'critical', `${place}: ${messageOf(error)}`, {
    hint: known?.hint,
    patient: known?.patient,
    cause: error,
  });
}
