import type { Command } from 'commander';
import { LISTED_ROWS } from '../../control/audit/report.ts';
import type { AuditFlags } from '../audit/audit.ts';
import { withOutput } from '../terminal/output.ts';
import { wholeBetween } from './flags.ts';

const toBlock = wholeBetween(0, Number.MAX_SAFE_INTEGER, 'Give a block number.');

export function addAuditCommand(group: Command): void {
  withOutput(group.command('audit <name-or-file>'))
    .description("compare a pipeline's tables with the chain; exit 1 if faults remain")
    .option('--repair', 'write the missing and changed rows, and delete extra ones from a table of its own')
    .option('--from <block>', 'the first block', toBlock)
    .option('--to <block>', 'the last block', toBlock)
    .option('--chain <name>', 'only this chain; a range needs it where a sink has several')
    .option('--sink <name>', 'only this sink')
    .option(
      '--list <rows>',
      `how many rows of each kind to list; by default ${LISTED_ROWS.usual}`,
      wholeBetween(0, LISTED_ROWS.max, `Give a whole number up to ${LISTED_ROWS.max}.`),
    )
    .option('--force', 'do not ask before a file takes over a million calls')
    .action(async (typed: string, flags: AuditFlags) => (await import('../audit/audit.ts')).audit(typed, flags));
}
