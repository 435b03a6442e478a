import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { critical, MirrorError } from '../../base/errors.ts';
import type { OutputOf } from '../../server/operations.ts';
import { type Home, openHome } from '../../storage/home.ts';
import { asService, HOST_COMMAND, HOST_PROGRAM, PROGRAM_FILE, startInBackground, type Word } from '../background.ts';
import { callAt, findServer, findTarget, localTarget, NoServer, type Target } from '../client.ts';
import { type Printing, show, withOutput } from '../terminal/output.ts';

const STOP_MS_MAX = 60_000;

async function statusAt(target: Target | undefined): Promise<OutputOf<'serverStatus'> | null> {
  if (!target) return null;
  return callAt(target, 'serverStatus', {}).catch((error: unknown) => {
    if (error instanceof NoServer) return null;
    throw error;
  });
}

async function runInForeground(home: Home, host: string, port: number | null): Promise<void> {
  const { stop, report } = asService();
  const tell = (word: Word): Promise<void> =>
    new Promise((resolve) => (process.connected ? process.send?.(word, () => resolve()) : resolve()));
  const onReady = (url: string): void => {
    report(`The server is listening at ${url}.`);
    void tell({ url });
  };
  try {
    await (await import('../../server/server.ts')).runServer({
      home,
      host,
      port,
      stop,
      report,
      onReady,
      program: HOST_PROGRAM,
    });
    report('The server has stopped.');
  } catch (error) {
    if (error instanceof MirrorError) await tell({ message: error.message, hint: error.hint });
    throw error;
  }
}

function describeServer({ url, pid, pipelines, cluster }: OutputOf<'serverStatus'>): string {
  const running = `The server is running at ${url}, as process ${pid}`;
  if (pipelines === null) return `${running}, and cannot reach the cluster's catalog.`;
  const role = { leader: ' It leads the cluster.', standby: ' It stands by, and passes commands to the leader.' };
  return `${running}, with ${pipelines} pipeline(s).${cluster ? role[cluster.role] : ''}`;
}

function toPort(typed: string): number {
  if (/^\d+$/.test(typed) && Number(typed) <= 65_535) return Number(typed);
  throw new InvalidArgumentError('A port is a number from 0 to 65535.');
}

function systemdUnit(home: Home): string {
  const quoted = (word: string): string => JSON.stringify(word).replaceAll('%', '%%');
  return `[Unit]
Description=Chainmirror
Wants=network-online.target
After=network-online.target

[Service]
User=${userInfo().username}
Environment=${quoted(`CHAINMIRROR_HOME=${home.root}`)}
ExecStart=${quoted(process.execPath)} ${quoted(PROGRAM_FILE)} server start --foreground
Restart=on-failure
KillMode=mixed
OOMPolicy=continue
NoNewPrivileges=true

[Install]
WantedBy=multi-user.target`;
}

function addServer(server: Command): void {
  withOutput(server.command('start'))
    .description('start the server, which brings back each pipeline that should be running')
    .option('--port <number>', 'by default 7437, or a free one if that is taken; 0 picks a free one', toPort)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--foreground', 'stay in this terminal, and log there in place of server.log in the home folder')
    .action(async (options: Printing & { port?: number; host: string; foreground?: boolean }) => {
      const home = openHome(process.env);
      if (options.foreground) return runInForeground(home, options.host, options.port ?? null);
      const running = await statusAt(localTarget(home));
      const url =
        running?.url ??
        (await startInBackground(home, [
          '--host',
          options.host,
          ...(options.port === undefined ? [] : ['--port', String(options.port)]),
        ]));
      return show(options, await statusAt(localTarget(home)), () => [
        `The server is ${running ? 'running already' : 'running'} at ${url}.`,
      ]);
    });

  server
    .command('stop')
    .description('stop the server; its pipelines drain and come back at its next start, or in a cluster go on')
    .action(async () => {
      const target = findTarget(openHome(process.env));
      if (!target || !(await statusAt(target))) return console.log('The server is not running.');
      await callAt(target, 'stopServer', {});
      const deadline = Date.now() + STOP_MS_MAX;
      while (await statusAt(target).catch(() => true)) {
        if (Date.now() > deadline)
          throw critical('The server is still running.', { hint: 'End its process; nothing is lost by that.' });
        await sleep(50);
      }
      console.log('The server has stopped.');
    });

  withOutput(server.command('status'))
    .description('say whether the server runs, and where; exits 1 if it does not')
    .action(async (options: Printing) => {
      const status = await statusAt(await findServer(openHome(process.env)));
      if (!status) process.exitCode = 1;
      await show(options, status ? { running: true, ...status } : { running: false, url: null }, () => [
        status ? describeServer(status) : 'The server is not running.',
      ]);
      const workers = status?.cluster?.workers;
      if (workers && options.output !== 'json') await (await import('./worker-list.ts')).showWorkers(options, workers);
    });

  server
    .command('unit')
    .description('print a systemd unit for this installation')
    .action(() => console.log(systemdUnit(openHome(process.env))));
}

export function addServerCommands(program: Command): void {
  addServer(program.command('server').description('the service that keeps pipelines running'));
  program
    .command(HOST_COMMAND, { hidden: true })
    .action(async () => (await import('../../control/hosts/host-process.ts')).serveAsHost());
}
