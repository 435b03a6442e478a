import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MirrorError } from '../../src/base/errors.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { KNOWN_KEYS } from '../../src/definition/schema.ts';
import { BUILT_IN_NAMES, SHADOWING, seedsOr } from '../support/fuzz.ts';
import { load, SAMPLE } from './helpers.ts';

const PIECES = [
  ...'\n\t\r\0 :-#&*!|>\'"[]{},?%@\\',
  ...['', ': ', '\n  ', '- ', '? ', '---\n', '<<: ', '&a ', '*a ', '!!set ', '!!merge ', '!!str ', 'null', '0x', '😀'],
];

/** Says whether the text loaded; any other outcome than a definition or a placed error fails the test. */
function loads(text) {
  try {
    const definition = load(text);
    expect(JSON.parse(JSON.stringify(definition))).toStrictEqual(definition);
    return true;
  } catch (error) {
    if (!(error instanceof MirrorError)) throw error;
    const line = Number(/^p\.yaml:(\d+):\d+: ./.exec(error.message)?.[1]);
    expect(line).toBeGreaterThan(0);
    expect(line).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
    return false;
  }
}

function expectBothOutcomes(texts) {
  const outcomes = new Set();
  const property = fc.property(texts, (text) => {
    outcomes.add(loads(text));
  });
  for (const seed of seedsOr(1)) fc.assert(property, { seed, numRuns: 1500 });
  expect(outcomes).toEqual(new Set([true, false]));
}

test('a file with mistyped text gives a definition or an error with a line', () => {
  const edit = fc.tuple(fc.noBias(fc.nat(SAMPLE.length)), fc.nat(12), fc.constantFrom(...PIECES));
  const apply = (text, [at, removed, piece]) => text.slice(0, at) + piece + text.slice(at + removed);
  expectBothOutcomes(fc.array(edit, { minLength: 1, maxLength: 4 }).map((edits) => edits.reduce(apply, SAMPLE)));
});

test('a file with any value under any key gives a definition or an error with a line', () => {
  const { data } = parseDocument(SAMPLE, 'p.yaml');
  const parents = [
    [],
    ['sources'],
    ['sinks'],
    ['sources', 'base.transfers'],
    ['transforms', 'large'],
    ['sinks', 'out'],
  ];
  const change = fc.tuple(
    fc.constantFrom(...parents),
    fc.constantFrom(...KNOWN_KEYS, ...BUILT_IN_NAMES, ''),
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(...SHADOWING, ...BUILT_IN_NAMES)),
  );
  const changed = ([parent, key, value]) => {
    const copy = structuredClone(data);
    parent.reduce((node, step) => node[step], copy)[key] = value;
    return JSON.stringify(copy, null, 2);
  };
  expectBothOutcomes(change.map(changed));
  for (const parent of parents)
    for (const key of [...KNOWN_KEYS, 'referenceName']) loads(changed([parent, key, { toString: 1 }]));
});
