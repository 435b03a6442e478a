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

/** Of work that was cut off by a stop, and is done again at the next start. */
export const stopped = (): MirrorError => transient('Stopped.');

export const isTransient = (error: unknown): error is MirrorError =>
  error instanceof MirrorError && error.kind === 'transient';

export function messageOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError && error.message === '') return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** A message with its hint, if it has one, on the next line. */
export const withHint = ({ message, hint }: { message: string; hint?: string | null | undefined }): string =>
  hint ? `${message}\n${hint}` : message;

/** SQLITE_IOERR_SHMSIZE, whose message is only "disk I/O error". */
const SQLITE_CANNOT_GROW_INDEX = 4874;

/** As Node, DuckDB and SQLite each word it. An error with a kind has been explained already, and may quote a server. */
export const isDiskFull = (error: unknown): boolean =>
  !(error instanceof MirrorError) &&
  (/ENOSPC|EDQUOT|no space left|disk is full|disk quota exceeded/i.test(messageOf(error)) ||
    (error as { errcode?: number } | undefined)?.errcode === SQLITE_CANNOT_GROW_INDEX);

/** Puts a full disk in words of its own. Whatever was being written is made again once there is room. */
export const explained = (error: unknown): unknown =>
  isDiskFull(error)
    ? transient('The disk is full where the home folder is.', {
        hint: 'Free some space, and all goes on from where it was. Files under lake/ may be deleted, at the price of fetching them again.',
        cause: error,
        patient: true,
      })
    : error;

/** Names where an error happened, keeping its kind and hint. A full disk is no fault of the place that met it. */
export function within(place: string, error: unknown): Error {
  if (isDiskFull(error)) return error as Error;
  const known = error instanceof MirrorError ? error : undefined;
  return new MirrorError(known?.kind ?? 'critical', `${place}: ${messageOf(error)}`, {
    hint: known?.hint,
    patient: known?.patient,
    cause: error,
  });
}
