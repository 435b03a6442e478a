import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { edited } from '../../src/control/drafts/edits.ts';
import { maskedText } from '../../src/control/drafts/kept-text.ts';
import { graphOf } from '../../src/control/drafts/outline.ts';
import { nodesOf, readDraft } from '../../src/control/drafts/reading.ts';
import { referencesIn, renamedIn } from '../../src/control/drafts/sql-names.ts';
import { withoutCredentials } from '../../src/control/secrets/masking.ts';
import { needs, referenceDir } from '../support/skip.ts';

const MODERN = `# head
name: demo   # beside name
apiVersion: 3

sources:
    # above logs
    logs:
        dataset_name: base.logs # beside dataset
        address:
          - 0x833589fcd6edb6e08f4c7c32d4f71b54bda02913 # USDC
          - 0x4200000000000000000000000000000000000006 # WETH
            # far in
transforms:
  slim:
    sql: >- # beside sql
      SELECT id,
      address FROM logs
    primaryKey: id
sinks:
  out: {type: print, from: slim} # beside out
  table:
    type: postgres
    from: slim
    description:
# tail
`;

const LEGACY = `# head
name: old
definition:
  sources:
  - referenceName: base.logs # beside source
    type: dataset
  transforms: []
  sinks:
  # above sink
  - type: postgres
    sourceStreamName: base.logs
    schema: public
    table: logs
  -
    referenceName: second
    type: print
    sourceStreamName: base.logs
`;

const SHARED = `name: shared
sources:
  logs: { dataset_name: &set base.logs }
  again: { dataset_name: *set }
sinks:
  one: &common
    type: webhook
    from: logs
    url: https://example.invalid/a
    headers: &headers
      Accept: json
  two:
    <<: *common
    url: https://example.invalid/b
  three: *common
  four: { type: webhook, from: again, headers: *headers }`;

const EXAMPLES = readdirSync('examples').map((file) => readFileSync(`examples/${file}`, 'utf8'));
const JSON_TEXT = JSON.stringify(readDraft(MODERN).written, null, 2);

const edit = (text, ...edits) => edited(readDraft(text), edits).text;
const at = (section, name) => ({ section, name });
const set = (node, key, value) => ({ kind: 'set', node, key, value });
const rename = (node, to) => ({ kind: 'rename', node, to });

