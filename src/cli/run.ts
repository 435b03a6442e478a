import { systemClock } from '../base/clock.ts';
import { critical } from '../base/errors.ts';
import { openHome } from '../base/home.ts';
import { openCatalog } from '../catalog/catalog.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { ChainNode, endpointUrls } from '../chain/node.ts';
import { openEngine } from '../engine/engine.ts';
import { LocalChain } from '../lake/local-chain.ts';
import { Pipeline, TUNING } from '../pipeline/pipeline.ts';
import type { Surroundings } from '../pipeline/surroundings.ts';
import { createSink } from '../sinks/create-sink.ts';
import { loadPlan } from './load-plan.ts';
import { StatusDisplay } from './status-display.ts';
import { count, duration } from './status-text.ts';

function secret(name: string): string {
  const variable = `CHAINMIRROR_SECRET_${name}`;
  const value = process.env[variable];
  if (value) return value;
  throw critical(`There is no secret named ${name}.`, {
    hint: `Set it: export ${variable}=postgres://user:password@host:5432/database`,
  });
}

/** The first signal drains the outbox; a second one does not wait for that, and loses nothing either. */
function stopOnSignals(display: StatusDisplay): AbortSignal {
  const stop = new AbortController();
  let firstAt = 0;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      // One Ctrl-C arrives twice under `npm run`, which passes on what the terminal has sent already.
      if (stop.signal.aborted && Date.now() - firstAt > 300) process.exit(130);
      if (stop.signal.aborted) return;
      firstAt = Date.now();
      display.log('info', 'Stopping once the sinks have taken what is under way.');
      stop.abort();
    });
  }
  return stop.signal;
}

export async function run(file: string, { startOver = false }: { startOver?: boolean }): Promise<void> {
  const startedAt = Date.now();
  const home = openHome(process.env);
  const display = new StatusDisplay();
  const stop = stopOnSignals(display);
  const opening = openEngine({ folders: [home.root] });
  const [{ definition, plan }, engine, catalog] = await Promise.all([
    loadPlan(file, opening),
    opening,
    openCatalog(home.catalog),
  ]);
  const folders = { lake: home.lake, scratch: home.pipeline(definition.name).scratch };
  const chains = new Map(
    [...new Set(plan.sources.map(({ chain }) => chain))].map((name) => {
      const profile = chainNamed(name);
      const node = new ChainNode(profile, endpointUrls(profile, process.env), systemClock);
      return [name, new LocalChain({ node, catalog, engine, folders, clock: systemClock })];
    }),
  );
  const world: Surroundings = {
    home,
    catalog,
    engine,
    chain: (name) => chains.get(name) as LocalChain,
    clock: systemClock,
    log: display.log,
    createSink: (sink, context) => createSink(sink, { ...context, secret, stdout: display.stdout }),
    tuning: TUNING,
  };
  const pipeline = new Pipeline(world, definition, plan);
  display.watch(() => pipeline.progress());
  try {
    const outcome = await pipeline.run(stop, startOver ? { at: Date.now(), restore: [] } : null);
    const { rows, chains } = pipeline.progress();
    const reached = chains.map(({ chain, delivered }) => `, ${chain} at block ${count(delivered)}`).join('');
    const summary = `${count(rows)} rows written in ${duration(Date.now() - startedAt)}${reached}.`;
    display.log('info', outcome === 'delivered' ? `Done: ${summary}` : `Stopped: ${summary} Run again to go on.`);
  } finally {
    display.close();
    await Promise.all([...chains.values()].map((chain) => chain.close()));
    engine.close();
    await catalog.destroy();
  }
}
