// A page asks for a table with <!-- generated: NAME ARGUMENTS --> and <!-- end -->. `npm run docs` fills them in.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { program } from '../../src/cli/program.ts';
import { FUNCTION_TABLES } from '../../src/transforms/functions/functions.ts';
import { PAGES, ROOT, read } from './pages.ts';
import { KEYED_PARTS, shownCommands, TABLES } from './tables.ts';

const GENERATED = /(<!-- generated: (.+?) -->\n).*?(<!-- end -->)/gs;

function tableFor(request) {
  const [name, ...rest] = request.split(' ');
  return TABLES[name](...rest);
}

const filled = (page) =>
  read(page).replace(GENERATED, (_, start, request, end) => `${start}\n${tableFor(request)}\n\n${end}`);

test.for(PAGES.filter((page) => read(page).match(GENERATED)))('%s is current (npm run docs updates it)', (page) =>
  expect(filled(page)).toMatchFileSnapshot(join(ROOT, page)),
);

test('every table, command, group of functions and type of transform or sink is on some page', () => {
  const manual = PAGES.map(filled).join();
  const requests = [...manual.matchAll(GENERATED)].map(([, , request]) => request.split(' '));
  const lacking = (name, wanted) => wanted.filter((one) => !requests.some((r) => r[0] === name && r.includes(one)));
  const commands = shownCommands(program).map((command) => command.name());
  expect(Object.keys(TABLES).flatMap((name) => lacking(name, [name]))).toEqual([]);
  expect(lacking('commands', commands)).toEqual(['turbo']);
  expect(lacking('functions', Object.keys(FUNCTION_TABLES))).toEqual([]);
  // Another spelling of a type has the same table, and a type without keys has none.
  const hasKeys = (part) => TABLES.keys(part).includes('`');
  expect(Object.keys(KEYED_PARTS).filter((part) => hasKeys(part) && !manual.includes(TABLES.keys(part)))).toEqual([]);
});
