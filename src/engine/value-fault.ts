import { messageOf } from '../base/errors.ts';

/** The errors that DuckDB raises over a value, as opposed to a disk, a damaged file or memory. */
const OF_A_VALUE = /^(Conversion|Invalid Input|Out of Range) Error: (?!.*\.parquet)/;

/** What is wrong with a value, if that is what a query failed on. */
export function valueFaultIn(error: unknown): string | null {
  const [said = ''] = messageOf(error).split('\n');
  return OF_A_VALUE.test(said) ? said.replace(OF_A_VALUE, '') : null;
}
