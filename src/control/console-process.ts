import { once } from 'node:events';
import { critical, messageOf } from '../base/errors.ts';
import { sumOf } from '../base/lists.ts';
import { size } from '../base/units.ts';
import { packError } from './channel.ts';
import { CONSOLE_HINT, CONSOLE_MAX, type ConsoleReply, type ConsoleResult } from './console.ts';
import { type Pages, readLake } from './lake-sql.ts';

const LOOK_EVERY_MS = 50;

const reply = (word: ConsoleReply): void => void process.send?.(word);
const tooLarge = (): ConsoleReply => ({
  error: packError(critical(`The query needs over ${size(CONSOLE_MAX.bytes)} of memory.`, { hint: CONSOLE_HINT })),
});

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

// A plain exit would wait for the query.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
// DuckDB's own limit leaves out what its functions allocate.
setInterval(() => process.memoryUsage.rss() > CONSOLE_MAX.bytes && reply(tooLarge()), LOOK_EVERY_MS);

const [{ sql }] = (await once(process, 'message')) as [{ sql: string }];
const limits = { memoryBytes: 0.75 * CONSOLE_MAX.bytes, spills: false };
await readLake(sql, { ...limits, asText: shortened, take: firstRows }).then(reply, (error: unknown) =>
  reply(messageOf(error).includes('Out of Memory') ? tooLarge() : { error: packError(error) }),
);
