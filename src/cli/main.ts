#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { describeFailure } from './failure.ts';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

// Read when DuckDB loads. With an arena for each thread, its allocator would hold a third more memory.
process.env.DUCKDB_JE_MALLOC_CONF ??= 'narenas:1,oversize_threshold:0';

const output = (): Option =>
  new Option('-o, --output <format>', 'how to print the result').choices(['table', 'json']).default('table');

// Each command loads its own code, so that none pays for the others' libraries.
const program = new Command('chainmirror')
  .description('Stream any EVM chain into your own database, right through reorgs and crashes.')
  .version(version, '-v, --version')
  .showSuggestionAfterError();

program
  .command('run')
  .description('run one pipeline in the foreground, from where it last was')
  .argument('<file>', "the pipeline's YAML file")
  .option('--start-over', 'send everything again, from the start')
  .action(async (file: string, options: { startOver?: boolean }) => (await import('./run.ts')).run(file, options));

program
  .command('sql')
  .description('query what the lake holds')
  .argument('<query>', 'one SELECT over tables such as base.logs; the table "coverage" lists what there is')
  .addOption(output())
  .action(async (query: string, options: { output: 'table' | 'json' }) =>
    (await import('./sql.ts')).sql(query, options),
  );

program
  .command('pipeline')
  .description('work with pipeline files')
  .command('validate')
  .description('check a file, with no network, and show what it would fetch and write')
  .argument('<file>', "the pipeline's YAML file")
  .addOption(output())
  .action(async (file: string, options: { output: 'table' | 'json' }) =>
    (await import('./validate.ts')).validate(file, options),
  );

function fail(error: unknown): never {
  process.stderr.write(`${describeFailure(error)}\n`);
  process.exit(1);
}

process.on('uncaughtException', fail);
// Whoever writes sees the failure in its own callback; a reader that left early is no crash.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

await program.parseAsync().catch(fail);
// A node that never finishes closing a socket must not keep the process alive.
process.stdout.write('', () => process.exit());
