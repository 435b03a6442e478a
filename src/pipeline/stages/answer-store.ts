import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { critical } from '../../base/errors.ts';
import { publishFile, withDrafts } from '../../base/files.ts';
import { chunked, sumOf } from '../../base/lists.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteText } from '../../engine/quote.ts';
import { readParquet } from '../../lake/lake.ts';

const FORMAT = 1;
/** The newest files are merged once there are this many, each with fewer rows than this. */
const MERGED = { files: 16, rows: 10_000 };
const LINES_A_WRITE = 100;

const COLUMNS = { block: 'BIGINT', digest: 'VARCHAR', part: 'INTEGER', row: 'VARCHAR' };
const NOTHING = `SELECT ${Object.entries(COLUMNS).map(([name, type]) => `NULL::${type} AS "${name}"`)} WHERE false`;

/** The rows that were given for one row. */
export interface Answer {
  block: number;
  digest: string;
  rows: string[];
}

/** All of this is in its name. It has the answers of the writes numbered `first` to `last`. */
interface AnswerFile {
  path: string;
  first: number;
  last: number;
  from: number;
  to: number;
  rows: number;
}

/**
 * The answers that one stage has given on one chain, on any fork. Files are only added, and a merged file hides its
 * parts by its name alone. So no crash loses or doubles an answer, and other processes can read without a lock.
 */
export class AnswerStore {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async select({ from, to }: { from: number; to: number }): Promise<string> {
    const files = (await this.#list()).standing.filter((file) => file.from <= to && file.to >= from);
    return files.length > 0 ? `${selectAll(files)} WHERE block BETWEEN ${from} AND ${to}` : NOTHING;
  }

  /** They are on the disk when this resolves. Calls must not overlap. */
  async add(engine: Engine, scratch: string, answers: readonly Answer[]): Promise<void> {
    if (answers.length === 0) return;
    const lines = answers.flatMap(({ block, digest, rows }) =>
      (rows.length > 0 ? rows : [null]).map((row, part) => `${JSON.stringify({ block, digest, part, row })}\n`),
    );
    const { standing, hidden } = await this.#list();
    const small = standing.slice(standing.findLastIndex(({ rows }) => rows >= MERGED.rows) + 1);
    const parts = small.length >= MERGED.files ? small : [];
    const last = (standing.at(-1)?.last ?? 0) + 1;
    const blocks = [...answers.map(({ block }) => block), ...parts.flatMap(({ from, to }) => [from, to])];
    blocks.sort((a, b) => a - b);
    const name = [
      FORMAT,
      parts[0]?.first ?? last,
      last,
      blocks[0],
      blocks.at(-1),
      lines.length + sumOf(parts, ({ rows }) => rows),
    ];
    await withDrafts(scratch, async (draft) => {
      const [json, parquet] = [draft(), draft()];
      await writeFile(
        json,
        chunked(lines, LINES_A_WRITE).map((group) => group.join('')),
      );
      const types = Object.entries(COLUMNS).map(([column, type]) => `'${column}': '${type}'`);
      const fresh = `SELECT * FROM read_json(${quoteText(json)}, format = 'newline_delimited', columns = {${types}}, hive_partitioning = false)`;
      const all = parts.length > 0 ? `${selectAll(parts)} UNION ALL ${fresh}` : fresh;
      await engine.run(
        `COPY (${all}) TO ${quoteText(parquet)} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 20000)`,
      );
      await publishFile(parquet, join(this.#folder, `${name.join('-')}.parquet`));
    });
    // Parts stay until the next merge, for the queries that are reading them.
    if (parts.length > 0) await Promise.all(hidden.map(({ path }) => rm(path, { force: true })));
  }

  /** Oldest first. */
  async #list(): Promise<Record<'standing' | 'hidden', AnswerFile[]>> {
    const names = await readdir(this.#folder).catch((error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' ? [] : Promise.reject(error),
    );
    const files = names
      .filter((name) => /^[\d-]+\.parquet$/.test(name))
      .map((name): AnswerFile => {
        const [format, first = 0, last = 0, from = 0, to = 0, rows = 0] = name.split(/[-.]/).map(Number);
        if (format === FORMAT) return { path: join(this.#folder, name), first, last, from, to, rows };
        throw critical(`Stored answers have format ${format}, and this program reads format ${FORMAT}.`, {
          hint: 'Upgrade Chainmirror.',
        });
      })
      .sort((a, b) => a.first - b.first || b.last - a.last);
    const listing = { standing: [] as AnswerFile[], hidden: [] as AnswerFile[] };
    for (const file of files)
      listing[file.last > (listing.standing.at(-1)?.last ?? 0) ? 'standing' : 'hidden'].push(file);
    return listing;
  }
}

const selectAll = (files: readonly AnswerFile[]): string =>
  `SELECT * FROM ${readParquet(files.map(({ path }) => path))}`;
