import { critical } from '../../base/errors.ts';
import { duration } from '../../base/units.ts';
import type { Engine } from '../../engine/engine.ts';

const QUERY_MS_MAX = 600_000;

const overdue = (): Error =>
  critical(`A query has run for over ${duration(QUERY_MS_MAX)}.`, {
    hint: 'Simplify the SQL, or raise resource_size.',
  });

const inTime = <T>(work: Promise<T>): Promise<T> =>
  new Promise<T>((resolve, reject) => {
    const timer = setTimeout(() => reject(overdue()), QUERY_MS_MAX);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });

/** The same engine, which fails a query that never ends. */
export const withDeadline = (engine: Engine): Engine => ({
  ...engine,
  run: (sql) => inTime(engine.run(sql)),
  all: (sql) => inTime(engine.all(sql)),
  describe: (sql) => inTime(engine.describe(sql)),
  async *stream(sql) {
    const chunks = engine.stream(sql);
    try {
      for (let chunk = await inTime(chunks.next()); !chunk.done; chunk = await inTime(chunks.next())) yield chunk.value;
    } finally {
      await inTime(chunks.return(undefined));
    }
  },
});
