import { MirrorError } from '../base/errors.ts';

/** How many problems one error shows. */
export const MAX_LISTED = 20;

/** One thing wrong with a definition. */
export interface Problem {
  /** Keys as the file spells them, such as `['transforms', 'slim', 'sql']`. */
  path: readonly (string | number)[];
  /** Where in that value, in UTF-16 units, when it is text. */
  offset?: number | undefined;
  /** The key itself is wrong, not its value. */
  inKey?: boolean | undefined;
  message: string;
  hint?: string | undefined;
}

/** Thrown by whoever checks a definition; whoever read the file adds file and line. */
export class DefinitionError extends MirrorError {
  readonly problems: readonly Problem[];

  constructor(problems: readonly Problem[]) {
    super('critical', problems.map(({ path, message }) => `${path.join('.')}: ${message}`).join('\n'), {
      hint: problems[0]?.hint,
    });
    this.problems = problems;
  }
}
