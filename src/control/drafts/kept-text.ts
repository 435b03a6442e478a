import { isMap, isScalar, isSeq, Lexer, stringify } from 'yaml';
import { MirrorError } from '../../base/errors.ts';
import type { Fields } from '../../definition/check-keys.ts';
import { ourSpelling } from '../../definition/dialects.ts';
import { MASK } from '../../definition/http.ts';
import { DEFAULT_SIZE } from '../../definition/sizes.ts';
import type { Applied } from '../apply/apply.ts';
import { isPartial } from '../apply/merge.ts';
import type { Kept } from '../lifecycle/pipelines.ts';
import { masked, withoutCredentials } from '../secrets/masking.ts';
import type { Store } from '../store.ts';
import { type Draft, nodesOf, readDraft } from './reading.ts';
import { rewrite } from './rewrite.ts';
import { type Splice, spliced } from './splices.ts';

const GIVEN = `["']? ?[:=] {0,9}`;

/** A line that was commented out, or a note, that gives a credential its value. */
const CREDENTIAL_IN_COMMENT = new RegExp(
  [
    String.raw`(?<=(?:authorization|secret|access_?key(?:_?id)?|api[ _-]?key|passw(?:or)?d|cookie|\bx-[\w-]{1,40})${GIVEN})\S.*`,
    // "token: USDC" and "key: block_number" are notes, and an address is public.
    String.raw`(?<=(?:(?:token|key|auth)${GIVEN}["']?|\b(?:bearer|basic) ))(?!0x[\da-f]{40}\b|[a-z]+(?:_[a-z]+)+\b)[\w+/=.~-]{16,}`,
  ].join('|'),
  'gi',
);

function maskedComment(comment: string, credentials: readonly string[]): string {
  const known = credentials.reduce((text, credential) => text.replaceAll(credential, MASK), comment);
  return masked(known, []).replace(CREDENTIAL_IN_COMMENT, MASK);
}

/** By the tree and not by the data, which lacks a value that a merge supplies and a key overrides. */
function maskedValues(
  text: string,
  node: unknown,
  path: readonly string[],
  found: (splice: Splice, lost: string[]) => void,
): void {
  if (isSeq(node)) for (const item of node.items) maskedValues(text, item, path, found);
  if (isMap(node)) {
    for (const { key, value } of node.items) {
      const name = isScalar(key) ? (key.source ?? '') : '';
      maskedValues(text, value, name === '<<' ? path : [...path, ourSpelling(name)], found);
    }
  }
  if (!isScalar(node) || !node.range || node.value === null || typeof node.value === 'boolean') return;
  const [value, [from, end]] = [String(node.value), node.range];
  const shown = masked(value, path);
  if (shown === value) return;
  const lost = value.split(/[\s']/).filter((word) => !shown.includes(word));
  const written = text.slice(from, end);
  const lineBreak = node.type?.startsWith('BLOCK') ? '\n' : '';
  // A block of code keeps its lines.
  const isCode = /^(sql|filter|script)$/.test(path.at(-1) ?? '') && written.startsWith('|');
  found({ from, to: end, insert: isCode ? masked(written, path) : JSON.stringify(shown) + lineBreak }, lost);
}

/** Shorter values, such as `1` or `json`, would be found in any comment. */
const CREDENTIAL_LENGTH_MIN = 8;

/** Masks what `pipeline get` does, and what looks like a credential in a comment. */
export function maskedText({ text, document }: Draft): string {
  const [splices, credentials]: [Splice[], string[]] = [[], []];
  maskedValues(text, document.contents, [], (splice, lost) => {
    splices.push(splice);
    credentials.push(...lost.filter(({ length }) => length >= CREDENTIAL_LENGTH_MIN));
  });
  let isValue = false;
  const lexemes = [...new Lexer().lex(spliced(text, splices))].map((lexeme) => {
    const isComment = !isValue && lexeme.startsWith('#');
    // The lexer adds control characters of its own, one of them before each scalar.
    isValue = lexeme === '\x1f';
    if (['\x02', '\x18', '\x1f'].includes(lexeme)) return '';
    return isComment ? maskedComment(lexeme, credentials) : lexeme;
  });
  return lexemes.join('');
}

/** Keeps the text of a whole file for its comments and its layout. Its credentials are in the pipeline's data alone. */
export async function keepText({ vault }: Store, { name, outcome }: Applied, draft: Draft): Promise<void> {
  if (outcome === 'dry run' || outcome === 'needs confirmation' || isPartial(draft.data)) return;
  await vault.put('text', name, maskedText(draft), {});
}

function brought(text: string, data: Fields, status: string): string {
  const draft = readDraft(text);
  const { version, $schema, resource_size } = draft.data;
  const isUsualSize = resource_size == null && data.resource_size === DEFAULT_SIZE;
  return rewrite(draft, {
    ...data,
    ...(isUsualSize && { resource_size }),
    ...(draft.data.status != null && { status }),
    version,
    $schema,
  }).text;
}

/**
 * A pipeline as it is now, in the text that was last applied. The data decides, since a partial file, a resize or a
 * cancelled update changes it and not the text. Keys that only asked for something, such as a restore, are dropped.
 */
export async function textOf({ vault }: Store, { name, data: whole, lifecycle }: Kept): Promise<string> {
  const { abis: _, ...data } = withoutCredentials(whole);
  const text = await vault.open('text', name);
  try {
    if (text !== undefined) return brought(text, data, lifecycle.status);
  } catch (error) {
    if (!(error instanceof MirrorError)) throw error;
  }
  return stringify({ name, ...data }, { lineWidth: 0, aliasDuplicateObjects: false });
}

/** The kept data under the draft's names, so that a node's masked values follow it through a rename. */
export function underNamesOf(data: Fields, kept: Fields): Fields {
  const addressOf = ({ type, url, bucket, endpoint }: Fields): string => JSON.stringify([type, url, bucket, endpoint]);
  const [now, before] = [nodesOf(data), nodesOf(kept)];
  const lacks = (nodes: typeof now, one: (typeof now)[number]): boolean =>
    !nodes.some(({ section, name }) => section === one.section && name === one.name);
  const result = structuredClone(kept);
  const gone = before.filter((node) => lacks(now, node));
  for (const { section, name, fields } of now.filter((node) => lacks(before, node))) {
    const [earlier, other] = gone.filter(
      (node) => node.section === section && addressOf(withoutCredentials(node.fields)) === addressOf(fields),
    );
    if (earlier && !other) Object.assign(result[section] as Fields, { [name]: earlier.fields });
  }
  return result;
}
