import { type Command, Option } from 'commander';
import { critical } from '../base/errors.ts';
import { addChainCommands } from './chain-commands.ts';
import { call } from './client.ts';
import { orphaned, restarted } from './in-use.ts';
import { type Printing, show, showTable, withOutput } from './output.ts';
import { askSecret, askText, orAsk } from './prompts.ts';

/** Older Goldsky guides give the type as a flag, and not in the JSON. */
function withType(value: string, type: string | undefined): string {
  return type && /^\s*\{/.test(value) && !/"type"\s*:/.test(value)
    ? value.replace('{', () => `{"type":${JSON.stringify(type)},`)
    : value;
}

export const askSecretValue = (): Promise<string> =>
  askSecret("Its value: a URL such as postgres://user:password@host/database, or Goldsky's JSON");

function addSecrets(secret: Command): void {
  withOutput(secret.command('create'))
    .description('make a secret')
    .argument('[name]')
    .option('--name <name>', 'letters, digits and underscores')
    .option('--value <value>', "Goldsky's JSON, or a connection URL; asked for if left out")
    .option('--description <text>', 'a note for people')
    .addOption(new Option('--type <type>').hideHelp())
    .action(
      async (
        typed: string | undefined,
        options: Printing & { name?: string; value?: string; description?: string; type?: string },
      ) => {
        const name = await orAsk(typed ?? options.name, '--name', () => askText("The secret's name"));
        const value = withType(await orAsk(options.value, '--value', askSecretValue), options.type);
        const made = await call('createSecret', { name, value, description: options.description });
        await show(options, made, () => [`Made the secret ${made.name}.`]);
      },
    );
  withOutput(secret.command('list'))
    .description('list the secrets, without their values')
    .action(async (options: Printing) =>
      showTable(
        options,
        await call('listSecrets', {}),
        {
          Name: (row) => row.name,
          Type: (row) => row.type,
          Variant: (row) => row.variant,
          Description: (row) => row.description,
          'Created At': (row) => row.created_at,
        },
        'There are no secrets.',
      ),
    );
  withOutput(secret.command('reveal <name>'))
    .description("print a secret's value")
    .action(async (name: string, options: Printing) => {
      const revealed = await call('revealSecret', { name });
      await show(options, revealed, () => [revealed.value]);
    });
  withOutput(secret.command('test <name>'))
    .description('connect with a secret, and say what is wrong: host, TLS, password or permission')
    .option('--sink <type>', 'the type of sink that it is for, where its value does not tell')
    .action(async (name: string, options: Printing & { sink?: string }) => {
      const tried = await call('testSecret', { name, sink: options.sink });
      await show(options, tried, () => [tried.found]);
    });
  withOutput(secret.command('update <name>'))
    .description('change a secret; the pipelines that use it restart')
    .option('--value <value>', 'the new value')
    .option('--description <text>', 'a note for people')
    .action(
      async (name: string, { value, description, ...options }: Printing & { value?: string; description?: string }) => {
        const updated = await call('updateSecret', {
          name,
          description,
          value: description ? value : await orAsk(value, '--value', askSecretValue),
        });
        await show(options, updated, () => [`Changed the secret ${updated.name}.${restarted(updated.pipelines)}`]);
      },
    );
  withOutput(secret.command('delete <name>'))
    .description('delete a secret that no pipeline uses')
    .option('-f, --force', 'also if one does')
    .action(async (name: string, options: Printing & { force?: boolean }) => {
      const deleted = await call('deleteSecret', { name, force: options.force });
      await show(options, deleted, () => [`Deleted the secret ${deleted.name}.${orphaned(deleted.pipelines)}`]);
    });
}

function addTokens(token: Command): void {
  withOutput(token.command('create <name>'))
    .description('make a token, and print it this once')
    .option('--read-only', 'it can change nothing, and reveal no secret')
    .action(async (name: string, options: Printing & { readOnly?: boolean }) => {
      const made = await call('createToken', { name, read_only: options.readOnly });
      await show(options, made, () => [made.token]);
    });
  withOutput(token.command('list'))
    .description('list the tokens')
    .action(async (options: Printing) =>
      showTable(
        options,
        await call('listTokens', {}),
        {
          Name: (row) => row.name,
          Access: (row) => (row.read_only ? 'read' : 'read and write'),
          'Created At': (row) => row.created_at,
        },
        "There is only the home folder's own token.",
      ),
    );
  token
    .command('revoke <name>')
    .description('revoke a token')
    .action(async (name: string) => console.log(`Revoked ${(await call('revokeToken', { name })).name}.`));
}

function addSettings(settings: Command): void {
  withOutput(settings.command('list'))
    .description('list the settings')
    .action(async (options: Printing) =>
      showTable(
        options,
        await call('listSettings', {}),
        { Name: (row) => row.name, Value: (row) => row.value, Meaning: (row) => row.meaning },
        '',
      ),
    );
  const set = async (name: string, value: string | null): Promise<void> => {
    await call('setSetting', { name, value });
    console.log(value === null ? `${name} has its default again.` : `${name} is set.`);
  };
  settings.command('set <name> <value>').description('change a setting, with effect at once').action(set);
  settings
    .command('unset <name>')
    .description("bring back a setting's default")
    .action((name: string) => set(name, null));
}

function addAlerts(alerts: Command): void {
  alerts
    .command('add <address>')
    .description("send alerts to a member's mail address, or to a webhook such as Slack's")
    .action(async (address: string) =>
      console.log(`Alerts go to ${(await call('addRecipient', { address })).name}. Try them: chainmirror alerts test`),
    );
  alerts
    .command('remove <recipient>')
    .description('stop sending alerts there')
    .action(async (name: string) => console.log(`Removed ${(await call('removeRecipient', { name })).name}.`));
  withOutput(alerts.command('recipients'))
    .description('list who gets alerts')
    .action(async (options: Printing) =>
      showTable(
        options,
        await call('listRecipients', {}),
        { Recipient: (row) => row.name, Kind: (row) => row.kind },
        'Nobody gets alerts.',
      ),
    );
  withOutput(alerts.command('list'))
    .description('list the last alerts, and whether they were sent')
    .action(async (options: Printing) =>
      showTable(
        options,
        await call('listAlerts', {}),
        {
          Time: (row) => row.created_at,
          Pipeline: (row) => row.pipeline,
          Alert: (row) => row.kind,
          Recipient: (row) => row.recipient,
          Delivery: (row) => [row.delivery, row.error ?? []].flat().join(': '),
        },
        'There have been no alerts.',
      ),
    );
  withOutput(alerts.command('test'))
    .description('send a trial alert to each recipient')
    .action(async (options: Printing) => {
      const results = await call('tryAlerts', {});
      await showTable(options, results, { Recipient: (row) => row.name, Result: (row) => row.error ?? 'sent' }, '');
      if (results.some(({ error }) => error))
        throw critical('Not every recipient was reached.', {
          hint: 'Check smtp_url (chainmirror settings list) and the webhooks.',
        });
    });
}

export function addStoreCommands(program: Command): void {
  addSecrets(program.command('secret').description('credentials of sinks'));
  addChainCommands(program.command('chain').description('endpoints of chains'));
  addAlerts(program.command('alerts').description('mail and webhooks about failing pipelines'));
  addTokens(program.command('token').description("access to the server's API"));
  addSettings(
    program.command('settings').description("times, the lake's size, the mail server and the dashboard's address"),
  );

  const dataset = program.command('dataset').description('what a source can read');
  withOutput(dataset.command('list'))
    .description('list the datasets')
    .action(async (options: Printing) => (await import('./datasets.ts')).listDatasets(options));
  withOutput(dataset.command('get <name>'), 'yaml')
    .description("show a dataset's columns")
    .option('--version <version>', 'any version has the same columns')
    .action(async (name: string, options: Printing & { version?: string }) =>
      (await import('./datasets.ts')).getDataset(name, options),
    );
  withOutput(dataset.command('check <chain>'))
    .description('check what the lake holds of a chain; exits 1 if faults remain')
    .option('--deep', 'prove everything against receipts roots, which fetches every block')
    .option('--repair', 'fetch again what is wrong; pipelines then mend their sinks')
    .action(async (chain: string, options: Printing) => (await import('./check.ts')).check(chain, options));
  withOutput(dataset.command('checks [chain]'))
    .description('list the results of the last checks')
    .action(async (chain: string | undefined, options: Printing) =>
      (await import('./check.ts')).listChecks(chain, options),
    );
}
