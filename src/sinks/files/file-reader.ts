import { appendFile, rm, writeFile } from 'node:fs/promises';
import { critical, transient } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { readParquet, writeParquet } from '../../engine/parquet.ts';
import { quoteText } from '../../engine/quote.ts';
import type { FileStore } from '../../storage/stores/file-store.ts';
import { keep } from '../audit/comparison.ts';
import { type CopiedView, copiedView } from '../audit/copied-view.ts';
import { writersIn } from '../audit/reading.ts';
import { type Repair, TAG, type TableReader, type TableView } from '../audit/table-reader.ts';
import { positionIn } from '../common/position.ts';
import type { SinkContext } from '../sink.ts';
import { type DataFile, dataFilesIn, type Layout, ourText, writeDataFiles } from './encoding.ts';
import { ourKey, takeOut, type Workplace, withHeld } from './held-file.ts';
import { type Change, type Commit, changedMeanwhile, commit, finish, readJournal } from './journal.ts';

/** Reads the files that a sink has written. A row's locator is its file's name. */
export class FileReader implements TableReader {
  readonly #name: string;
  readonly #place: Omit<Workplace, 'draft'>;

  constructor(definition: Layout & { name: string }, store: FileStore, context: SinkContext) {
    this.#name = definition.name;
    this.#place = { context, layout: definition, store };
  }

  async snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    const { store, context } = this.#place;
    const { last, isFinished } = await readJournal(store);
    if (!last) return work(null);
    if (!isFinished) throw transient('A write to its files is unfinished.', { hint: 'Let the pipeline run.' });
    const files = await this.#filesAt(last);
    return withDrafts(context.scratch, (draft) => work(this.#view({ ...this.#place, draft }, last, files)));
  }

  async repair({ rows, removals, fence }: Repair): Promise<void> {
    const { store, context, layout } = this.#place;
    const { engine, columns } = context;
    const { last } = await readJournal(store);
    const position = last && positionIn(last);
    if (!last || !position || last.pipeline !== context.pipeline || last.sink !== this.#name)
      throw critical(`This sink has not written to ${store.place}.`, { hint: 'Let the pipeline fill it.' });
    await fence(position);
    await finish(store, last);
    const files = await this.#filesAt(last);

    await withDrafts(context.scratch, async (draft) => {
      const workplace = { ...this.#place, draft };
      const held = await this.#view(workplace, last, files).held();
      const due = await keep(
        { engine, draft },
        `SELECT *, ${ourKey(workplace)} AS _cm_key FROM (${rows}) b WHERE CASE ${TAG}
          WHEN '' THEN _cm_key NOT IN (SELECT key FROM (${held})) ELSE ${TAG} IN (SELECT h.row FROM (${held}) h) END`,
      );
      const extras = draft();
      await writeFile(extras, '');
      for await (const page of removals)
        await appendFile(extras, page.map((row) => `${JSON.stringify(row)}\n`).join(''));
      const leaving = await keep(
        { engine, draft },
        `SELECT locator, key AS _cm_key FROM (${held}) h WHERE key IN (SELECT _cm_key FROM (${due}))
        OR locator || h.row IN (SELECT locator || e.row FROM read_json(${quoteText(extras)},
          format = 'newline_delimited', columns = {locator: 'VARCHAR', row: 'VARCHAR'}, hive_partitioning = false) e)`,
      );
      const touched = await engine.all<{ locator: string }>(`SELECT DISTINCT locator FROM (${leaving})`);
      const folder = draft();
      try {
        const additions = await writeDataFiles(context, layout, { query: due, columns, position }, folder);
        const change: Change = { removals: [], replacements: [], additions };
        for (const file of dataFilesIn(touched.map(({ locator }) => locator))) {
          const keys = `SELECT _cm_key FROM (${leaving}) WHERE locator = ${quoteText(file.name)}`;
          await withHeld(workplace, file, (copy) => takeOut(workplace, copy, keys, change));
        }
        if (!(await commit(store, last, last, change, true))) throw changedMeanwhile(store);
      } finally {
        await rm(folder, { recursive: true, force: true });
      }
    });
  }

  async close(): Promise<void> {
    this.#place.store.close();
  }

  /** Leaves out what a running writer has added since. */
  async #filesAt(last: Commit): Promise<DataFile[]> {
    const { epoch, entry } = positionIn(last) ?? { epoch: Number.POSITIVE_INFINITY, entry: 0 };
    const removed = new Set(last.removals);
    return dataFilesIn(await this.#place.store.list('')).filter(
      (file) => !removed.has(file.name) && (file.epoch - epoch || file.entry - entry) <= 0,
    );
  }

  #view(workplace: Workplace, last: Commit, files: readonly DataFile[]): CopiedView {
    const { context, layout, store, draft } = workplace;
    return copiedView(context, {
      name: store.place,
      isCreated: true,
      draft,
      ...writersIn([last], { pipeline: context.pipeline, sink: this.#name }),
      guesses: context.columns.map((column) => ourText(column, layout)),
      async copy() {
        const paths: string[] = [];
        for (const file of files) {
          await withHeld(workplace, file, async ({ name, rows, texts }) => {
            const [path, list] = [draft(), `[${texts.join(', ')}]::VARCHAR[]`];
            await writeParquet(
              context.engine,
              `SELECT ${list} AS texts, ${quoteText(name)} AS locator FROM ${rows}`,
              path,
            );
            paths.push(path);
          });
        }
        if ((await readJournal(store)).last?.revised !== last.revised) throw changedMeanwhile(store);
        return paths.length > 0
          ? `SELECT * FROM ${readParquet(paths)}`
          : "SELECT []::VARCHAR[] AS texts, '' AS locator LIMIT 0";
      },
    });
  }
}
