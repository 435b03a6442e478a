import { type Command, Option } from 'commander';
import { call } from '../client.ts';
import { type Printing, show, showTable, withOutput } from '../terminal/output.ts';
import { askSecret, askText, orAsk } from '../terminal/prompts.ts';
import { orphaned, restarted } from './in-use.ts';

/** Older Goldsky guides give the type as a flag, and not in the JSON. */
function withType(value: string, type: string | undefined): string {
  return type && /^\s*\{/.test(value) && !/"type"\s*:/.test(value)
    ? value.replace('{', () => `{"type":${JSON.stringify(type)},`)
    : value;
}

export const askSecretValue = (): Promise<string> =>
  askSecret("Its value: a URL such as postgres://user:password@host/database, or Goldsky's JSON");

export function addSecretCommands(secret: Command): void {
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
