import type { Command } from 'commander';
import { count } from '../../base/units.ts';
import { call } from '../client.ts';
import { nameOf } from '../pipelines/changing.ts';
import { type Printing, show, showTable, withOutput } from '../terminal/output.ts';

async function list(typed: string, flags: Printing & { limit?: string; offset?: string }): Promise<void> {
  const name = await nameOf(typed);
  const { total, rows } = await call('listSetAside', { name, limit: flags.limit, offset: flags.offset });
  await showTable(
    flags,
    rows,
    {
      Sink: ({ sink }) => sink,
      Block: ({ chain, block }) => `${chain} ${block}`,
      Stage: ({ stage }) => stage,
      Cause: ({ cause }) => cause,
      Replay: ({ awaits_replay }) => (awaits_replay ? 'due' : ''),
    },
    `Pipeline ${name} has no rows set aside.`,
  );
  if (rows.length < total) console.error(`That is ${count(rows.length)} of ${count(total)}. See --limit and --offset.`);
}

async function replay(typed: string, flags: Printing): Promise<void> {
  const asked = await call('replaySetAside', { name: await nameOf(typed) });
  await show(flags, asked, () => [
    asked.rows === 0
      ? `Pipeline ${asked.name} has no rows set aside.`
      : `Pipeline ${asked.name} tries ${count(asked.rows)} of its rows again, now or when it next runs.`,
  ]);
}

export function addSetAsideCommands(pipeline: Command): void {
  const group = pipeline.command('set-aside').description('rows that a transform fails on, or that a sink refuses');
  withOutput(group.command('list <pipeline>'))
    .description('list the rows set aside, with their causes; --output json has the rows themselves')
    .option('--limit <rows>', 'how many to list; by default 100')
    .option('--offset <rows>', 'skip so many')
    .action(list);
  withOutput(group.command('replay <pipeline>'))
    .description('try the rows set aside again, with the present SQL')
    .action(replay);
}
