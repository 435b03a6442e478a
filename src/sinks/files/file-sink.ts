import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { critical } from '../../base/errors.ts';
import { withDrafts } from '../../base/files.ts';
import { POSITION } from '../../engine/columns.ts';
import type { FileStore } from '../../storage/stores/file-store.ts';
import { keep } from '../audit/comparison.ts';
import { checkClaim, checkWriter, FORMAT, isDue, positionIn, type WriterRow } from '../common/position.ts';
import { type Batch, notOurTotals, OP, type Position, type Sink, type SinkContext } from '../sink.ts';
import { type DataFile, dataFilesIn, type Layout, writeDataFiles } from './encoding.ts';
import { ourKey, takeOut, type Workplace, withHeld } from './held-file.ts';
import {
  type Change,
  type Commit,
  changedMeanwhile,
  commit,
  type Draft,
  finish,
  JOURNAL,
  NO_CHANGE,
  readJournal,
  type Standing,
} from './journal.ts';

interface Encoded {
  folder: string;
  additions: Draft[];
}

const inWords = ({ format, partitionColumns }: Layout): string =>
  `${format} ${partitionColumns.length > 0 ? `partitioned by ${partitionColumns.join(', ')}` : 'without partitions'}`;

/** Keeps one row for each key in a folder of files. New rows make new files; a change rewrites the file that has the row. */
export class FileSink implements Sink<Encoded> {
  readonly #name: string;
  readonly #layout: Layout;
  readonly #store: FileStore;
  readonly #context: SinkContext;
  #last: Commit | null = null;
  #files: DataFile[] = [];

  constructor(definition: Layout & { name: string }, store: FileStore, context: SinkContext) {
    this.#name = definition.name;
    this.#layout = definition;
    this.#store = store;
    this.#context = context;
  }

  async open(claim: 'take' | 'keep'): Promise<Position | null> {
    const store = this.#store;
    const { last } = await readJournal(store);
    if (last) {
      this.#checkOwner(last);
      checkClaim(last, claim, this.#context.writer);
      await finish(store, last);
    }
    this.#last = last;
    this.#files = dataFilesIn(await store.list(''));
    const isLaidOut = last?.layout === inWords(this.#layout);
    const misfit = this.#files.find(({ name }) => !name.endsWith(this.#layout.format) || (last && !isLaidOut));
    if (misfit) {
      throw critical(`The files in ${store.place}, such as ${misfit.name}, are not ${inWords(this.#layout)}.`, {
        hint: 'Give the sink another folder, or empty this one. It is then filled from the start.',
      });
    }
    const position = last && isLaidOut ? positionIn(last) : null;
    if (this.#context.holdsTotals && !position && this.#files.length > 0)
      throw notOurTotals(`${store.place} has rows already`);
    await this.#commit(position, NO_CHANGE);
    return position;
  }

  async writers(): Promise<WriterRow[]> {
    return this.#last && this.#files.length > 0 ? [this.#last] : [];
  }

  async encode(batch: Batch): Promise<Encoded> {
    const folder = join(this.#context.scratch, `files-${randomUUID()}`);
    if (batch.rows === batch.deletes) return { folder, additions: [] };
    const query = `SELECT * FROM (${batch.query}) WHERE ${OP} <> 'd'`;
    try {
      return { folder, additions: await writeDataFiles(this.#context, this.#layout, { ...batch, query }, folder) };
    } catch (error) {
      await this.discard({ folder });
      throw error;
    }
  }

  async write(batch: Batch, { additions }: Encoded): Promise<void> {
    if (!isDue(this.#last ?? undefined, this.#context.writer, batch.position)) return;
    await withDrafts(this.#context.scratch, async (draft) => {
      const change: Change = { removals: [], replacements: [], additions };
      const workplace = { context: this.#context, layout: this.#layout, store: this.#store, draft };
      if (batch.rows > 0 && this.#files.length > 0) await this.#makeRoom(workplace, batch, change);
      await this.#commit(batch.position, change);
    });
  }

  discard({ folder }: Pick<Encoded, 'folder'>): Promise<void> {
    return rm(folder, { recursive: true, force: true });
  }

  async close(): Promise<void> {
    this.#store.close();
  }

  /** Two writers would rewrite each other's files. */
  #checkOwner({ pipeline, sink }: Commit): void {
    if (pipeline === this.#context.pipeline && sink === this.#name) return;
    throw critical(`${this.#store.place} is written by sink ${sink} of pipeline ${pipeline}.`, {
      hint: `Give each sink a folder of its own. To hand this one over, stop that pipeline and delete ${JOURNAL} in it.`,
    });
  }

  /** Takes the batch's keys out of the files that have them. */
  async #makeRoom(workplace: Workplace, { query, repeat, deletes, position }: Batch, change: Change): Promise<void> {
    const { engine } = this.#context;
    const keyRepeats = this.#context.keyRepeats || this.#context.holdsTotals === true;
    // The delete of a key that does not repeat has its row's block. Any other old row has to be looked for.
    const isSought = keyRepeats ? `${OP} <> 'i'` : `${OP} = 'u'`;
    const [{ from, to, sought }] = (await engine.all(
      `SELECT min(${POSITION.block})::DOUBLE AS "from", max(${POSITION.block})::DOUBLE AS "to",
      count(*) FILTER (${isSought})::DOUBLE AS sought FROM (${query})`,
    )) as [{ from: number; to: number; sought: number }];
    const overlaps = (file: DataFile): boolean => file.from <= to && file.to >= from;
    // A key that is called new may yet be in a file of an earlier pass.
    const isEarlier = (file: DataFile): boolean => repeat || file.epoch !== position.epoch;
    const isSuspect = (file: DataFile): boolean =>
      keyRepeats ? isEarlier(file) : overlaps(file) && (deletes > 0 || isEarlier(file));
    if (sought === 0 && !this.#files.some(isSuspect)) return;

    const keys = await keep(
      { engine, draft: workplace.draft },
      `SELECT ${ourKey(workplace)} AS _cm_key, ${isSought} AS _cm_sought FROM (${query}) b`,
    );
    const likeliestFirst = this.#files.toSorted((a, b) => Number(overlaps(b)) - Number(overlaps(a)) || b.to - a.to);
    let unfound = sought;
    for (const file of likeliestFirst) {
      if (unfound <= 0 && !isSuspect(file)) continue;
      await withHeld(workplace, file, async (copy) => {
        await takeOut(workplace, copy, `SELECT _cm_key FROM (${keys})`, change);
        if (unfound <= 0) return;
        const [found] = await engine.all<{ rows: number }>(
          `SELECT count(*)::DOUBLE AS rows FROM (${keys}) WHERE _cm_sought AND _cm_key IN (SELECT ${copy.key} FROM ${copy.rows})`,
        );
        unfound -= found?.rows ?? 0;
      });
    }
  }

  async #commit(position: Position | null, change: Change): Promise<void> {
    const { pipeline, writer } = this.#context;
    const standing: Standing = {
      format: FORMAT,
      pipeline,
      sink: this.#name,
      writer,
      layout: inWords(this.#layout),
      ...(position ?? { epoch: null, entry: null, checkpoint: null }),
    };
    const next = await commit(this.#store, this.#last, standing, change);
    if (!next) {
      const { last } = await readJournal(this.#store);
      if (last && this.#last?.writer === writer) checkWriter(last, writer);
      throw changedMeanwhile(this.#store);
    }
    this.#last = next;
    const removed = new Set(change.removals);
    this.#files = this.#files
      .filter(({ name }) => !removed.has(name))
      .concat(dataFilesIn(change.additions.map(({ name }) => name)));
  }
}
