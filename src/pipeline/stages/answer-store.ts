import { randomUUID } from 'node:crypto';
import { basename, join } from 'node:path';
import { withDrafts } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import type { Engine } from '../../engine/engine.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteText } from '../../engine/quote.ts';
import type { SharedFiles } from '../../storage/shared/shared-files.ts';
import { selectItems } from '../lines.ts';
import type { AnswerFile, AnswerIndex } from './answer-index.ts';

/** The newest files are merged once there are this many, each with fewer rows than this. */
const MERGED = { files: 16, rows: 10_000 };

const COLUMNS = { block: 'BIGINT', digest: 'VARCHAR', part: 'INTEGER', row: 'VARCHAR' };
const NOTHING = `SELECT ${Object.entries(COLUMNS).map(([name, type]) => `NULL::${type} AS "${name}"`)} WHERE false`;

/** The rows that were given for one row, each a JSON object. */
export interface Answer {
  block: number;
  digest: string;
  rows: string[];
}

/** The answers that one stage has given on one chain, on any fork. */
export class AnswerStore {
  readonly #folder: string;
  readonly #files: SharedFiles;
  readonly #index: AnswerIndex;

  constructor(folder: string, files: SharedFiles, index: AnswerIndex) {
    this.#folder = folder;
    this.#files = files;
    this.#index = index;
  }

  async select({ from, to }: { from: number; to: number }): Promise<string> {
    const held = await this.#readable(await this.#index.within({ from, to }));
    return held.length > 0 ? `${this.#selectAll(held)} WHERE block BETWEEN ${from} AND ${to}` : NOTHING;
  }

  /** They are stored for good when this resolves. Calls must not overlap. */
  async add(engine: Engine, scratch: string, answers: readonly Answer[]): Promise<void> {
    if (answers.length === 0) return;
    const lines = answers.flatMap(({ block, digest, rows }) =>
      (rows.length > 0 ? rows : [null]).map(
        (row, part) => `{"block":${block},"digest":"${digest}","part":${part},"row":${row}}`,
      ),
    );
    const newest = await this.#index.newest(MERGED.files);
    const merges = newest.length === MERGED.files && newest.every(({ rows }) => rows < MERGED.rows);
    const parts = merges ? await this.#readable(newest) : [];
    const blocks = [...answers.map(({ block }) => block), ...parts.flatMap((part) => [part.from_block, part.to_block])];
    blocks.sort((a, b) => a - b);
    const [from_block, to_block] = [blocks[0], blocks.at(-1)] as [number, number];
    const path = await withDrafts(scratch, async (draft) => {
      const parquet = draft();
      const fresh = selectItems(draft(), COLUMNS, lines, (line) => line);
      const all = parts.length > 0 ? `${this.#selectAll(parts)} UNION ALL ${fresh}` : fresh;
      await engine.run(
        `COPY (${all}) TO ${quoteText(parquet)} (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 20000)`,
      );
      return this.#files.publish(parquet, join(this.#folder, `${from_block}-${to_block}-${randomUUID()}`));
    });
    const rows = lines.length + sumOf(parts, (part) => part.rows);
    // A file that has gone must not count again if it turns up, since its rows have new answers now.
    const near = await this.#index.within({ from: from_block, to: to_block });
    const left = await this.#readable(near);
    const replaced = [...(merges ? newest : []), ...near.filter((one) => !left.includes(one))];
    const spent = await this.#index.add({ file: basename(path), from_block, to_block, rows }, replaced);
    await this.#files.remove(spent.map((file) => join(this.#folder, file)));
  }

  /** The answers in a file that has gone were never given. */
  async #readable(named: readonly AnswerFile[]): Promise<AnswerFile[]> {
    const pulled = await Promise.all(named.map(({ file }) => this.#files.pull(join(this.#folder, file))));
    return named.filter((_, index) => pulled[index]);
  }

  #selectAll(named: readonly AnswerFile[]): string {
    return `SELECT * FROM ${readParquet(named.map(({ file }) => join(this.#folder, file)))}`;
  }
}
