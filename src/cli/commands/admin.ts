import type { Command } from 'commander';
import { critical } from '../../base/errors.ts';
import { call } from '../client.ts';
import { type Printing, show, showTable, withOutput } from '../terminal/output.ts';

export function addTokenCommands(token: Command): void {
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

export function addSettingCommands(settings: Command): void {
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

export function addAlertCommands(alerts: Command): void {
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
