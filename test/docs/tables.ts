// The manual's reference tables, each made from the code that it describes.
import * as z from 'zod';
import { GIB } from '../../src/base/units.ts';
import { KNOWN_CHAINS } from '../../src/chain/known-chains.ts';
import { program } from '../../src/cli/program.ts';
import { SETTINGS } from '../../src/control/settings.ts';
import { DATASETS } from '../../src/datasets/datasets.ts';
import { NODE_SCHEMAS, pipelineSchema } from '../../src/definition/schema.ts';
import { COMMON_KEYS } from '../../src/definition/sink-types/common-keys.ts';
import { askedBy, DEFAULT_SIZE, SIZE_NAMES } from '../../src/definition/sizes.ts';
import { createMetrics } from '../../src/server/metrics.ts';
import { OPERATIONS } from '../../src/server/operations.ts';
import { onlyReads, ROUTES } from '../../src/server/routes.ts';
import { describeForm, formsOf } from '../../src/transforms/functions/forms.ts';
import { FUNCTION_TABLES, FUNCTIONS } from '../../src/transforms/functions/functions.ts';
import { PURE_FUNCTIONS } from '../../src/transforms/functions/names.ts';

const code = (text) => `\`${text}\``;
const codes = (texts) => texts.map(code).join(', ');
/** Descriptions are plain text, in which Markdown would take `<name>` for a tag. */
const prose = (text) => text.replace(/<(?=\w)/g, '\\<');
const sentence = (text) => prose(text.replace(/^[a-z]+\b(?![_.])/, (word) => word[0].toUpperCase() + word.slice(1)));

function table(head, rows) {
  const line = (cells) =>
    `|${cells.map((cell) => ` ${String(cell).replaceAll('|', '\\|')} `.replace(/^ +$/, ' ')).join('|')}|`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups];
}

/** Each part of a pipeline file that has keys. A sink's own leave out those that every sink takes. */
export const KEYED_PARTS = {
  pipeline: pipelineSchema,
  ...NODE_SCHEMAS.sources,
  ...NODE_SCHEMAS.transforms,
  sink: z.object(COMMON_KEYS),
  ...Object.fromEntries(
    Object.entries(NODE_SCHEMAS.sinks).map(([type, schema]) => [
      type,
      schema.omit(Object.fromEntries(Object.keys(COMMON_KEYS).map((key) => [key, true]))),
    ]),
  ),
};

const UNUSED = /^Accepted and not used: (.*)\.$/;

function keysOf(part) {
  const { properties, required = [] } = z.toJSONSchema(KEYED_PARTS[part], { io: 'input' });
  return Object.entries(properties)
    .filter(([key]) => key !== 'type')
    .map(([key, { description }]) => ({
      key,
      description,
      // These two are checked apart from the schema.
      isRequired: required.includes(key) || key === 'sources' || key === 'sinks',
      whyUnused: UNUSED.exec(description)?.[1],
    }));
}

const keys = (part) =>
  table(
    ['Key', 'Meaning'],
    keysOf(part)
      .filter(({ key, whyUnused }) => !whyUnused && (key !== 'description' || part === 'pipeline'))
      .sort((a, b) => b.isRequired - a.isRequired)
      .map(({ key, description, isRequired }) => [
        code(key),
        `${isRequired ? '**Required.** ' : ''}${prose(description)}`,
      ]),
  );

function unusedKeys() {
  const all = Object.keys(KEYED_PARTS).flatMap((part) =>
    keysOf(part).flatMap((one) => (one.whyUnused ? [{ ...one, part }] : [])),
  );
  const placeOf = (parts) =>
    parts.includes('sink')
      ? 'Any source, transform or sink'
      : parts.map((part) => (part === 'pipeline' ? 'The top level' : code(part))).join(', ');
  const uses = groupBy(all, ({ key, whyUnused }) => `${key} ${whyUnused}`).map(([, same]) => ({
    ...same[0],
    place: placeOf(same.map(({ part }) => part)),
  }));
  return table(
    ['Keys', 'Of', 'Why they change nothing'],
    groupBy(uses, ({ place, whyUnused }) => `${place} ${whyUnused}`).map(([, same]) => [
      codes(same.map(({ key }) => key)),
      same[0].place,
      sentence(same[0].whyUnused),
    ]),
  );
}

