// The commands that check a definition, or make a pipeline of one.

import { type Command, Option } from 'commander';
import { critical } from '../../base/errors.ts';
import { type ApplyFlags, applyFile } from '../pipelines/changing.ts';
import type { DefinitionFlags } from '../pipelines/create.ts';
import { inspect } from '../pipelines/watching.ts';
import { type Printing, withOutput } from '../terminal/output.ts';
import { accepting, FROM_SNAPSHOT, toStatus, WAIT, withStartFlags } from './flags.ts';

function requireFile(...files: (string | undefined)[]): string {
  const file = files.find(Boolean);
  if (!file) throw critical('No file is given.', { hint: "Give the path of the pipeline's YAML file." });
  return file;
}

export function addApplying(group: Command): void {
  withStartFlags(
    accepting(
      withOutput(group.command('apply [file]')),
      '-f, --file <file>',
      '--skip-transform-validation',
      '--skip-validation',
    ),
  )
    .description('create or update a pipeline from a whole or a partial file')
    .option('--status <status>', "ACTIVE, INACTIVE or PAUSED, in place of the file's", toStatus)
    .option(...FROM_SNAPSHOT)
    .option('--dry-run', 'only print what would change, and what it would cost')
    .option(...WAIT)
    .option('-i, --inspect', 'then show rows as they pass')
    .action(async (file: string | undefined, flags: ApplyFlags & { file?: string; inspect?: boolean }) => {
      const name = await applyFile(requireFile(file, flags.file), flags);
      if (flags.inspect && !flags.dryRun) await inspect(name, {});
    });
  accepting(
    withOutput(group.command('validate [file]')),
    '-f, --file <file>',
    '--definition-path <file>',
    '--definition <text>',
  )
    .description('check a file, or each in a folder, with no server and no network')
    .action(
      async (
        file: string | undefined,
        flags: Printing & { file?: string; definitionPath?: string; definition?: string },
      ) =>
        (await import('../pipelines/validate.ts')).validate(
          flags.definition ? { text: flags.definition } : requireFile(file, flags.file, flags.definitionPath),
          flags,
          Boolean(flags.definition ?? flags.definitionPath),
        ),
    );
}

function addAbiFlags(create: Command): void {
  const unlessDefined = (flag: string, description: string): Option =>
    new Option(flag, description).conflicts(['definition', 'definitionPath']);
  create
    .addOption(unlessDefined('--abi <path or URL>', "make a table of each of a contract's events"))
    .addOption(unlessDefined('--event <names...>', 'only of these'))
    .addOption(unlessDefined('--address <addresses...>', 'the contracts; by default, all that emit those events'))
    .addOption(unlessDefined('--chain <name>', 'the chain to read'))
    .addOption(unlessDefined('--secret <name>', 'the secret of the Postgres database to write to').conflicts('sqlite'))
    .addOption(unlessDefined('--sqlite <file>', 'the SQLite file to write to'));
}

export function addCreating(group: Command): void {
  for (const verb of ['create', 'update'] as const) {
    const command = withStartFlags(withOutput(group.command(`${verb} <name>`, { hidden: verb === 'update' })));
    accepting(
      command,
      '--resourceSize <size>',
      '--use-dedicated-ip',
      '--skip-transform-validation',
      '--save-progress <boolean>',
      '--use-latest-snapshot <boolean>',
    )
      .description('make a pipeline by answering questions, or from an ABI; save it as <name>.yaml and apply it')
      .option('--resource-size <size>', 'its budget of threads and memory')
      .option('--definition <text>', 'sources, transforms and sinks, in place of the questions')
      .option('--definition-path <file>', 'the same, from a file')
      .option('--description <text>', 'a note for people')
      .option('--status <status>', 'ACTIVE, INACTIVE or PAUSED', toStatus)
      .action(async (name: string, flags: DefinitionFlags) =>
        (await import('../pipelines/create.ts'))[verb](name, flags),
      );
    if (verb === 'create') addAbiFlags(command);
  }
}
