import { count } from '../../base/units.ts';
import type { Store } from '../store.ts';
import { queueAlert } from './alerts.ts';

const QUIET_MS = 3_600_000;

/** Counts each pipeline's rows that are set aside, and alerts on new ones, at most once an hour. */
export class SetAsideWatch {
  readonly #store: Store;
  readonly #alertedAt = new Map<string, number>();
  #counts = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  countOf(pipeline: string): number {
    return this.#counts.get(pipeline) ?? 0;
  }

  async look(now: number): Promise<void> {
    const tallies = await this.#store.catalog
      .selectFrom('set_aside')
      .innerJoin('lanes', 'lanes.id', 'set_aside.lane')
      .select(({ fn }) => ['pipeline', fn.countAll<number>().as('rows'), fn.min('alerted').as('alerted')])
      .groupBy('pipeline')
      .execute();
    this.#counts = new Map(tallies.map(({ pipeline, rows }) => [pipeline, rows]));
    for (const [pipeline, at] of this.#alertedAt) if (now - at >= QUIET_MS) this.#alertedAt.delete(pipeline);
    for (const { pipeline, rows, alerted } of tallies) {
      if (alerted || this.#alertedAt.has(pipeline)) continue;
      await this.#alert(pipeline, rows, now);
      this.#alertedAt.set(pipeline, now);
    }
  }

  #alert(pipeline: string, rows: number, now: number): Promise<void> {
    return this.#store.catalog.transaction().execute(async (db) => {
      const [news] = await db
        .updateTable('set_aside')
        .set({ alerted: 1 })
        .where('alerted', '=', 0)
        .where('lane', 'in', db.selectFrom('lanes').select('id').where('pipeline', '=', pipeline))
        .returning(['chain', 'block', 'cause'])
        .execute();
      if (!news) return;
      const body = [
        `It goes on without ${count(rows)} of its rows, such as one of block ${news.block} of ${news.chain}: ${news.cause}`,
        '',
        `See them: chainmirror pipeline set-aside list ${pipeline}`,
        `Once the cause is mended: chainmirror pipeline set-aside replay ${pipeline}`,
      ].join('\n');
      const subject = `Pipeline ${pipeline} has set rows aside`;
      await queueAlert(this.#store, db, { subject, body, pipeline, kind: 'set aside' }, now);
    });
  }
}
