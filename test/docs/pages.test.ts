import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { program } from '../../src/cli/program.ts';
import { workspace } from '../support/program.ts';
import { EXAMPLES, filesIn, PAGES, ROOT, read } from './pages.ts';

const FENCED = /^```(\w*)\n(.*?)^```/gms;
const proseOf = (page) => read(page).replace(FENCED, '');

/** As GitHub names them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

const LINKS = PAGES.flatMap(linksOf);

test('every link leads to a file, and to a heading of it', () => {
  const leads = ({ target, anchor }) =>
    existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
  expect(LINKS.filter((link) => !leads(link))).toEqual([]);
});

test('a link from another page leads to every page and example', () => {
  const reached = LINKS.filter(({ page, target }) => page !== target).map(({ target }) => target);
  expect([...PAGES, ...EXAMPLES].filter((path) => !reached.includes(path) && path !== 'README.md')).toEqual([]);
});

test("each page or example that the program's messages name exists", () => {
  const named = filesIn('src', /\.ts$/).flatMap(
    (file) => read(file).match(/(docs|examples)\/[\w/-]+\.(md|yaml)/g) ?? [],
  );
  expect(named).toContain('docs/functions.md');
  expect(named.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test('each file or folder of the code that a page names exists', () => {
  const named = PAGES.flatMap((page) => read(page).match(/(?<=`)(src|test|web|scripts|deploy)\/[^` ]*(?=`)/g) ?? []);
  expect(named).toContain('test/docs/tables.ts');
  expect(named.filter((path) => !path.includes('NAME') && !existsSync(join(ROOT, path)))).toEqual([]);
});

/** What is wrong with the words after `chainmirror`, if anything. */
function faultIn(words, command = program) {
  const inner = command.commands.find((one) => [one.name(), ...one.aliases()].includes(words[0]));
  if (inner) return faultIn(words.slice(1), inner);
  if (command.commands.length > 0 && /^[a-z]/.test(words[0] ?? '')) return `no command ${words[0]}`;
  const flags = ['--help', ...command.options.flatMap(({ long, short }) => [long, short])];
  const unknown = words.find((word) => word.startsWith('-') && !flags.includes(word));
  return unknown && `no flag ${unknown}`;
}

test('every command that a page or an example shows exists, with its flags', () => {
  const shown = [...PAGES, ...EXAMPLES].flatMap((path) =>
    [...read(path).matchAll(/(?:^#? {3,}(?:\$ )?|`)chainmirror ([^`"'#|\n]+)/gm)].map(([, line]) => ({ path, line })),
  );
  expect(shown.length).toBeGreaterThan(50);
  const judged = shown.map((one) => ({ ...one, fault: faultIn(one.line.trim().split(/ +/)) }));
  expect(judged.filter(({ fault }) => fault)).toEqual([]);
});

/** A block may show only some sections of a file. The others are made up, around a source named `transfers`. */
function completed(text) {
  const shown = parse(text);
  if (shown.name) return text;
  const { transforms = {}, sinks } = text.startsWith(' ') ? { sinks: shown } : shown;
  const sinkOf = (from) => [`${from}_sink`, { type: 'blackhole', from }];
  return {
    name: 'shown',
    apiVersion: 3,
    sources: { transfers: { dataset_name: 'base.erc20_transfers' } },
    transforms,
    sinks: sinks ?? Object.fromEntries(Object.keys(transforms).map(sinkOf)),
  };
}

test('every YAML block and every example is valid', async () => {
  const space = workspace();
  mkdirSync(join(space.folder, 'shown'));
  space.write('event Swap(address indexed sender, int256 amount0, int256 amount1)', 'UniswapV3Pool.json');
  const blocks = PAGES.flatMap((page) =>
    [...read(page).matchAll(FENCED)].flatMap(([, language, text]) => (language === 'yaml' ? [[page, text]] : [])),
  );
  const files = [...blocks, ...EXAMPLES.map((path) => [path, read(path)])].map(([path, text], index) =>
    space.write(completed(text), `shown/${path.replaceAll('/', '-')}-${index}.yaml`),
  );
  const verdicts = JSON.parse((await space.run('pipeline', 'validate', 'shown', '--output', 'json')).stdout);
  expect(verdicts.flatMap(({ error }) => error ?? [])).toEqual([]);
  expect(verdicts.map(({ file }) => file)).toEqual(files.sort());
});