describe('an edit of a draft', () => {
  test('changes its own characters, and no others', () => {
    expect(edit(MODERN, set(null, 'name', 'other'))).toBe(MODERN.replace('demo', 'other'));
    expect(edit(MODERN, set(at('transforms', 'slim'), 'primary_key', 'address'))).toBe(
      MODERN.replace('primaryKey: id', 'primaryKey: address'),
    );
    expect(edit(MODERN, set(at('sinks', 'out'), 'sample_every', 5))).toBe(
      MODERN.replace('slim}', 'slim, "sample_every":5}'),
    );
    expect(edit(MODERN, set(at('sources', 'logs'), 'address', ['0x4200000000000000000000000000000000000006']))).toBe(
      MODERN.replace(/.*USDC\n/, ''),
    );
    expect(edit(MODERN, set(at('transforms', 'slim'), 'sql', 'SELECT 1\nFROM logs'))).toContain(
      '    sql: |- # beside sql\n      SELECT 1\n      FROM logs\n    primaryKey',
    );
  });

  test('writes in the dialect of the text', () => {
    const added = { kind: 'add', node: at('transforms', 'slim'), fields: { sql: 'SELECT id FROM base.logs' } };
    const text = edit(LEGACY, added, rename(at('sources', 'base.logs'), 'logs'));
    expect(readDraft(text).written.definition).toMatchObject({
      sources: [{ referenceName: 'logs', dataset_name: 'base.logs' }],
      transforms: [{ referenceName: 'slim', sql: 'SELECT id FROM logs' }],
      sinks: [{ sourceStreamName: 'logs' }, { sourceStreamName: 'logs' }],
    });
  });

  test('is refused for a name that is taken, in any letter case', () => {
    expect(() => edit(MODERN, rename(at('transforms', 'slim'), 'LOGS'))).toThrow('Another node is named "LOGS"');
  });

  const text = fc.oneof(
    fc.constantFrom(
      '0xAb',
      '007',
      'true',
      'a: b',
      '# no',
      'a\nb',
      'a\nb\n',
      ' a\n\n  b\n\n',
      '- x',
      '*x',
      "it's",
      '$&',
      '\n',
    ),
    fc.string({ unit: fc.constantFrom(...'ab #:\n"\'-{,é') }),
  );
  const value = fc.oneof(
    text,
    fc.constant(null),
    fc.nat(),
    fc.array(text, { maxLength: 3 }),
    fc.dictionary(fc.constantFrom('A', 'Accept', 'b c'), text, { noNullPrototype: true }),
  );
  const step = fc.record({
    kind: fc.constantFrom('set', 'set', 'set', 'add', 'remove', 'rename'),
    pick: fc.nat(),
    key: fc.constantFrom('description', 'address', 'headers', 'table', 'url', 'primary_key', 'script'),
    name: fc.constantFrom('n', 'order', 'a.b', 'Two Words', 'é'),
    value,
  });
  const given = (fields) => Object.fromEntries(Object.entries(fields).filter(([, own]) => own !== null));
  const model = ({ data }) =>
    Object.fromEntries(nodesOf(data).map(({ section, name, fields }) => [`${section}/${name}`, given(fields)]));
  const edges = ({ data }) => graphOf(data).flatMap(({ name, inputs }) => inputs.map((input) => [input, name]));
  const comments = (own) => own.match(/# (head|tail|above \w+|far in)|^# .*/gm) ?? [];

  test('gives just the data that was asked for, and keeps comments and order', () => {
    const texts = fc.oneof(
      fc.constantFrom(MODERN, LEGACY, SHARED, JSON_TEXT),
      fc.constantFrom(MODERN, LEGACY, SHARED, ...EXAMPLES),
    );
    const property = fc.property(texts, fc.array(step, { minLength: 1, maxLength: 6 }), (start, steps) => {
      let draft = readDraft(start);
      for (const [index, { kind, pick, key, value, ...rest }] of steps.entries()) {
        const nodes = nodesOf(draft.data);
        if (nodes.length === 0) return;
        const { section, name } = nodes[pick % nodes.length];
        const [node, id, fresh, wanted] = [at(section, name), `${section}/${name}`, rest.name + index, model(draft)];
        const newSection = ['sources', 'transforms', 'sinks'][pick % 3];
        const fields = given({ dataset_name: 'base.logs', [key]: value });
        const one = {
          set: set(node, key, value),
          add: { kind, node: at(newSection, fresh), fields },
          remove: { kind, node },
          rename: rename(node, fresh),
        }[kind];
        const next = readDraft(edited(draft, [one]).text);
        if (kind === 'set') wanted[id] = given({ ...wanted[id], [key]: value });
        if (kind === 'add') wanted[`${newSection}/${fresh}`] = fields;
        if (kind === 'remove') delete wanted[id];
        if (kind === 'rename') {
          expect(Object.keys(model(next))).toEqual(
            Object.keys(wanted).map((own) => (own === id ? `${section}/${fresh}` : own)),
          );
          const renamed = (own) => (own === name ? fresh : own);
          expect(edges(next).map((edge) => edge.map(renamed))).toEqual(edges(draft).map((edge) => edge.map(renamed)));
        } else {
          expect(model(next)).toEqual(wanted);
          expect(Object.keys(model(next)).filter((own) => own in model(draft))).toEqual(
            Object.keys(model(draft)).filter((own) => own in wanted),
          );
        }
        if (kind !== 'remove') expect(comments(next.text)).toEqual(comments(draft.text));
        draft = next;
      }
    });
    fc.assert(property, { seed: 7, numRuns: 300 });
  });
});

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).test(
  "renaming each node of Goldsky's files keeps its edges and its comments",
  () => {
    const folder = join(referenceDir, 'pipelines');
    const drafts = readdirSync(folder, { recursive: true })
      .filter((file) => /\.(ya?ml|json)$/.test(file))
      .flatMap((file) => {
        try {
          return readDraft(readFileSync(join(folder, file), 'utf8'));
        } catch {
          // A few are broken as published.
          return [];
        }
      });
    expect(drafts.length).toBeGreaterThan(20);
    const edges = ({ data }) =>
      graphOf(data).map(({ name, inputs }) => [name, ...inputs].join().replaceAll('new_', ''));
    for (const draft of drafts) {
      const renamed = edited(
        draft,
        nodesOf(draft.data).map((node) => rename(node, `new_${node.name}`)),
      );
      expect(edges(renamed), draft.text).toEqual(edges(draft));
      expect(renamed.text.match(/^ *#.*/gm), draft.text).toEqual(draft.text.match(/^ *#.*/gm));
      expect(withoutCredentials(readDraft(maskedText(draft)).data)).toEqual(withoutCredentials(draft.data));
    }
  },
);

test.each([
  ['SELECT a, b FROM logs l, x JOIN "Y z" ON true', ['logs', 'x', 'y z']],
  ["SELECT extract(year FROM logs), 'FROM logs' FROM base.logs -- FROM logs", ['base.logs']],
  ['SELECT a IS DISTINCT FROM logs FROM `base.logs` CROSS JOIN UNNEST(t) AS u', ['base.logs']],
  ['WITH logs AS (SELECT * FROM logs) SELECT * FROM logs UNION ALL SELECT a, b FROM (SELECT * FROM x)', ['logs', 'x']],
  ["SELECT 'é' FROM x WHERE dynamic_table_check('Pools', a) GROUP BY a, logs", ['x', 'pools']],
])('%s reads %j', (sql, names) => expect(referencesIn(sql).map(({ name }) => name)).toEqual(names));

test('a rename in SQL leaves columns, texts and qualifiers working', () => {
  expect(renamedIn("SELECT logs, 'é logs' FROM LOGS", 'logs', 'order')).toBe(`SELECT logs, 'é logs' FROM "order"`);
  expect(renamedIn('SELECT logs.id FROM logs WHERE true', 'logs', 'raw')).toBe(
    'SELECT logs.id FROM raw AS logs WHERE true',
  );
  expect(renamedIn("dynamic_table_check('pools', a)", 'pools', "o'clock")).toBe("dynamic_table_check('o''clock', a)");
});

test('a masked text holds no credential, in a value or in a comment', () => {
  const masked = maskedText(
    readDraft(`# Transfers. The key column is id; primary_key: id
# author: me; token: USDC; token: 0x4200000000000000000000000000000000000006
# key: SECRET0000000000000
# psql postgres://me:SECRET1@db/x
name: hooks
sinks:
  one:
    <<: { headers: { Old: SECRET2 } }
    URL: https://example.invalid/a?key=SECRET3 # was https://example.invalid/a?key=SECRET4
    signingSecret: >
      SECRET5
    Headers:
      # Authorization: Bearer SECRET6
      # X-Own: SECRET7
      Own: SECRET8-long # rotate SECRET8-long soon
      Kept: Bearer \${TOKEN}
    script: |
      # token: stays
    # url: https://example.invalid/SECRET9
    sql: |
      SELECT fetch_abi('https://example.invalid/SECRET10')
      FROM logs -- https://docs.invalid/logs
`),
  );
  expect(masked).not.toContain('SECRET');
  for (const kept of [
    '# Transfers. The key column is id; primary_key: id',
    'me; token: USDC; token: 0x4200',
    'Bearer ${',
    '# token: stays',
    'rotate *** soon',
    "')\n      FROM logs -- https://docs.invalid/logs\n",
  ])
    expect(masked).toContain(kept);
  expect(readDraft(masked).data.sinks.one.signing_secret).toBe('***');
});
