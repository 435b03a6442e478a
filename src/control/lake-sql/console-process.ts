import { critical, messageOf } from '../../base/errors.ts';
import { sumOf } from '../../base/lists.ts';
import { size } from '../../base/units.ts';
import { serveInSandbox } from '../hosts/sandbox.ts';
import { CONSOLE_HINT, CONSOLE_MAX, type ConsoleCalls, type ConsoleResult } from './console.ts';
import { type Pages, readLake } from './lake-sql.ts';

const LOOK_EVERY_MS = 50;

const tooLarge = (): Error =>
  critical(`The query needs over ${size(CONSOLE_MAX.bytes)} of memory.`, { hint: CONSOLE_HINT });

async function firstRows(columns: string[], pages: Pages): Promise<ConsoleResult> {
  const began = performance.now();
  const rows: ConsoleResult['rows'] = [];
  const result = (truncated: boolean) => ({
    columns,
    rows,
    truncated,
    milliseconds: Math.ceil(performance.now() - began),
  });
  let chars = 0;
  for await (const page of pages) {
    for (const row of page) {
      if (rows.length === CONSOLE_MAX.rows || chars > CONSOLE_MAX.chars) return result(true);
      chars += sumOf(row, (cell) => cell?.length ?? 0);
      rows.push(row);
    }
  }
  return result(false);
}

const shortened = (cell: string): string => `CASE WHEN length(${cell}::VARCHAR) > ${CONSOLE_MAX.cellChars}
  THEN left(${cell}::VARCHAR, ${CONSOLE_MAX.cellChars}) || '…' ELSE ${cell}::VARCHAR END`;

serveInSandbox<ConsoleCalls>({
  query: (sql) =>
    new Promise((resolve, reject) => {
      // DuckDB's own limit leaves out what its functions allocate.
      setInterval(() => process.memoryUsage.rss() > CONSOLE_MAX.bytes && reject(tooLarge()), LOOK_EVERY_MS);
      const limits = { memoryBytes: 0.75 * CONSOLE_MAX.bytes, spills: false };
      readLake(sql, { ...limits, asText: shortened, take: firstRows }).then(resolve, (error: unknown) =>
        reject(messageOf(error).includes('Out of Memory') ? tooLarge() : error),
      );
    }),
});
