import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { given } from './client.ts';
import { addAlertCommands, addSettingCommands, addTokenCommands } from './commands/admin.ts';
import { addChainCommands } from './commands/chain.ts';
import { addDashboardCommand } from './commands/dashboard.ts';
import { addDatasetCommands } from './commands/dataset.ts';
import { retractTo, withStartFlags } from './commands/flags.ts';
import { addHomeCommands } from './commands/home.ts';
import { addMoveCommand } from './commands/move.ts';
import { addPipelineCommands } from './commands/pipeline.ts';
import { addSecretCommands } from './commands/secret.ts';
import { addServerCommands } from './commands/server.ts';
import { addWorkerCommand } from './commands/worker.ts';
import type { RunFlags } from './run/run.ts';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};

const output = (): Option =>
  new Option('-o, --output <format>', 'how to print the result').choices(['table', 'json']).default('table');

// Each command loads its own code, so that none pays for the others' libraries.
export const program = new Command('chainmirror')
  .description('Stream any EVM chain into your own database, right through reorgs and crashes.')
  .version(version, '-v, --version')
  .enablePositionalOptions()
  // The value of a mistyped flag may be a credential.
  .configureOutput({ outputError: (text, write) => write(text.replace(/(unknown option '[^=']*)=.*'/s, "$1'")) })
  .showSuggestionAfterError();

withStartFlags(program.command('run'))
  .description('run one pipeline in the foreground, from where it last was')
  .argument('<file>', "the pipeline's YAML file")
  .option('--start-over', 'send everything again, and retract what is no longer made')
  .addOption(retractTo().conflicts('startOver'))
  .action(async (file: string, flags: RunFlags) => {
    (await import('../engine/instance.ts')).startInstance();
    await (await import('./run/run.ts')).run(file, flags);
  });

program
  .command('sql')
  .description('query what the lake holds')
  .argument('<query>', 'one SELECT over tables such as base.logs; the table "coverage" lists what there is')
  .addOption(output())
  .action(async (query: string, options: { output: 'table' | 'json' }) =>
    (await import('./datasets/sql.ts')).sql(query, options),
  );

addServerCommands(program);
addWorkerCommand(program);
addMoveCommand(program);
addDashboardCommand(program);
addHomeCommands(program);
addPipelineCommands(program);
addSecretCommands(program.command('secret').description('credentials of sinks'));
addChainCommands(program.command('chain').description('endpoints of chains'));
addAlertCommands(program.command('alerts').description('mail and webhooks about failing pipelines'));
addTokenCommands(program.command('token').description("access to the server's API"));
addSettingCommands(
  program.command('settings').description("times, the lake's size, the mail server and the dashboard's address"),
);
addDatasetCommands(program.command('dataset').description('what a source can read'));

/** Goldsky's global flags may stand anywhere in a command, and `--version` means another thing in some. */
function addGlobalFlags(command: Command): void {
  const flags = [
    ['--token <token>', "the server's token"],
    ['--api-host <url>', "the server's address"],
    ['--apiHost <url>'],
    ['--color'],
    ['--no-color'],
    ['--experimental'],
  ] as const;
  for (const [flag, description] of flags)
    command.addOption(new Option(flag, description).hideHelp(command !== program || !description));
  for (const inner of command.commands) addGlobalFlags(inner);
}
addGlobalFlags(program);
program.hook('preAction', (_, command) => {
  const { token, apiHost } = command.optsWithGlobals();
  Object.assign(given, { token, apiHost });
});
