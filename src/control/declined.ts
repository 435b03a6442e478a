import { MirrorError } from '../base/errors.ts';
import { suggest } from '../base/suggest.ts';

/** A command that cannot be carried out as things stand. */
export class Declined extends MirrorError {
  readonly reason: 'missing' | 'conflict';

  constructor(reason: Declined['reason'], message: string, hint: string) {
    super('critical', message, { hint });
    this.reason = reason;
  }
}

export function missing(what: string, name: string, known: readonly string[], listCommand: string): Declined {
  const meant = suggest(name, known);
  const hint = meant ? `Did you mean ${meant}?` : `See what there is: chainmirror ${listCommand}`;
  // A URL typed in place of a name may hold a password.
  return new Declined('missing', `There is no ${what} named ${name.includes('://') ? 'so' : name}.`, hint);
}
