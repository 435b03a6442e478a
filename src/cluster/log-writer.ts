import type { Catalog } from '../catalog/schema.ts';
import { appendLog, LOG_LINES_KEPT, type LogLine } from '../control/lifecycle/pipelines.ts';

/**
 * Stores pipelines' logs in batches, and holds no more lines than a log keeps. A `print` sink makes them far faster than
 * the catalog commits, and each transaction takes a turn that the whole cluster shares.
 */
export class LogWriter {
  readonly #catalog: Catalog;
  readonly #waiting = new Map<string, LogLine[]>();
  #writing: Promise<void> | undefined;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  /** Resolves when no line waits. Lines that cannot be stored are dropped: that the catalog is away is told elsewhere. */
  add(pipeline: string, line: LogLine): Promise<void> {
    const lines = this.#waiting.get(pipeline) ?? [];
    if (lines.push(line) > LOG_LINES_KEPT) lines.shift();
    this.#waiting.set(pipeline, lines);
    this.#writing ??= this.#writeAll();
    return this.#writing;
  }

  async #writeAll(): Promise<void> {
    for (const [pipeline, lines] of this.#waiting) {
      this.#waiting.delete(pipeline);
      await this.#catalog
        .transaction()
        .execute(async (db) => {
          // A worker that was cut off may speak of a pipeline that has been deleted since.
          const found = await db.selectFrom('pipelines').select('name').where('name', '=', pipeline).executeTakeFirst();
          if (found) await appendLog(db, pipeline, lines);
        })
        .catch(() => undefined);
    }
    this.#writing = undefined;
  }
}
