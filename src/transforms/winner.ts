import type { SinkDefinition, Winner } from '../definition/definition.ts';
import { DefinitionError } from '../definition/problem.ts';
import { didYouMean } from '../definition/values.ts';
import type { Column } from '../engine/columns.ts';
import { sameName } from './relations/relation.ts';

/** Text is left out: decoded numbers are text, and "9" would beat "10". */
const UNORDERED = ['text', 'boolean', 'binary', 'list', 'struct'];

export interface PlannedWinner extends Pick<Winner, 'tie'> {
  by: { column: Column; wins: 'highest' | 'lowest' } | null;
}

/** Finds the column by which a sink ranks the rows of a key. */
export function planWinner(sink: SinkDefinition, columns: readonly Column[]): PlannedWinner | null {
  const winner = 'winner' in sink ? sink.winner : null;
  if (!winner?.by) return winner && { ...winner, by: null };
  const { column: name, wins, key } = winner.by;
  const column = columns.find((one) => sameName(one.name, name));
  // Then it only names a column that the sink adds.
  if (key === 'version_column_name' && column?.name !== name) return null;
  if (column && !UNORDERED.includes(column.type.kind)) return { ...winner, by: { column, wins } };
  const names = columns.map((one) => one.name);
  const [message, hint] = column
    ? [`The column ${name} is ${column.type.kind}, not a number or a time.`, 'Cast it in a SQL transform.']
    : [`This sink gets no column named ${name}.`, didYouMean(name, names) ?? `Its columns are ${names.join(', ')}.`];
  throw new DefinitionError([{ path: ['sinks', sink.name, key], message, hint }]);
}
