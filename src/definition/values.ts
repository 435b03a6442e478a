import { critical } from '../base/errors.ts';
import { suggest } from '../base/suggest.ts';
import { parseDuration } from '../base/units.ts';
import { shown } from './redact.ts';

// Each parser here reads one value of a definition, or throws a MirrorError with the cause.

export const PIPELINE_NAME = /^[a-z0-9-]{1,49}$/;
const NAME_LENGTH_MAX = 255;

/** Postgres cuts a longer name short, so two tables could become one. */
export const POSTGRES_NAME_BYTES_MAX = 63;
const DURATION_MS_MAX = 7 * 86_400_000;

const MODIFIER = String.raw`(?: ?\( ?\d+ ?(?:, ?-?\d+ ?)?\))?`;
/** Types of several words are listed, as any other second word would be a constraint or a default. */
const POSTGRES_TYPE = new RegExp(
  `^(?:(?:double precision|(?:character|char|bit) varying|(?:[a-z_]\\w*\\.)?[a-z_]\\w*)${MODIFIER}` +
    `|time(?:stamp)?${MODIFIER} with(?:out)? time zone)(?: ?\\[\\d*\\]){0,6}$`,
  'i',
);

export const squeezed = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, '');

export function didYouMean(typed: string, known: readonly string[]): string | undefined {
  if (typed.length > NAME_LENGTH_MAX) return undefined;
  const meant = known.find((word) => squeezed(word) === squeezed(typed)) ?? suggest(typed, known);
  return meant === undefined ? undefined : `Did you mean ${meant}?`;
}

export function parsePipelineName(typed: string): string {
  if (PIPELINE_NAME.test(typed)) return typed;
  const mended = typed.toLowerCase().replace(/[_ .]/g, '-');
  throw critical('must be 1 to 49 lowercase letters, digits and hyphens', {
    hint: PIPELINE_NAME.test(mended) ? `Did you mean ${mended}?` : undefined,
  });
}

export function parseName(typed: string): string {
  if (typed.trim() === '') throw critical('must not be empty');
  if (typed.length > NAME_LENGTH_MAX) throw critical(`is longer than ${NAME_LENGTH_MAX} characters`);
  if (/\p{Cc}/u.test(typed)) throw critical('must not hold a line break or another control character');
  if (typed === '__proto__') throw critical('cannot be __proto__', { hint: 'Choose another name.' });
  if (typed !== typed.trim()) throw critical('must not start or end with a space');
  return typed;
}

export function parsePostgresName(typed: string): string {
  const bytes = Buffer.byteLength(typed);
  if (bytes <= POSTGRES_NAME_BYTES_MAX) return parseName(typed);
  throw critical(`is ${bytes} bytes long, and Postgres keeps only ${POSTGRES_NAME_BYTES_MAX} bytes of a name`, {
    hint: 'Choose a shorter name.',
  });
}

export function parsePostgresType(typed: string): string {
  const type = typed.trim().replace(/\s+/g, ' ');
  if (POSTGRES_TYPE.test(type)) return type;
  throw critical(`${shown(typed)} is not the name of a Postgres type`, {
    hint: 'Write a type alone, such as jsonb, numeric(78,0) or text[]. For constraints, create the table yourself.',
  });
}

/** Never quotes the value: what is not a name is often the secret itself. */
export function parseSecretName(typed: string): string {
  if (/^\w+$/.test(typed)) return parseName(typed.toUpperCase());
  const isConnection = /[:@=]/.test(typed);
  throw critical(
    isConnection
      ? 'must be the name of a secret, not the connection itself'
      : 'must be letters, digits and underscores',
    { hint: 'Write a name such as MY_DB, and put the connection URL in CHAINMIRROR_SECRET_MY_DB.' },
  );
}

export function parseColumns(typed: string | string[]): string[] {
  const columns = (typeof typed === 'string' ? typed.split(',') : typed).map((column) => column.trim());
  if (columns.length === 0 || columns.includes('')) throw critical('has an empty column name');
  if (new Set(columns.map((column) => column.toLowerCase())).size < columns.length) {
    throw critical('names a column twice');
  }
  return columns.map(parseName);
}

export function parseBlockNumber(typed: string): number {
  if (/^\d{1,15}$/.test(typed.trim())) return Number(typed);
  throw critical(`${shown(typed)} is not a block number`, { hint: 'Write plain digits, such as 19000000.' });
}

export function parseCount(typed: string): number {
  if (/^0*[1-9]\d{0,8}$/.test(typed.trim())) return Number(typed);
  throw critical(`${shown(typed)} is not a whole number from 1 to 999999999`);
}

export function parseMilliseconds(typed: string): number {
  const isBare = /^(?:\d{1,9}|0 ?[a-z]{1,3})$/i.test(typed.trim());
  const ms = isBare ? Number.parseInt(typed, 10) : parseDuration(typed);
  if (ms !== null && ms <= DURATION_MS_MAX) return ms;
  throw critical(`${shown(typed)} is not a duration of up to a week`, {
    hint: 'Write it like 500ms, 10s, 30min or 1h.',
  });
}

export function parseFlag(typed: boolean | string): boolean {
  const word = String(typed).trim().toLowerCase();
  if (word !== 'true' && word !== 'false') throw critical('must be true or false');
  return word === 'true';
}

export function parseFilePath(typed: string): string {
  if (typed.trim() === '' || /\p{Cc}/u.test(typed)) throw critical('must be the path of a file');
  if (typed === ':memory:' || /^file:|:\/\//i.test(typed)) throw critical('must be the path of a file, not an address');
  if (/^~(?:[\\/]|$)/.test(typed)) throw critical('"~" is not expanded here', { hint: 'Write the path out.' });
  return typed;
}

export function parseQuery(typed: string): string {
  if (typed.trim() === '') throw critical('must not be empty');
  return typed;
}

/** A parser for one of some words, in any letter case. */
export const oneOf =
  <Word extends string>(words: readonly Word[]) =>
  (typed: string): Word => {
    const word = words.find((each) => each.toLowerCase() === typed.trim().toLowerCase());
    if (word !== undefined) return word;
    throw critical(`${shown(typed)} is not one of ${words.join(', ')}`, { hint: didYouMean(typed, words) });
  };
