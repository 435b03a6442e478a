/** Text from a chain must not drive the terminal. */
export const printable = (text: string): string =>
  text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);

const PADDED_WIDTH_MAX = 80;

/** Rows of any number as aligned text. The first page sets the widths. */
export async function* renderTable(
  names: readonly string[],
  pages: AsyncIterable<readonly (string | null)[][]> | Iterable<readonly (string | null)[][]>,
): AsyncGenerator<string> {
  let widths: number[] | undefined;
  const line = (cells: readonly string[]): string =>
    `${cells
      .map((cell, index) => cell.padEnd(widths?.[index] ?? 0))
      .join('  ')
      .trimEnd()}\n`;
  const heading = (rows: readonly string[][]): string => {
    widths = names.map((name, index) =>
      Math.min(PADDED_WIDTH_MAX, Math.max(name.length, ...rows.map((row) => row[index]?.length ?? 0))),
    );
    return line(names.map(printable)) + line(widths.map((width) => '─'.repeat(width)));
  };
  for await (const page of pages) {
    const rows = page.map((row) => row.map((cell) => printable(cell ?? 'NULL')));
    if (!widths) yield heading(rows);
    yield rows.map(line).join('');
  }
  if (!widths) yield heading([]);
}

export async function tableText(names: readonly string[], rows: readonly (string | null)[][]): Promise<string> {
  let text = '';
  for await (const part of renderTable(names, [rows])) text += part;
  return text.trimEnd();
}
