import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { MAX_FILE_BYTES, parseDocument, readDocument } from '../../src/definition/load.ts';
import { DefinitionError } from '../../src/definition/problem.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { edited, load, refusal, SAMPLE, withSinkKeys } from './helpers.ts';

const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');

async function loadDefinition(file) {
  const { data, explain } = await readDocument(file);
  try {
    return toDefinition(data, { cwd: process.cwd() });
  } catch (error) {
    throw error instanceof DefinitionError ? explain(error.problems) : error;
  }
}

describe('files', () => {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-definition-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const saved = (content) => {
    writeFileSync(join(folder, 'p.yaml'), content);
    return loadDefinition(join(folder, 'p.yaml'));
  };

  test('a file saved on Windows loads', async () => {
    expect(await saved(`\uFEFF${SAMPLE.replaceAll('\n', '\r\n')}`)).toEqual(load(SAMPLE));
  });

  test.each([
    ['UTF-16', Buffer.from(`\uFEFF${SAMPLE}`, 'utf16le'), /not UTF-8.*UTF-16/],
    ['UTF-16 with no mark', Buffer.from(SAMPLE, 'utf16le'), /not UTF-8.*UTF-16/],
    ['Latin-1', Buffer.from(edited('public', 'café'), 'latin1'), /p.yaml:21:16: .*not UTF-8/],
    ['too large', `${SAMPLE}#${'x'.repeat(MAX_FILE_BYTES)}`, /larger than 4 MiB/],
    ['too large, with a mark', `\uFEFF${SAMPLE}#${'x'.repeat(MAX_FILE_BYTES)}`, /larger than 4 MiB/],
    ['invalid', edited('from: large', 'from: x'), /p.yaml:20:11: sinks.out.from/],
  ])('a file that is %s is refused', async (_, content, expected) => {
    await expect(saved(content)).rejects.toThrow(expected);
  });

  test('a folder and a missing file are named as such', async () => {
    await expect(loadDefinition(folder)).rejects.toThrow(/is a folder/);
    await expect(loadDefinition(join(folder, 'none.yaml'))).rejects.toThrow(/none.yaml: there is no such file/);
  });
});

