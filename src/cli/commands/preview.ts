import type { Command } from 'commander';
import type { Trial } from '../../control/preview.ts';
import { type Printing, withOutput } from '../terminal/output.ts';
import { wholeBetween } from './flags.ts';

export function addPreviewCommand(group: Command): void {
  withOutput(group.command('preview <file>'))
    .description('print the rows of each source, transform and sink for a few blocks, and write to no sink')
    .option('--blocks <count>', 'how many blocks of each chain, up to 100,000', wholeBetween(1, 100_000), 10)
    .option(
      '--from <block>',
      "the first of them; by default they end at the head, or at the sources' end",
      wholeBetween(0, Number.MAX_SAFE_INTEGER),
    )
    .option('--limit <rows>', 'the most rows of each', wholeBetween(1, 10_000), 5)
    .option('-n, --nodes <names>', 'only these sources, transforms and sinks, with commas between', (typed) =>
      typed.split(',').map((name) => name.trim()),
    )
    .action(async (file: string, flags: Printing & Trial) =>
      (await import('../pipelines/preview.ts')).previewFile(file, flags),
    );
}
