import type { Engine } from './engine.ts';
import { quoteText } from './quote.ts';

export const readParquet = (paths: readonly string[]): string =>
  `read_parquet([${paths.map(quoteText).join(', ')}], hive_partitioning = false)`;

/** Compressed, for a file that may be large or last long. Answers how many rows it has. */
export const writeParquet = (engine: Engine, query: string, path: string): Promise<number> =>
  engine.run(
    `COPY (${query}) TO ${quoteText(path)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false)`,
  );
