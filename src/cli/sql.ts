import { availableParallelism } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { DuckDBTypeId } from '@duckdb/node-api';
import { critical, MirrorError, messageOf } from '../base/errors.ts';
import { openHome } from '../base/home.ts';
import { markInUse } from '../catalog/lock.ts';
import { openStore } from '../control/store.ts';
import { selectLakeTable } from '../datasets/lake-tables.ts';
import { openEngine } from '../engine/engine.ts';
import { rewriteLakeQuery } from '../transforms/lake-query.ts';
import { renderTable } from './table.ts';

type Pages = AsyncIterable<(string | null)[][]>;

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

export async function sql(text: string, { output }: { output: 'table' | 'json' }): Promise<void> {
  const home = openHome(process.env);
  const { catalog } = await openStore(home, process.env);
  const engine = await openEngine({ folders: [home.lake], files: home.files, threads: availableParallelism() });
  const release = markInUse(home.lakeReaders);
  try {
    const query = await rewriteLakeQuery(text, engine, (name, bounds) => selectLakeTable(catalog, home, name, bounds));
    const columns = await engine.describe(query);
    const cells = columns.map(({ type }, index) => {
      const cell = `c${index}`;
      if (output === 'table') return `${cell}::VARCHAR`;
      const exact = String(type).replace(TOO_WIDE_FOR_JSON, 'VARCHAR');
      const isFloat = type.typeId === DuckDBTypeId.DOUBLE || type.typeId === DuckDBTypeId.FLOAT;
      if (isFloat) return `CASE WHEN isfinite(${cell}) THEN to_json(${cell})::VARCHAR END`;
      return `to_json(${exact === String(type) ? cell : `${cell}::${exact}`})::VARCHAR`;
    });
    const aliases = columns.map((_, index) => `c${index}`);
    const pages = engine.stream(`SELECT ${cells.join(', ')} FROM (${query}) result(${aliases.join(', ')})`) as Pages;
    const names = columns.map(({ name }) => name);
    await pipeline((output === 'json' ? renderJson : renderTable)(names, pages), process.stdout, { end: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return;
    // DuckDB goes on to quote the rewritten query, which is not what the user wrote.
    throw error instanceof MirrorError
      ? error
      : critical(messageOf(error).split('\n\nLINE ')[0] as string, { cause: error });
  } finally {
    release();
    engine.close();
    await catalog.destroy();
  }
}
