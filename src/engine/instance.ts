import { DuckDBInstance } from '@duckdb/node-api';
import { beforeExit } from '../base/exit.ts';

let spare: Promise<DuckDBInstance> | undefined;

const create = (): Promise<DuckDBInstance> =>
  DuckDBInstance.create(':memory:', {
    threads: '1',
    // Every file is on a local disk, where reading ahead on other threads only costs their waking.
    async_threads: '0',
    read_ahead_depth: '0',
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    // Each file is read once or twice, so a cache would only grow.
    enable_external_file_cache: 'false',
    // It fails a query in which a file's statistics show that a compared CASE is always NULL.
    disabled_optimizers: 'statistics_propagation',
  });

/** DuckDB starts on another thread, so a command that will need it has that done while its own code loads. */
export function startInstance(): void {
  spare = create();
  const started = Promise.allSettled([spare]);
  beforeExit.add(() => started);
}

export function takeInstance(): Promise<DuckDBInstance> {
  const instance = spare ?? create();
  spare = undefined;
  return instance;
}
