import { type Command, Option } from 'commander';
import { critical } from '../../base/errors.ts';
import { call } from '../client.ts';
import { applyData, nameOf, report, snapshotFlag, untilRunning } from '../pipelines/changing.ts';
import { describeBlocks, exportFiles, get, info, list, snapshots, state } from '../pipelines/reading.ts';
import { type InspectFlags, inspect, logs, type MonitorFlags, monitor, monitorRequest } from '../pipelines/watching.ts';
import { type Printing, show, withOutput } from '../terminal/output.ts';
import { isForced, isInteractive, requireYes } from '../terminal/prompts.ts';
import { addApplying, addCreating } from './apply.ts';
import { addAuditCommand } from './audit.ts';
import { accepting, FROM_SNAPSHOT, named, retractTo, toNumber, WAIT } from './flags.ts';
import { addPreviewCommand } from './preview.ts';
import { addSetAsideCommands } from './set-aside.ts';

interface StartFlags extends Printing {
  fromSnapshot?: string | true;
  clearState?: boolean;
  disableMonitoring?: boolean;
  wait?: boolean;
}

function addStarting(command: Command, operation: 'resumePipeline' | 'restartPipeline'): void {
  withOutput(command)
    .option(...FROM_SNAPSHOT)
    .addOption(new Option('--clear-state', 'the same as --from-snapshot none').conflicts('fromSnapshot'))
    .addOption(retractTo().conflicts(['fromSnapshot', 'clearState']))
    .option('--disable-monitoring', 'at a terminal, do not go on to monitor it')
    .option(...WAIT)
    .action(
      named(async (name, flags: StartFlags & { retractTo?: string }) => {
        const from_snapshot = flags.clearState
          ? 'none'
          : flags.fromSnapshot && (await snapshotFlag(name, flags.fromSnapshot));
        await report(
          flags,
          await call(operation, { name, from_snapshot, retract_to: flags.retractTo }),
          `${operation === 'resumePipeline' ? 'Started' : 'Restarted'} pipeline ${name}.`,
        );
        if (flags.wait) await untilRunning(name);
        else if (isInteractive() && !flags.disableMonitoring && flags.output === 'table') {
          console.log('Ctrl-C ends the monitor, and not the pipeline.');
          await monitor(name, flags);
        }
      }),
    );
}

/** The commands that Goldsky's `pipeline` and `turbo` groups have in common. */
function addCommon(group: Command, start: string): void {
  addApplying(group);
  addPreviewCommand(group);
  addAuditCommand(group);
  withOutput(group.command('list'))
    .description('list the pipelines')
    .addOption(
      new Option('--outputVerbosity <level>', 'a table, the files, or the files with their state').choices([
        'summary',
        'usablewithapplycmd',
        'all',
      ]),
    )
    .option('--include-runtime-details', 'add what monitor shows')
    .action(list);
  accepting(withOutput(group.command('get <pipeline>'), 'yaml'), '--pipelineConfigVersion <version>')
    .description("print a pipeline's file")
    .option('--definition', 'only its sources, transforms and sinks')
    .option('--version <number>', 'an earlier version', toNumber)
    .action(named(get));
  addStarting(group.command(`${start} <pipeline>`).description('start it, from its checkpoint'), 'resumePipeline');
  addStarting(group.command('restart <pipeline>').description('halt it and start it again'), 'restartPipeline');
  withOutput(group.command('pause <pipeline>'))
    .description('take a snapshot, and pause it')
    .action(
      named(async (name, flags: Printing) =>
        report(
          flags,
          await call('pausePipeline', { name }),
          `Paused pipeline ${name}. To go on: chainmirror ${group.name()} ${start} ${name}`,
        ),
      ),
    );
  withOutput(group.command('delete <pipeline>'))
    .description('delete it, with its versions and snapshots; its rows stay')
    .option('-f, --force', 'do not ask')
    .action(
      named(async (name, flags: Printing & { force?: boolean }) => {
        if (isInteractive() && !isForced(flags.force))
          await requireYes(`This deletes pipeline ${name} and its snapshots.`);
        await report(
          flags,
          await call('deletePipeline', { name }),
          `Deleted pipeline ${name}. Its rows are untouched.`,
        );
      }),
    );
  withOutput(group.command('logs <pipeline>'))
    .description('print the last 1,000 lines of its log')
    .option('-f, --follow', 'and go on printing')
    .option('--tail <lines>', 'only the last lines', toNumber)
    .option('--since <seconds>', 'only those of the last seconds', toNumber)
    .option('--timestamps', 'with the time of each line')
    .action(named(logs));
  accepting(group.command('inspect <pipeline>'), '-p, --print', '-o, --output <format>')
    .description('print rows as they pass, one JSON object a line')
    .option(
      '-n, --topology-node-keys <names>',
      'sources, transforms or sinks, with commas between them; by default the sinks',
    )
    .option('-b, --buffer-size <rows>', 'the most rows of a node each half second; by default 100', toNumber)
    .option('--limit <rows>', 'end after so many', toNumber)
    .action(named<InspectFlags>(inspect));
  withOutput(group.command('state <pipeline>'))
    .description('print the last block that each sink has acknowledged')
    .action(named(state));
}

