import { count, plural } from '../../base/units.ts';
import { type AuditReport, type Faults, type SinkReport, total } from '../../control/audit/report.ts';
import { describeDifference } from '../../sinks/audit/difference-text.ts';

const describeFaults = ({ missing, changed, extra }: Faults): string =>
  `${count(missing)} missing, ${count(changed)} changed, ${count(extra)} extra`;

function describeSink(report: SinkReport, pipeline: string): string[] {
  const { sink, table, outcome, blocks, same, unverifiable, found, remaining, differences, notes } = report;
  const unlisted = total(found) - differences.length;
  const details = [
    ...blocks.map(({ chain, from, to, levels }) => {
      const verified = levels.length > 0 ? `, verified at the level: ${levels.join(', ')}` : '';
      return `Blocks ${count(from)} to ${count(to)} of ${chain}${verified}.`;
    }),
    total(found) > 0 && `Found: ${describeFaults(found)}.`,
    ...differences.map(
      (one) => `  ${one.block === null ? '' : `block ${count(one.block)}: `}${describeDifference(one)}`,
    ),
    unlisted > 0 && `  and ${count(unlisted)} more; --list shows them`,
    total(remaining) > 0 &&
      describeFaults(remaining) !== describeFaults(found) &&
      `Remaining: ${describeFaults(remaining)}.`,
    table &&
      `As the chain says: ${plural(same, 'row')}.${unverifiable > 0 ? ` Unverifiable: ${plural(unverifiable, 'row')}.` : ''}`,
    ...notes,
  ];
  const heading = `Sink ${sink} of ${pipeline}${table ? `, table ${table}` : ''}: ${outcome}`;
  return [heading, ...details.flatMap((line) => (line ? `  ${line}` : []))];
}

export function describeAudit({ pipeline, sinks }: AuditReport, wasRepairing: boolean): string[] {
  const mayRepair = !wasRepairing && sinks.some(({ outcome }) => outcome === 'faulty');
  return [
    ...sinks.flatMap((sink) => describeSink(sink, pipeline)),
    ...(mayRepair ? ['Add --repair to mend them.'] : []),
  ];
}
