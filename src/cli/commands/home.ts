import { rmSync, writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { openHome } from '../../storage/home.ts';
import { callAt, given } from '../client.ts';
import { askSecret, askText, orAsk } from '../terminal/prompts.ts';

/** Which server a home's commands go to, and its backups. */
export function addHomeCommands(program: Command): void {
  program
    .command('login')
    .description('have commands go to a remote server; give its token with --token')
    .argument('[url]')
    .action(async (typed: string | undefined) => {
      const url = await orAsk(typed ?? given.apiHost ?? process.env.CHAINMIRROR_URL, "The server's URL", () =>
        askText("The server's URL"),
      );
      const token = await orAsk(given.token ?? process.env.CHAINMIRROR_TOKEN, '--token', () => askSecret('Its token'));
      await callAt({ url, token, isLocal: false }, 'serverStatus', {});
      writeFileSync(openHome(process.env).login, JSON.stringify({ url, token }), { mode: 0o600 });
      console.log(`Commands now go to ${new URL(url).origin}.`);
    });

  program
    .command('logout')
    .description('forget the remote server')
    .action(() => {
      rmSync(openHome(process.env).login, { force: true });
      console.log("Commands now go to this home folder's server.");
    });

  program
    .command('backup')
    .description('copy the home folder as it is now, while the server runs')
    .argument('<folder>', 'a new or empty folder')
    .option('--without-lake', 'leave out the chain data, which can be fetched again')
    .action(async (folder: string, options: { withoutLake?: boolean }) => {
      const [{ backUp }, { openStore }] = await Promise.all([
        import('../../control/home/backup.ts'),
        import('../../control/store.ts'),
      ]);
      const path = await backUp(await openStore(openHome(process.env), process.env), folder, !options.withoutLake);
      console.log(`The backup is in ${path}. It holds the key to your secrets, so keep it as safe as they are.`);
    });

  program
    .command('restore')
    .description("put a backup in place of the home folder's state; the server must be stopped")
    .argument('<folder>')
    .option('-f, --force', 'set aside the state that is there')
    .action(async (folder: string, options: { force?: boolean }) => {
      const aside = await (await import('../../control/home/backup.ts')).restore(
        openHome(process.env),
        folder,
        options.force ?? false,
      );
      console.log(
        `Restored.${aside ? ` The earlier state is in ${aside}.` : ''} Start the server: chainmirror server start`,
      );
    });
}
