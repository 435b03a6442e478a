import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { addAlertCommands, addSettingCommands, addTokenCommands } from './admin-commands.ts';
import { addChainCommands } from './chain-commands.ts';
import { given } from './client.ts';
import { addDashboardCommand } from './dashboard.ts';
import { addDatasetCommands } from './dataset-commands.ts';
import { retractTo, withStartFlags } from './flags.ts';
import { addHomeCommands } from './home-commands.ts';
import { addMoveCommand } from './move-command.ts';
import { addPipelineCommands } from './pipeline-commands.ts';
import type { RunFlags } from './run.ts';
import { addSecretCommands } from './secret-commands.ts';
import { addServerCommands } from './server-commands.ts';
import { addWorkerCommand } from './worker-command.ts';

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
  .action(async (file: string, flags: RunFlags) => (await import('./run.ts')).run(file, flags));

program
  .command('sql')
  .description('query what the lake holds')
  .argument('<query>', 'one SELECT over tables such as base.logs; the table "coverage" lists what there is')
  .addOption(output())
  .action(async (query: string, options: { output: 'table' | 'json' }) =>
    (await import('./sql.ts')).sql(query, options),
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
