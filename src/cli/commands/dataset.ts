import type { Command } from 'commander';
import { type Printing, withOutput } from '../terminal/output.ts';

export function addDatasetCommands(dataset: Command): void {
  withOutput(dataset.command('list'))
    .description('list the datasets')
    .action(async (options: Printing) => (await import('../datasets/datasets.ts')).listDatasets(options));
  withOutput(dataset.command('get <name>'), 'yaml')
    .description("show a dataset's columns")
    .option('--version <version>', 'any version has the same columns')
    .action(async (name: string, options: Printing & { version?: string }) =>
      (await import('../datasets/datasets.ts')).getDataset(name, options),
    );
  withOutput(dataset.command('check <chain>'))
    .description('check what the lake holds of a chain; exits 1 if faults remain')
    .option('--deep', 'prove everything against receipts roots, which fetches every block')
    .option('--repair', 'fetch again what is wrong; pipelines then mend their sinks')
    .action(async (chain: string, options: Printing) => (await import('../datasets/check.ts')).check(chain, options));
  withOutput(dataset.command('checks [chain]'))
    .description('list the results of the last checks')
    .action(async (chain: string | undefined, options: Printing) =>
      (await import('../datasets/check.ts')).listChecks(chain, options),
    );
}
