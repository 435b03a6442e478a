import { type Command, Option } from 'commander';
import { tableText } from './table.ts';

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
  return show(printing, rows, async () => [
    rows.length > 0
      ? await tableText(
          Object.keys(columns),
          rows.map((row) => cellsOf(columns, row)),
        )
      : ifEmpty,
  ]);
}

const BAR_CELLS = 20;

export function progressBar(percent: number): string {
  const cells = Math.floor((percent * BAR_CELLS) / 100);
  return '█'.repeat(cells) + '░'.repeat(BAR_CELLS - cells);
}
