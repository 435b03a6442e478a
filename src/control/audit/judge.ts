import { count } from '../../base/units.ts';
import type { Comparison } from '../../sinks/audit/comparison.ts';
import type { TableView } from '../../sinks/audit/table-reader.ts';
import type { Output } from '../../transforms/plan.ts';
import type { Frame } from './frame.ts';
import type { Faults } from './report.ts';

export interface Finding {
  view: TableView;
  frame: Frame;
  found: Comparison;
}

/** Tells the differences that are faults from those that may have another cause, and says what was left out. */
export function judge(
  { columns }: Output,
  { view, frame, found }: Finding,
  failing: number,
): { faults: Faults; unverifiable: number; notes: string[] } {
  const changed = found.changed + found.moved;
  const [others, rivals] = [frame.othersBecause ? found.extra : 0, frame.changesBecause ? changed : 0];
  const absent = columns.flatMap(({ name }) => (view.columns.includes(name) ? [] : name));
  const aside = failing + frame.refused.length;
  const notes = [
    absent.length > 0 && `Not compared, since the table lacks them: ${absent.join(', ')}.`,
    aside > 0 &&
      `Left out, since the SQL fails on them or the table refuses them: ${count(aside)} of the chain's rows.`,
    others > 0 && `Rows that the pipeline does not make are unverifiable: ${frame.othersBecause}.`,
    rivals > 0 && `Rows with other values than the pipeline's are unverifiable: ${frame.changesBecause}.`,
  ];
  return {
    faults: { missing: found.missing, changed: changed - rivals, extra: found.extra - others },
    unverifiable: others + rivals,
    notes: [...frame.notes, ...notes.filter((note) => note !== false)],
  };
}
