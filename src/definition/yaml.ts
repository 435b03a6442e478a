import {
  Composer,
  type CST,
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type ParsedNode,
  Parser,
  type Scalar,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import type { MirrorError } from '../base/errors.ts';
import { shown } from './redact.ts';
import { report, type SourceFile } from './report.ts';

const DEPTH_MAX = 32;
const ALIASES_MAX = 1000;
const TOKENS_MAX = 200_000;
/** What the data may weigh with its aliases written out: one for each character, and NODE_WEIGHT for each value. */
const WEIGHT_MAX = 16 * 1024 * 1024;
const NODE_WEIGHT = 64;

type Refuse = (at: number, message: string, hint: string) => MirrorError;

type Cause = [message: string, hint: string];

const QUOTE_HINT = 'Put the value in single quotes, or write it as a | block on the lines below its key.';
const LAYOUT_HINT = 'Line up the keys of one map, end each with ": ", and close every quote and bracket.';
const NO_BREAK_SPACE: Cause = ['this line holds no-break spaces', 'Replace them with ordinary spaces.'];

/** In our own words, because the library's messages quote the file, secrets included. */
const SYNTAX_FAULTS: Partial<Record<ErrorCode, Cause>> = {
  TAB_AS_INDENT: ['this line is indented with a tab', 'YAML is indented with spaces only.'],
  BAD_INDENT: ['the indentation is wrong here, or a bracket above is not closed', LAYOUT_HINT],
  BAD_DQ_ESCAPE: ['a backslash in double quotes starts an escape, and this one is not valid', QUOTE_HINT],
  BAD_SCALAR_START: ['an unquoted value cannot start with this character', QUOTE_HINT],
  BLOCK_AS_IMPLICIT_KEY: ['this value holds ": ", or the next line is indented too far', QUOTE_HINT],
  MULTILINE_IMPLICIT_KEY: ['this line is not of the form "key: value"', LAYOUT_HINT],
  MISSING_CHAR: ['a quote, colon, comma or space is missing, or this line is indented wrongly', LAYOUT_HINT],
  NON_STRING_KEY: ['a key must be text, not a list or a map', QUOTE_HINT],
  TAG_RESOLVE_FAILED: ['"!" starts a YAML tag, and this tag is not supported', QUOTE_HINT],
};

/** What a faulty line tells better than the parser does. */
const PASTING_FAULTS: readonly [line: RegExp, cause: Cause][] = [
  [/^ *```/, ['this line is a Markdown code fence', 'Remove the lines that start with ```.']],
  [/^\s*\/[/*]/, ['YAML and JSON have no // or /* comments', 'Remove the comment, or start it with #.']],
  [/\u00a0/, NO_BREAK_SPACE],
];

/** Reads one YAML or JSON document within the limits, or throws an error with its line. */
export function parseYaml(file: SourceFile): { document: Document.Parsed; data: unknown } {
  const refuse: Refuse = (at, message, hint) => report(file, [{ at, path: [], message, hint }]);
  const undecoded = file.text.search(/[\0\uFFFD]/);
  if (undecoded >= 0) {
    throw refuse(undecoded, 'the file is not UTF-8 text; it may be UTF-16 or Latin-1', 'Save it as UTF-8.');
  }
  const document = onlyDocument(file.text, refuse);
  checkTree(document.contents, refuse);
  return { document, data: document.toJS({ maxAliasCount: -1 }) };
}

const tooDeep = (at: number, refuse: Refuse): MirrorError =>
  refuse(at, `values are nested more than ${DEPTH_MAX} levels deep`, 'A pipeline needs about five levels.');

/** Feeds the parser by hand, so that a file past the limits is refused before it costs time or stack. */
function tokenize(text: string, refuse: Refuse): CST.Token[] {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    // The stack also holds the document and the scalar being read.
    if (parser.stack.length > DEPTH_MAX + 2) throw tooDeep(parser.offset, refuse);
    if (++count > TOKENS_MAX) {
      throw refuse(parser.offset, `the file has more than ${TOKENS_MAX} YAML tokens`, 'Split the pipeline.');
    }
  }
  return [...tokens, ...parser.end()];
}

function onlyDocument(text: string, refuse: Refuse): Document.Parsed {
  const composer = new Composer({
    schema: 'core',
    merge: true,
    resolveKnownTags: false,
    stringKeys: true,
    // The library's check takes quadratic time; checkKeys does it instead.
    uniqueKeys: false,
  });
  const documents = [...composer.compose(tokenize(text, refuse), true)];
  // What follows the first fault is mostly its echo.
  const [fault] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]).sort(byPosition);
  if (fault) throw refuse(fault.pos[0], ...syntaxCause(fault, text));
  const [first, second] = documents.filter(({ contents }) => !isBlank(contents));
  if (!first) throw refuse(0, 'the file is empty', 'A pipeline has a name, sources and sinks.');
  if (second) throw refuse(second.range[0], 'a second document starts here', 'Keep one pipeline in each file.');
  return first;
}

function syntaxCause({ code, pos: [at] }: YAMLError, text: string): Cause {
  const [line = ''] = text.slice(text.slice(0, at).lastIndexOf('\n') + 1).split('\n', 1);
  const pasted = PASTING_FAULTS.find(([pattern]) => pattern.test(line));
  return pasted?.[1] ?? SYNTAX_FAULTS[code] ?? ['this is not valid YAML or JSON', LAYOUT_HINT];
}

const byPosition = (a: YAMLError, b: YAMLError): number => a.pos[0] - b.pos[0];

const isBlank = (node: ParsedNode | null): boolean => node === null || (isScalar(node) && node.value === null);

/** Checks keys and aliases, and weighs the data, without writing any alias out. */
function checkTree(root: ParsedNode | null, refuse: Refuse): void {
  /** Null while the anchored value is still open. */
  const anchors = new Map<string, { weight: number; height: number; node: ParsedNode } | null>();
  let marks = 0;
  let weight = 0;

  /** Returns how many levels of lists and maps the node spans. */
  function walk(node: ParsedNode | null, depth: number): number {
    if (node === null) return 0;
    const [at] = node.range;
    const anchor = isAlias(node) ? undefined : node.anchor;
    if ((anchor || isAlias(node)) && ++marks > ALIASES_MAX) {
      throw refuse(at, `the file has more than ${ALIASES_MAX} anchors and aliases`, 'Write some values out.');
    }
    const before = weight;
    if (anchor) anchors.set(anchor, null);
    weight += NODE_WEIGHT;
    const height = isAlias(node) ? follow(node.source, at) : walkInside(node, depth);
    if (depth + height > DEPTH_MAX) throw tooDeep(at, refuse);
    if (weight > WEIGHT_MAX) throw refuse(at, 'the aliases expand to too much data', 'Use fewer aliases of aliases.');
    if (anchor && anchors.get(anchor) === null) anchors.set(anchor, { weight: weight - before, height, node });
    return height;
  }

  function follow(name: string, at: number): number {
    const target = anchors.get(name);
    if (target === undefined) throw refuse(at, '"*" starts an alias, and no anchor above has its name', QUOTE_HINT);
    if (target === null) throw refuse(at, 'this alias is inside the value that it names', 'Write the value out.');
    weight += target.weight;
    return target.height;
  }

  function walkInside(node: ParsedNode, depth: number): number {
    if (isScalar(node)) {
      keepSpelling(node);
      weight += node.source.length;
      return 0;
    }
    if (isSeq(node)) return node.items.reduce((height, item) => Math.max(height, 1 + walk(item, depth + 1)), 1);
    const map = node as YAMLMap.Parsed;
    checkKeys(map, refuse);
    let height = 1;
    for (const { key, value } of map.items) {
      height = Math.max(height, 1 + walk(key, depth + 1), 1 + walk(value, depth + 1));
      if (isScalar(key) && key.source === '<<' && !isMergeable(value)) {
        throw refuse(key.range[0], '"<<" merges maps, and its value is not one', 'Write <<: *anchor.');
      }
    }
    return height;
  }

  function isMergeable(value: ParsedNode | null): boolean {
    const resolve = (node: unknown): unknown => (isAlias(node) ? anchors.get(node.source)?.node : node);
    const merged = resolve(value);
    return isSeq(merged) ? merged.items.every((item) => isMap(resolve(item))) : isMap(merged);
  }

  walk(root, 0);
}

/** A number that would not be written back as it was typed (0xAb, 007, 1.10, a 256-bit amount) stays text. */
function keepSpelling(scalar: Scalar.Parsed): void {
  if (typeof scalar.value === 'number' && String(scalar.value) !== scalar.source) scalar.value = scalar.source;
}

function checkKeys(map: YAMLMap.Parsed, refuse: Refuse): void {
  const seen = new Set<string>();
  for (const { key } of map.items) {
    const name = isScalar(key) ? key.source : '';
    const [at] = key.range;
    if (seen.has(name)) throw refuse(at, `the key ${shown(name)} appears twice`, 'Remove or rename one of them.');
    if (name === '__proto__') throw refuse(at, '"__proto__" cannot be a key', 'Choose another name.');
    if (name.startsWith('\u00a0')) throw refuse(at, ...NO_BREAK_SPACE);
    seen.add(name);
  }
}
