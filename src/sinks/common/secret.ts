import { within } from '../../base/errors.ts';

/** Places the errors of `read`, which turns a secret into something. None of them may quote it. */
export function fromSecret<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw within(`Cannot use the secret ${name}`, error);
  }
}
