import { MirrorError } from '../base/errors.ts';
import { ourSpelling } from './dialects.ts';
import type { Place } from './locate.ts';
import type { Problem } from './problem.ts';
import { abridged, printable, URL_BODY, withoutUrls } from './redact.ts';
import { KNOWN_KEYS } from './schema.ts';

export interface SourceFile {
  name: string;
  /** With "\n" line ends. */
  text: string;
}

type Finding = Problem & Place;

/** Characters shown on each side of the caret. */
const CONTEXT = 80;
/** Stands for a hidden character until the caret is placed. No file that parses holds it. */
const HIDDEN = '\0';
const KEY = /(?<=^|[\s{,])(?:"([\w.$<-]+)" ?:|'?([\w.$<-]+)'? ?:(?=\s|$))/g;

export class FileError extends MirrorError {
  /** For an editor, which shows them in place. */
  findings: readonly Finding[] = [];
}

/** One error that lists the findings in the file's order, each with its line and its next step. */
export function report(file: SourceFile, findings: readonly Finding[], unlisted = 0): MirrorError {
  const parts = findings.toSorted((a, b) => a.at - b.at).map((finding) => describe(file, finding));
  if (unlisted > 0) parts.push(`${file.name}: and ${unlisted} more`);
  return Object.assign(new FileError('critical', parts.join('\n\n')), { findings });
}

function describe({ name, text }: SourceFile, { at, query, path, message, hint }: Finding): string {
  const linesBefore = text.slice(0, at).split('\n');
  const column = linesBefore.at(-1)?.length ?? 0;
  const lineStart = at - column;
  const [line = ''] = text.slice(lineStart).split('\n', 1);
  const masked = mask(line, query ? [query[0] - lineStart, query[1] - lineStart] : [0, 0]);
  const key = path.length > 0 ? `${path.map((step) => abridged(String(step))).join('.')}: ` : '';
  return [
    `${name}:${linesBefore.length}:${column + 1}: ${key}${withoutUrls(message)}`,
    ...excerpt(masked, linesBefore.length, column),
    ...(hint?.split('\n').map((line) => `  ${line}`) ?? []),
  ].join('\n');
}

function excerpt(masked: string, lineNumber: number, column: number): string[] {
  const tidy = (part: string): string => printable(part.replace(/\0(?:[\0 ,]*\0)?/g, '***'));
  const from = Math.max(0, column - CONTEXT);
  const before = (from > 0 ? '…' : '') + tidy(masked.slice(from, column));
  const after = tidy(masked.slice(column, column + CONTEXT)) + (masked.length > column + CONTEXT ? '…' : '');
  if ((before + after).trim() === '') return [];
  const gutter = String(lineNumber);
  return [
    `  ${gutter} | ${before}${after}`.trimEnd(),
    `  ${' '.repeat(gutter.length)} | ${' '.repeat(before.length)}^`,
  ];
}

/**
 * Hides, keeping the length, all but keys, SQL and the values of our own keys; and URLs wherever they are.
 * It goes by the line's text alone, since in a broken file no tree says which line is a header or a password.
 */
function mask(line: string, [queryStart, queryEnd]: readonly [number, number]): string {
  let masked = '';
  let open = false;
  let pastHeaders = false;
  const addValue = (end: number): void => {
    const value = line.slice(masked.length, end);
    masked += open ? value : value.replace(/[^\s{}[\],]+/g, hide);
  };
  for (const match of line.matchAll(KEY)) {
    addValue(match.index);
    masked += match[0];
    const key = ourSpelling(match[1] ?? match[2] ?? '');
    // A header may have the name of one of our keys.
    pastHeaders ||= key === 'headers';
    open = !pastHeaders && KNOWN_KEYS.has(key) && !/secret|config|^(url|access_key_id|session_token)$/.test(key);
  }
  addValue(line.length);
  masked = masked.replace(/(?<=(?:^|\s)#).+/s, hide);
  const [from, to] = [Math.max(0, queryStart), Math.max(0, queryEnd)];
  masked = masked.slice(0, from) + line.slice(from, to) + masked.slice(to);
  return masked.replace(URL_BODY, hide);
}

const hide = (text: string): string => HIDDEN.repeat(text.length);
