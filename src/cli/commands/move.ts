import { existsSync, realpathSync } from 'node:fs';
import type { Command } from 'commander';
import { CLUSTER_VARIABLES } from '../../base/cluster-settings.ts';
import { critical } from '../../base/errors.ts';
import { homeAt, openHome } from '../../storage/home.ts';
import { type Printing, show, withOutput } from '../terminal/output.ts';

async function move(folder: string | undefined, printing: Printing): Promise<void> {
  const home = openHome(process.env);
  if (!home.cluster) throw critical('No cluster is set.', { hint: `Set ${CLUSTER_VARIABLES.join(', ')}.` });
  const from = homeAt(folder && existsSync(folder) ? realpathSync(folder) : (folder ?? home.root), {});
  const [{ moveHome }, { openStore }] = await Promise.all([
    import('../../control/home/move.ts'),
    import('../../control/store.ts'),
  ]);
  const store = await openStore(home, process.env);
  const moved = await moveHome(from, store).finally(() => store.catalog.destroy());
  const { outcome, pipelines, secrets, snapshots } = moved;
  await show(printing, moved, () => [
    `${outcome === 'moved' ? 'Moved' : 'Moved already'}: ${pipelines.length} pipeline(s), ${snapshots} snapshot(s) and ${secrets} secret(s).`,
    'Go on with "chainmirror server start" here, and "chainmirror worker" on each machine.',
  ]);
}

export function addMoveCommand(program: Command): void {
  withOutput(program.command('move-to-cluster'))
    .description('move a stopped embedded home into a new cluster, with positions, snapshots and secrets')
    .argument('[folder]', 'by default the home folder')
    .action(move);
}
