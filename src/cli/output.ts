import { type Command, Option } from 'commander';
import { renderTable } from './table.ts';

export type Format = 'table' | 'json' | 'yaml';

export interface Printing {
  output: Format;
}

/** Gives a command `--output`, and Goldsky's other name for it. */
export function withOutput(command: Command, usual: Format = 'table'): Command {
  const choices = ['table', 'json', 'yaml'];
  return command
    .addOption(new Option('-o, --output <format>', 'how to print the result').choices(choices).default(usual))
    .addOption(new Option('--outputFormat <format>').choices(choices).hideHelp())
    .on('option:outputFormat', (format: string) => command.setOptionValue('output', format));
}

export const toYaml = async (data: unknown): Promise<string> => (await import('./yaml-text.ts')).yamlText(data);

/** Prints data in a machine's format, or else the lines meant for people. */
export async function show(
  { output }: Printing,
  data: unknown,
  lines: () => readonly string[] | Promise<readonly string[]>,
): Promise<void> {
  if (output === 'json') console.log(JSON.stringify(data, null, 2));
  else console.log(output === 'yaml' ? (await toYaml(data)).trimEnd() : (await lines()).join('\n'));
}

export type Columns<Row> = Record<string, (row: Row) => string | number | null | undefined>;

export const cellsOf = <Row>(columns: Columns<Row>, row: Row): string[] =>
  Object.values(columns).map((cell) => String(cell(row) ?? ''));

export function showTable<Row>(
  printing: Printing,
  rows: readonly Row[],
  columns: Columns<Row>,
  ifEmpty: string,
): Promise<void> {
  return show(printing, rows, async () => {
    let table = '';
    for await (const part of renderTable(Object.keys(columns), [rows.map((row) => cellsOf(columns, row))]))
      table += part;
    return [rows.length > 0 ? table.trimEnd() : ifEmpty];
  });
}