export const shownCommands = (command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter((inner) => inner.name() !== 'help');

function describeFlag({ flags, description, defaultValue, argChoices, mandatory }) {
  const choices = argChoices ? `: ${codes(argChoices)}` : '';
  const usual = defaultValue === undefined ? '' : `; by default ${code(defaultValue)}`;
  return [code(flags), `${sentence(description)}${choices}${usual}${mandatory ? '. **Required**' : ''}`];
}

const wordsOf = (command) => (command.parent ? [...wordsOf(command.parent), command.name()] : []);

function describeCommand(command) {
  const inner = shownCommands(command).flatMap(describeCommand);
  const flags = command.options.filter(({ hidden, long }) => !hidden && long !== '--output');
  if (inner.length > 0 && flags.length === 0) return inner;
  const operands = command.registeredArguments.map((one) => (one.required ? `<${one.name()}>` : `[${one.name()}]`));
  return [{ usage: code([...wordsOf(command), ...operands].join(' ')), about: command.description(), flags }, ...inner];
}

/** One table: each command's row is followed by a row for each of its flags. */
const commands = (...names) =>
  table(
    ['Command', 'Flag', 'Meaning'],
    names
      .flatMap((name) => describeCommand(program.commands.find((command) => command.name() === name)))
      .flatMap(({ usage, about, flags }) => [
        [usage, '', sentence(about)],
        ...flags.map((flag) => ['', ...describeFlag(flag)]),
      ]),
  );

/** Names that the parser makes of syntax, and that nobody types. */
const BEHIND_SYNTAX =
  /^\W|like_escape$|_on_null$|^map_of$|^to_(centuries|days|decades|hours|microseconds|millennia|milliseconds|minutes|months|quarters|seconds|weeks|years)$/;

function functions(group) {
  const named = [...formsOf(FUNCTION_TABLES[group])]
    .filter(([name]) => !BEHIND_SYNTAX.test(name))
    .map(([name, forms]) => ({ name, forms: codes(forms.map((form) => describeForm('', form))) }));
  return table(
    ['Functions', 'Arguments'],
    groupBy(named, ({ forms }) => forms).map(([forms, same]) => [codes(same.map(({ name }) => name)), forms]),
  );
}

function datasets() {
  const typeName = (type) => (type.kind === 'list' ? `list of ${type.item.kind}` : type.kind);
  const sections = DATASETS.flatMap(({ name, aliases, columns }) => [
    `### ${code(name)}`,
    ...(aliases.length > 0 ? [`Also ${aliases.map(code).join(' or ')}.`] : []),
    table(
      ['Column', 'Type'],
      columns.map((column) => [code(column.name), typeName(column.type)]),
    ),
  ]);
  return sections.join('\n\n');
}

export const TABLES = {
  keys,
  'unused-keys': unusedKeys,
  commands,
  'turbo-commands': () =>
    codes(shownCommands(program.commands.find((command) => command.name() === 'turbo')).map((one) => one.name())),
  functions,
  'plain-functions': () =>
    codes([...PURE_FUNCTIONS].filter((name) => !BEHIND_SYNTAX.test(name) && !FUNCTIONS.has(name)).sort()),
  datasets,
  chains: () =>
    table(
      ['Name', 'Chain id', 'Aliases', 'Notes'],
      KNOWN_CHAINS.map(({ name, id, aliases, repeatsLogIndex }) => [
        code(name),
        id,
        codes(aliases),
        repeatsLogIndex ? 'Log indexes restart in each transaction' : '',
      ]),
    ),
  settings: () =>
    table(
      ['Setting', 'Default', 'Meaning'],
      Object.entries(SETTINGS).map(([name, [usual, meaning]]) => [
        code(name),
        usual ? code(usual) : '',
        meaning.replace(/\w+:\/\/[^\s,]*/g, code),
      ]),
    ),
  sizes: () =>
    table(
      ['`resource_size`', 'Threads', 'Queries at once', 'Memory', 'Rows in a batch'],
      SIZE_NAMES.map((size) => {
        const { threads, queries, memoryBytes, entryRows } = askedBy(size);
        const name = `${code(size)}${size === DEFAULT_SIZE ? ', the default' : ''}`;
        return [name, threads, queries, `${memoryBytes / GIB} GiB`, entryRows.toLocaleString('en-US')];
      }),
    ),
  operations: () =>
    table(
      ['Request', 'Does', 'With a read-only token'],
      Object.entries(ROUTES).map(([name, route]) => [
        code(route.join(' ')),
        sentence(OPERATIONS[name].summary),
        onlyReads(name) ? 'Yes' : 'No',
      ]),
    ),
  metrics: () =>
    table(
      ['Metric', 'Labels', 'Meaning'],
      createMetrics({})
        .getMetricsAsArray()
        .filter(({ name }) => name.startsWith('chainmirror_'))
        .map(({ name, labelNames, help }) => [code(name), codes(labelNames), help]),
    ),
};
