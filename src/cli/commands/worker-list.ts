import type { OutputOf } from '../../server/operations.ts';
import { call } from '../client.ts';
import { type Columns, type Printing, showTable } from '../terminal/output.ts';

type Worker = OutputOf<'listWorkers'>[number];

const COLUMNS: Columns<Worker> = {
  Worker: (worker) => worker.name,
  Status: (worker) => worker.status,
  'GiB Used': (worker) => `${worker.used_gib} of ${worker.capacity_gib}`,
  Runs: ({ duties }) => duties.map(({ kind, name }) => (kind === 'pipeline' ? name : `${kind} ${name}`)).join(', '),
};

export const showWorkers = (flags: Printing, workers: Worker[]): Promise<void> =>
  showTable(flags, workers, COLUMNS, 'No worker is running. In a cluster, start one: chainmirror worker');

export const listWorkers = async (flags: Printing): Promise<void> => showWorkers(flags, await call('listWorkers', {}));
