import { type Command, InvalidArgumentError } from 'commander';
import type { Trial } from '../control/preview.ts';
import { type Printing, withOutput } from './output.ts';

const between =
  (least: number, most: number) =>
  (typed: string): number => {
    if (/^\d+$/.test(typed) && Number(typed) >= least && Number(typed) <= most) return Number(typed);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

export function addPreviewCommand(group: Command): void {
  withOutput(group.command('preview <file>'))
    .description('print the rows of each source, transform and sink for a few blocks, and write to no sink')
    .option('--blocks <count>', 'how many blocks of each chain, up to 100,000', between(1, 100_000), 10)
    .option(
      '--from <block>',
      "the first of them; by default they end at the head, or at the sources' end",
      between(0, Number.MAX_SAFE_INTEGER),
    )
    .option('--limit <rows>', 'the most rows of each', between(1, 10_000), 5)
    .option('-n, --nodes <names>', 'only these sources, transforms and sinks, with commas between', (typed) =>
      typed.split(',').map((name) => name.trim()),
    )
    .action(async (file: string, flags: Printing & Trial) => (await import('./preview.ts')).previewFile(file, flags));
}
