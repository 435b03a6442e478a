import { Refusal } from '../refusal.ts';
import type { Token } from './tokens.ts';

const SUBJECT_NESTING_MAX = 3;
const COPIED_BYTES_MAX = 1_000_000;

const HINT = 'Compute the value after CASE in an earlier step, and name its column there.';

/** A CASE whose END is still to come. */
interface OpenCase {
  start: number;
  brackets: number;
  /** Where its subject starts, counting the copies made so far. */
  subjectStart: number;
  /** Unknown until its first WHEN. */
  subjectBytes?: number;
}

/**
 * DuckDB's parser copies the subject of `CASE x WHEN …` into each WHEN, so the tree of nested ones grows exponentially.
 * This counts the copies among the tokens, before there is a tree.
 */
export function checkCaseCopies(tokens: readonly Token[]): void {
  const open: OpenCase[] = [];
  let [brackets, subjects, copied] = [0, 0, 0];
  const close = (): void => {
    if (open.pop()?.subjectBytes === undefined) subjects--;
  };
  for (const [index, { start, word }] of tokens.entries()) {
    if (['(', '[', '{'].includes(word)) brackets++;
    if ([')', ']', '}'].includes(word)) brackets--;
    while ((open.at(-1)?.brackets ?? -Infinity) > brackets) close();
    // There, a keyword is a name.
    if (['.', 'as'].includes(tokens[index - 1]?.word ?? '') || tokens[index + 1]?.word === ':') continue;
    const next = tokens[index + 1];
    const inner = open.at(-1);
    if (word === 'case' && next) {
      if (next.word !== 'when' && subjects >= SUBJECT_NESTING_MAX) {
        const message = `CASE is nested more than ${SUBJECT_NESTING_MAX} deep between CASE and WHEN.`;
        throw new Refusal(message, HINT, { query_location: start });
      }
      open.push({ start, brackets, subjectStart: next.start + copied });
      subjects++;
    } else if (inner?.brackets !== brackets) continue;
    else if (word === 'end') close();
    else if (word === 'when' && inner.subjectBytes === undefined) {
      inner.subjectBytes = start + copied - inner.subjectStart;
      subjects--;
    } else if (word === 'when') {
      copied += inner.subjectBytes ?? 0;
      if (copied <= COPIED_BYTES_MAX) continue;
      const message = `The value after CASE is repeated for each WHEN, which adds more than ${COPIED_BYTES_MAX} bytes.`;
      throw new Refusal(message, HINT, { query_location: inner.start });
    }
  }
}
