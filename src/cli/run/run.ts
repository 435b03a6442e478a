import { mkdir } from 'node:fs/promises';
import { exit } from '../../base/exit.ts';
import { count, duration } from '../../base/units.ts';
import { describeEstimate, questionAbout } from '../../control/apply/estimate.ts';
import { questionAboutHistory } from '../../control/apply/history-question.ts';
import { chooseStarts, estimate, type Starting } from '../../control/apply/starting.ts';
import { Chains } from '../../control/chains/chains.ts';
import { equipmentFor } from '../../control/hosts/equipment.ts';
import { chainsOf } from '../../control/planning.ts';
import { readSecretsOf } from '../../control/secrets/secrets.ts';
import { takeVariables } from '../../control/secrets/variables.ts';
import { openStore } from '../../control/store.ts';
import { Upkeep } from '../../control/upkeep/upkeep.ts';
import { readDocument } from '../../definition/load.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import { parseRollback } from '../../pipeline/past/rollback.ts';
import { Pipeline } from '../../pipeline/pipeline.ts';
import { countAside } from '../../pipeline/set-aside/set-aside.ts';
import type { Order } from '../../pipeline/start/order.ts';
import type { Surroundings } from '../../pipeline/surroundings.ts';
import { lastAbis } from '../../pipeline/versions.ts';
import { openHome } from '../../storage/home.ts';
import { engineFor, loadPlan } from '../pipelines/load-plan.ts';
import { isForced, requireYes } from '../terminal/prompts.ts';
import { StatusDisplay } from './status-display.ts';

export interface RunFlags {
  startOver?: boolean;
  startAt?: string;
  retractTo?: string;
  adopt?: boolean;
  force?: boolean;
}

/** The first signal drains the outbox; a second one does not wait for that, and loses nothing either. */
function stopOnSignals(display: StatusDisplay): AbortSignal {
  const stop = new AbortController();
  let firstAt = 0;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      // One Ctrl-C arrives twice under `npm run`, which passes on what the terminal has sent already.
      if (stop.signal.aborted && Date.now() - firstAt > 300) void exit(130);
      if (stop.signal.aborted) return;
      firstAt = Date.now();
      display.log('info', 'Stopping once the sinks have taken what is under way.');
      stop.abort();
    });
  }
  return stop.signal;
}

/** What the flags order, once the user has agreed to its cost. */
async function orderOf(starting: Starting, flags: RunFlags, display: StatusDisplay): Promise<Order | null> {
  await mkdir(starting.scratch, { recursive: true });
  const { starts, notes } = await chooseStarts(starting, flags);
  for (const note of notes) display.log('info', note);
  const asked = {
    ...(starts && { starts }),
    ...(flags.startOver && { restore: [] }),
    ...(flags.retractTo !== undefined && { rollback: parseRollback(flags.retractTo, chainsOf(starting.plan)) }),
  };
  const order = Object.keys(asked).length > 0 ? { at: Date.now(), ...asked } : null;
  const costs = isForced(flags.force) ? [] : await estimate(starting, order ?? {}, true);
  // An endpoint that is failing is reported by the pipeline, as it retries.
  const estimates = typeof costs === 'string' ? [] : costs;
  for (const one of estimates) display.log('info', describeEstimate(one));
  const ofHistory = isForced(flags.force) ? null : await questionAboutHistory(starting, order ?? {});
  const question = [ofHistory, questionAbout(estimates)].filter(Boolean).join(' ');
  if (question) await requireYes(question);
  return order;
}

async function surroundingsOf(
  { store, chains, engine, definition, plan, variables }: Starting,
  display: StatusDisplay,
): Promise<Surroundings> {
  const services = new Map(
    await Promise.all(chainsOf(plan).map(async (name) => [name, await chains.get(name)] as const)),
  );
  const secrets = { ...(await readSecretsOf(store, definition)), ...variables };
  return {
    ...store,
    engine,
    log: display.log,
    chain: (name) => services.get(name) as ChainService,
    ...equipmentFor(definition, secrets, display.stdout),
  };
}

export async function run(file: string, flags: RunFlags): Promise<void> {
  const startedAt = Date.now();
  const home = openHome(process.env);
  const display = new StatusDisplay();
  const document = await readDocument(file);
  const opening = openStore(home, process.env);
  const [{ definition, plan, engine }, store] = await Promise.all([
    loadPlan(
      document,
      (loaded) => {
        // Here, so that an unset variable is shown at its place in the file.
        takeVariables(loaded, process.env);
        return engineFor(home, loaded);
      },
      async (name) => lastAbis((await opening).catalog, name),
    ),
    opening,
  ]);
  const { scratch } = home.pipeline(definition.name);
  const starting = {
    store,
    engine,
    scratch,
    definition,
    plan,
    variables: takeVariables(definition, process.env),
    chains: new Chains(store, engine, scratch, (message) => display.log('warn', message)),
  };
  const upkeep = new Upkeep({ store, chains: starting.chains, log: display.log, only: chainsOf(plan) });
  try {
    const pipeline = new Pipeline(await surroundingsOf(starting, display), definition, plan);
    const order = await orderOf(starting, flags, display);
    display.watch(() => pipeline.progress());
    upkeep.start();
    const outcome = await pipeline.run(stopOnSignals(display), order);
    const { rows, deletes, chains } = pipeline.progress();
    const reached = chains.map(({ chain, delivered }) => `, ${chain} at block ${count(delivered)}`).join('');
    const summary = `${count(rows)} rows written${deletes > 0 ? ` and ${count(deletes)} retracted` : ''} in ${duration(Date.now() - startedAt)}${reached}.`;
    display.log('info', outcome === 'delivered' ? `Done: ${summary}` : `Stopped: ${summary} Run again to go on.`);
    const aside = await countAside(store.catalog, definition.name);
    const listing = `chainmirror pipeline set-aside list ${definition.name}`;
    if (aside > 0) display.log('warn', `It has set ${count(aside)} of its rows aside. See them: ${listing}`);
  } finally {
    await upkeep.close();
    display.close();
    await starting.chains.close();
    engine.close();
    await store.catalog.destroy();
  }
}