test.each([
  ['nothing', '', /1:1: the file is empty/],
  ['only comments', '# later\n', /the file is empty/],
  ['a tab', edited('    from', '\tfrom'), /20:1: .*tab/],
  ['no-break spaces', edited('    secret', '\u00a0\u00a0secret'), /23:1: .*no-break spaces/],
  ['a no-break space after a key', edited('from: ', 'from:\u00a0'), /20:5: .*no-break spaces/],
  ['a code fence', `\`\`\`yaml\n${SAMPLE}\`\`\``, /1:1: .*Markdown/],
  ['a // comment', `// mine\n${SAMPLE}`, /1:1: .*no \/\/ or/],
  ['a duplicate key', withSinkKeys('table: again'), /24:5: the key "table" appears twice/],
  ['two documents', `${SAMPLE}---\n${SAMPLE}`, /24:1: a second document/],
  ['a colon in a value', withSinkKeys('description: for: me'), /24:18: .*holds ": "/],
  ['a tag', edited('public', '!env SCHEMA'), /21:13: .*tag/],
  ['an unknown alias', edited('public', '*schema'), /21:13: .*no anchor/],
  ['a circular alias', 'a: &a [*a]', /1:8: .*inside the value/],
  ['a merge of text', 'a: {<<: b}', /1:5: .*merges maps/],
  ['a __proto__ key', withSinkKeys('schema_override: {__proto__: text}'), /cannot be a key/],
  ['an alias bomb', `a0: &a0 [x]\n${lines(20, (n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`)}`, /expand/],
  [
    'a merge bomb',
    `a0: &a0 {x: 1}\n${lines(14, (n) => `a${n + 1}: &a${n + 1} {<<: [${`*a${n},`.repeat(9)}]}`)}`,
    /expand/,
  ],
  ['deep brackets', '['.repeat(1_000_000), /nested more than 32/],
  ['deep indentation', lines(100, (n) => `${' '.repeat(n)}a:`), /nested more than 32/],
  ['depth through aliases', `a0: &a0 []\n${lines(40, (n) => `a${n + 1}: &a${n + 1} [*a${n}]`)}`, /nested more than 32/],
  ['too many aliases', `a: &a x\nb: [${'*a,'.repeat(1000)}]`, /more than 1000 anchors and aliases/],
  ['too many tokens', `[${'1,'.repeat(500_000)}]`, /more than 200000 YAML tokens/],
  ['too many nodes', `${SAMPLE}${lines(1000, (n) => `  s${n}: {}`)}`, /more than 1000 sinks/],
  ['many problems', `${SAMPLE}${lines(25, (n) => `k${n}: 1`)}`, /p.yaml: and 5 more$/],
])('a file with %s is refused', (_, text, expected) => {
  expect(refusal(text)).toMatch(expected);
});

describe('an offset into SQL', () => {
  /** What the file holds at the place that the message gives for the word "oops". */
  function pointedAt(text) {
    const { data, explain } = parseDocument(text, 'p.yaml');
    const offset = data.transforms.t.sql.indexOf('oops');
    const { message } = explain([{ path: ['transforms', 't', 'sql'], offset, message: 'no such column' }]);
    const [, line, column] = /^p.yaml:(\d+):(\d+): /.exec(message);
    return { message, found: text.split(/\r?\n/)[line - 1].slice(column - 1) };
  }

  test.each([
    ['plain', 'SELECT a,\n      b, oops'],
    ['single-quoted', "'SELECT ''a'',\n\n      oops'"],
    ['double-quoted', '"SELECT \\"a\\",\\n\\t\\u00e9\\x20\\U0001F600 \\\n      \\\\ oops"'],
    ['literal', '|  # a note\n      SELECT 😀,\n\n        oops\n'],
    ['folded', '>-\n\n      SELECT a,\n      b,\n        oops\n'],
    ['anchored', '&q |\n      SELECT oops\n'],
  ])('is found in a %s scalar', (_, scalar) => {
    for (const lineEnd of ['\n', '\r\n']) {
      const { message, found } = pointedAt(`transforms:\n  t:\n    sql: ${scalar}`.replaceAll('\n', lineEnd));
      expect(found).toMatch(/^oops/);
      const [, shownLine, caretLine] = message.split('\n');
      expect(shownLine.slice(caretLine.indexOf('^'))).toMatch(/^oops/);
    }
  });

  test('is found through an alias and a merge', () => {
    expect(pointedAt('q: &q SELECT oops\nb: &b {sql: *q}\ntransforms: {t: {<<: *b}}').found).toBe('oops');
  });

  test('past the end points after the last word', () => {
    const problem = { path: ['transforms', 'large', 'sql'], offset: 999, message: 'ends early' };
    expect(parseDocument(SAMPLE, 'p.yaml').explain([problem]).message).toMatch(/^p.yaml:16:29: /);
  });

  test('is found however the YAML library writes the query', () => {
    const part = fc.array(fc.constantFrom('a', 'word', ' ', '\n', '\t', "'", '"', '\\', '#', ': ', 'é', '😀', '\x07'), {
      maxLength: 40,
    });
    const style = fc.constantFrom('PLAIN', 'QUOTE_SINGLE', 'QUOTE_DOUBLE', 'BLOCK_LITERAL', 'BLOCK_FOLDED');
    const property = fc.property(part, part, style, (before, after, defaultStringType) => {
      const sql = `S${before.join('')} oops ${after.join('')}`;
      const options = { defaultStringType, defaultKeyType: 'PLAIN', lineWidth: 40 };
      expect(pointedAt(stringify({ transforms: { t: { sql } } }, options)).found).toMatch(/^o/);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('secrets stay out of errors', () => {
  const url = 'postgres://me:hunter2@db.example/app';
  const asJson = (text) => JSON.stringify(parseDocument(text, 'p.yaml').data);

  test.each([
    ['a URL as secret name', edited('MY_DB', url)],
    ['a password with a space', edited('MY_DB', '"postgres://me:a hunter2@db.example/app"')],
    ['libpq keywords', edited('MY_DB', 'host=db password=hunter2')],
    ['secret JSON', edited('MY_DB', '{"type": "jdbc", "password": "hunter2"}')],
    ['one line of JSON', asJson(edited('MY_DB', url))],
    ['an unknown key', withSinkKeys('password: hunter2')],
    ['a URL as key', withSinkKeys(`${url}: 1`)],
    ['a URL as input', edited('from: large', `from: ${url}`)],
    ['a URL as table', edited('large_transfers', `${url}/${'x'.repeat(60)}`).replace('table', 'tabel')],
    ['an endpoint as dataset', edited('base.erc20_transfers', 'https://node.example/v3/hunter2')],
    ['a comment', edited('from: large', 'from: lage # hunter2')],
    ['inline headers', withSinkKeys('headers: {Authorization: Bearer hunter2, from: hunter2}')],
    ['a header out of line', withSinkKeys('headers:\nX-Key: hunter2')],
    ['a header after a tab', `${withSinkKeys('headers:')}\tX-Key: hunter2`],
    ['a header twice', withSinkKeys('headers:\n  X-Key: a\n  X-Key: hunter2')],
    ['a header read as an alias', withSinkKeys('headers:\n  X-Key: *hunter2')],
    ['a header read as a tag', withSinkKeys('headers:\n  X-Key: !hunter2')],
    ['a header with an open quote', withSinkKeys('headers:\n  X-Key: "hunter2').trimEnd()],
  ])('%s', (_, text) => {
    expect(refusal(text)).not.toContain('hunter2');
  });

  test('a URL in a line of SQL', () => {
    const { explain } = parseDocument(edited('id, amount', "f('https://x.example/?key=hunter2'), oops"), 'p.yaml');
    const { message } = explain([{ path: ['transforms', 'large', 'sql'], offset: 44, message: 'no such column' }]);
    expect(message.split('\n').slice(1)).toEqual([
      "  14 |       SELECT f('https://***'), oops",
      '     |                                ^',
    ]);
  });
});
