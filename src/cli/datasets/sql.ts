import { availableParallelism } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { type Pages, readLake } from '../../control/lake-sql/lake-sql.ts';
import { renderTable } from '../terminal/table.ts';

/** The types whose values JSON readers would round. */
const TOO_WIDE_FOR_JSON = /BIGNUM|HUGEINT|DECIMAL\(\d+,\d+\)/g;

async function* renderJson(names: readonly string[], pages: Pages): AsyncGenerator<string> {
  const keys = names.map((name) => JSON.stringify(name));
  let separator = '[\n';
  for await (const rows of pages) {
    yield separator +
      rows.map((row) => `{${row.map((json, index) => `${keys[index]}:${json ?? 'null'}`).join(',')}}`).join(',\n');
    separator = ',\n';
  }
  yield separator === ',\n' ? '\n]\n' : '[]\n';
}

function asJson(cell: string, type: DuckDBType): string {
  const exact = String(type).replace(TOO_WIDE_FOR_JSON, 'VARCHAR');
  const isFloat = type.typeId === DuckDBTypeId.DOUBLE || type.typeId === DuckDBTypeId.FLOAT;
  if (isFloat) return `CASE WHEN isfinite(${cell}) THEN to_json(${cell})::VARCHAR END`;
  return `to_json(${exact === String(type) ? cell : `${cell}::${exact}`})::VARCHAR`;
}

export function sql(text: string, { output }: { output: 'table' | 'json' }): Promise<void> {
  const render = output === 'json' ? renderJson : renderTable;
  return readLake(text, {
    threads: availableParallelism(),
    asText: output === 'json' ? asJson : (cell) => `${cell}::VARCHAR`,
    take: (names, pages) =>
      pipeline(render(names, pages), process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== 'EPIPE') throw error;
      }),
  });
}
