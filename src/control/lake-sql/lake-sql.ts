import type { DuckDBType } from '@duckdb/node-api';
import { critical, MirrorError, messageOf } from '../../base/errors.ts';
import { markInUse } from '../../catalog/file-lock.ts';
import { selectLakeTable } from '../../datasets/lake-tables.ts';
import { type EngineOptions, openEngine } from '../../engine/engine.ts';
import { openHome } from '../../storage/home.ts';
import { rewriteLakeQuery } from '../../transforms/lake-sql/lake-query.ts';
import { openStore } from '../store.ts';

export type Pages = AsyncIterable<(string | null)[][]>;

interface Reading<T> extends Omit<EngineOptions, 'folders' | 'files'> {
  /** The SQL that makes text of a cell. */
  asText(cell: string, type: DuckDBType): string;
  take(names: string[], pages: Pages): Promise<T>;
}

/** Runs a user's SELECT on the lake of this process's home, with an engine that can read nothing else. */
export async function readLake<T>(text: string, { asText, take, ...limits }: Reading<T>): Promise<T> {
  const home = openHome(process.env);
  const { catalog } = await openStore(home, process.env);
  const engine = await openEngine({ ...limits, folders: [home.lake], files: home.files });
  const release = markInUse(home.lakeReaders);
  try {
    const query = await rewriteLakeQuery(text, engine, (name, bounds) => selectLakeTable(catalog, home, name, bounds));
    const columns = await engine.describe(query);
    const cells = columns.map(({ type }, index) => asText(`c${index}`, type));
    const aliases = columns.map((_, index) => `c${index}`);
    const pages = engine.stream(`SELECT ${cells.join(', ')} FROM (${query}) result(${aliases.join(', ')})`) as Pages;
    return await take(
      columns.map(({ name }) => name),
      pages,
    );
  } catch (error) {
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
