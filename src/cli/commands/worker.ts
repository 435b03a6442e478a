import { hostname } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import { critical } from '../../base/errors.ts';
import { GIB } from '../../base/units.ts';
import { concurrencyOf } from '../../control/chains/concurrency.ts';
import { openHome } from '../../storage/home.ts';
import { asService, HOST_PROGRAM } from '../background.ts';
import { type Printing, withOutput } from '../terminal/output.ts';

const USUAL_CONCURRENCY = 6;

function toGibibytes(typed: string): number {
  const amount = Number(/^(\d{1,6}(?:\.\d+)?) ?(?:gi?b?)?$/i.exec(typed.trim())?.[1]);
  if (amount > 0) return amount;
  throw new InvalidArgumentError('Give a number of GiB above 0, such as 8.');
}

function toName(typed: string): string {
  if (/^[\w.:@-]{1,100}$/.test(typed)) return typed;
  throw new InvalidArgumentError('A name has up to 100 letters, digits and any of . _ : @ -');
}

async function work(options: { name?: string; capacity?: number; concurrency?: string }): Promise<void> {
  const home = openHome(process.env);
  if (!home.cluster) {
    throw critical('A worker is part of a cluster, and none is set.', {
      hint: 'Set CHAINMIRROR_CATALOG, CHAINMIRROR_LAKE, CHAINMIRROR_TEMPORAL and CHAINMIRROR_KEY as they are for the server. On one machine, the server needs no worker.',
    });
  }
  const concurrency = concurrencyOf(process.env, options.concurrency) ?? USUAL_CONCURRENCY;
  const { stop, report } = asService();
  const [{ runWorker }, { usualCapacity }] = await Promise.all([
    import('../../cluster/worker.ts'),
    import('../../control/budget.ts'),
  ]);
  await runWorker({
    home,
    report,
    concurrency,
    name: options.name ?? `${hostname()}:${process.pid}`,
    capacityBytes: options.capacity ? Math.round(options.capacity * GIB) : usualCapacity(),
    program: HOST_PROGRAM,
    stop: stop.signal,
  });
  report('The worker has stopped.');
}

export function addWorkerCommand(program: Command): void {
  const worker = program
    .command('worker')
    .description('join a cluster, and run a share of its pipelines')
    .option('--name <name>', "what to call it; by default the machine's name and the process id", toName)
    .option('--capacity <GiB>', "for its pipelines' budgets together; by default half the memory", toGibibytes)
    .option('--concurrency <ranges>', `how many block ranges it fetches at once; by default ${USUAL_CONCURRENCY}`)
    .action(work);
  withOutput(worker.command('list'))
    .description("list the cluster's workers, and what each runs")
    .action(async (flags: Printing) => (await import('./worker-list.ts')).listWorkers(flags));
}
