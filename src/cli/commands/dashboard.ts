import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import { openHome } from '../../storage/home.ts';
import { call, findTarget, type Target } from '../client.ts';
import { type Printing, show, withOutput } from '../terminal/output.ts';
import { isInteractive } from '../terminal/prompts.ts';

/** The address of a pipeline's page, or of the list, on the server that has just been called. */
export function pageAddress(pipeline?: string): string {
  const { url } = findTarget(openHome(process.env)) as Target;
  return new URL(pipeline === undefined ? '/' : `/pipelines/${encodeURIComponent(pipeline)}`, url).href;
}

/** The link has been printed, so a machine without a browser is no error. */
async function openBrowser(url: string): Promise<void> {
  const usual = { darwin: ['open'], win32: ['rundll32', 'url.dll,FileProtocolHandler'] }[process.platform as string];
  const [command = 'xdg-open', ...words] = process.env.BROWSER ? [process.env.BROWSER] : (usual ?? []);
  const browser = spawn(command, [...words, url], { detached: true, stdio: 'ignore' });
  await once(browser, 'spawn').catch(() => undefined);
}

export function addDashboardCommand(program: Command): void {
  withOutput(program.command('dashboard'))
    .description('open the dashboard in a browser, signed in')
    .argument('[pipeline]', 'go to the page of this pipeline')
    .option('--no-open', 'only print the link')
    .action(async (typed: string | undefined, options: Printing & { open: boolean }) => {
      const pipeline =
        typed === undefined ? undefined : (await call('pipelineStatus', { name: typed.toLowerCase() })).name;
      const { code, expires_at } = await call('createSignInCode', {});
      // A browser keeps a fragment to itself, so no server or proxy can log it.
      const url = `${pageAddress(pipeline)}#code=${code}`;
      await show(options, { url, expires_at }, () => ['This link signs in one browser, within five minutes:', url]);
      if (options.open && options.output === 'table' && isInteractive()) await openBrowser(url);
    });
}