/** The commands that only Goldsky's `pipeline` group has. */
function addMirror(group: Command): void {
  addCreating(group);
  withOutput(group.command('get-definition <pipeline>', { hidden: true }), 'yaml').action(
    named((name, flags: Printing) => get(name, { ...flags, definition: true })),
  );
  withOutput(group.command('info <pipeline>'))
    .description('say how it stands')
    .option('--version <number>', 'an earlier version', toNumber)
    .action(named(info));
  withOutput(group.command('export [pipeline]'), 'yaml')
    .description('print files that can be applied, one YAML document each')
    .option('--all', 'of every pipeline')
    .action(async (typed: string | undefined, flags: Printing & { all?: boolean }) => {
      if (!typed && !flags.all) throw critical('No pipeline is named.', { hint: 'Give its name, or --all.' });
      await exportFiles(typed && (await nameOf(typed)), flags);
    });
  withOutput(group.command('stop <pipeline>'))
    .description('stop it, with no snapshot; no progress is lost')
    .action(
      named(async (name, flags: Printing) =>
        report(
          flags,
          await call('stopPipeline', { name }),
          `Stopped pipeline ${name}. To go on: chainmirror pipeline start ${name}`,
        ),
      ),
    );
  withOutput(group.command('resize <pipeline> <size>'))
    .description('change its resource_size')
    .action(
      async (typed: string, size: string, flags: Printing) =>
        void (await applyData({ name: await nameOf(typed), resource_size: size }, flags)),
    );
  accepting(withOutput(group.command('monitor <pipeline>')), '--version <number>')
    .description('watch its status, rows, block and lag, until it ends')
    .option('--update-request', 'watch the request in flight')
    .option('--max-refreshes <rows>', 'end after so many rows', toNumber)
    .addOption(new Option('--maxRefreshes <rows>').argParser(toNumber).hideHelp())
    .option('--interval <seconds>', 'between rows; by default 10', toNumber)
    .action(
      named((name, flags: MonitorFlags & { updateRequest?: boolean }) =>
        (flags.updateRequest ? monitorRequest : monitor)(name, flags),
      ),
    );
  group
    .command('cancel-update <pipeline>')
    .description('cancel the request in flight')
    .action(
      named(async (name) =>
        console.log(`Cancelled the request. Pipeline ${(await call('cancelUpdate', { name })).name} stays as it was.`),
      ),
    );

  const snapshot = group.command('snapshots').alias('snapshot').description('points that a pipeline can go back to');
  withOutput(snapshot.command('list <pipeline>'))
    .description('list its snapshots')
    .option('--version <number>', 'of one version', toNumber)
    .action(named(snapshots));
  withOutput(snapshot.command('create <pipeline>'))
    .description('take a snapshot now')
    .action(
      named(async (name, flags: Printing) => {
        const taken = await call('createSnapshot', { name });
        await show(flags, taken, () => [`Took snapshot ${taken.id}, at ${describeBlocks(taken.blocks)}.`]);
      }),
    );
}

export function addPipelineCommands(program: Command): void {
  const pipeline = program.command('pipeline').description('pipelines that the server keeps running');
  addCommon(pipeline, 'start');
  addMirror(pipeline);
  addSetAsideCommands(pipeline);
  addCommon(
    program.command('turbo').description("the same pipelines, under the names of Goldsky's turbo commands"),
    'resume',
  );
}
