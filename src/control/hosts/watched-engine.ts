import { critical } from '../../base/errors.ts';
import { duration } from '../../base/units.ts';
import type { Engine } from '../../engine/engine.ts';

const QUERY_MS_MAX = 600_000;
const INTERRUPT_MS_MAX = 5000;
/** Tells `onBusy` when queries begin and end, fails one that never does, and tells `onStuck` if one outlives the engine. */
export function watched(engine: Engine, onBusy: (isBusy: boolean) => void, onStuck: () => void): Engine {
  let running = 0;
  const watch = <T>(work: () => Promise<T>): Promise<T> =>
    new Promise<T>((resolve, reject) => {
      if (running++ === 0) onBusy(true);
      const overdue = (): void => {
        reject(
          critical(`A query has run for over ${duration(QUERY_MS_MAX)}.`, {
            hint: 'Simplify the SQL, or raise resource_size.',
          }),
        );
      };
      const timer = setTimeout(overdue, QUERY_MS_MAX);
      void work()
        .then(resolve, reject)
        .finally(() => {
          clearTimeout(timer);
          if (--running === 0) onBusy(false);
        });
    });
  return {
    run: (sql) => watch(() => engine.run(sql)),
    all: (sql) => watch(() => engine.all(sql)),
    describe: (sql) => watch(() => engine.describe(sql)),
    define: engine.define,
    async *stream(sql) {
      const chunks = engine.stream(sql);
      const next = (): ReturnType<typeof chunks.next> => watch(() => chunks.next());
      try {
        for (let chunk = await next(); !chunk.done; chunk = await next()) yield chunk.value;
      } finally {
        await watch(() => chunks.return(undefined));
      }
    },
    close() {
      engine.close();
      setTimeout(() => running > 0 && onStuck(), INTERRUPT_MS_MAX).unref();
    },
  };
}
