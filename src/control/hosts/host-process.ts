import { Writable } from 'node:stream';
import { die } from '../../base/exit.ts';
import { openState } from '../../catalog/catalog.ts';
import type { Definition } from '../../definition/definition.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import { Pipeline } from '../../pipeline/pipeline.ts';
import type { Progress } from '../../pipeline/progress.ts';
import type { Outcome } from '../../pipeline/session.ts';
import type { Surroundings } from '../../pipeline/surroundings.ts';
import { openHome } from '../../storage/home.ts';
import { requireSharedSinks } from '../apply/local-sinks.ts';
import { budgetOf } from '../budget.ts';
import { checkedPlan } from '../planning.ts';
import { inspect } from '../watching/inspect.ts';
import { nodeRates } from '../watching/node-rates.ts';
import { chainThrough, connect, type HostCalls, type RunSpec, type ServerCalls } from './channel.ts';
import { equipmentFor } from './equipment.ts';
import { Premaker } from './premaker.ts';
import { withDeadline } from './query-deadline.ts';

const REPORT_MS = 250;
const DRAIN_MS = 5000;
/** A query that outlives its engine by so long cannot be interrupted, and ends the process. */
const INTERRUPT_MS_MAX = 5000;
const PRINTED_LINES_MAX = 20;

interface Resident {
  definition: Definition;
  stop: AbortController;
  running?: { pipeline: Pipeline; engine: Engine };
}

/** Runs the pipelines that the server, which started this process, hands it. Never resolves. */
export async function serveAsHost(): Promise<never> {
  const home = openHome(process.env);
  const opening = openState(home);
  let premaker: Promise<Premaker> | undefined;
  const residents = new Map<string, Resident>();

  function report(): void {
    const progress = [...residents].flatMap(([name, { running }]): [string, Progress][] =>
      running ? [[name, running.pipeline.progress()]] : [],
    );
    void server.report(progress, process.memoryUsage.rss());
  }

  async function surroundingsOf({ definition, secrets, ticket }: RunSpec, engine: Engine): Promise<Surroundings> {
    const log: Surroundings['log'] = (level, message) => void server.log(definition.name, level, message);
    const stdout = new Writable({
      write(chunk: Buffer, _encoding, done) {
        for (const line of chunk.toString().trimEnd().split('\n').slice(-PRINTED_LINES_MAX)) log('info', line);
        done();
      },
    });
    return {
      home,
      engine,
      log,
      ...(await opening),
      ticket,
      chain: (chain) => chainThrough(server, chain),
      // The server keeps the time of a failure, since it outlasts this process.
      ...equipmentFor(definition, secrets, stdout, { patienceMs: Number.POSITIVE_INFINITY, drainMs: DRAIN_MS }),
    };
  }

  async function run(spec: RunSpec): Promise<Outcome> {
    const { definition, order } = spec;
    const { name } = definition;
    const resident: Resident = { definition, stop: new AbortController() };
    residents.set(name, resident);
    let engine: Engine | undefined;
    let isQuerying = false;
    try {
      await requireSharedSinks(home, definition);
      const { root, outbox, answers } = home.pipeline(name);
      const opened = await openEngine({
        ...budgetOf(definition.resourceSize),
        folders: [root, outbox, answers, home.lake],
        files: home.files,
        onBusy(isBusy) {
          isQuerying = isBusy;
          void server.busy(name, isBusy);
        },
      });
      engine = withDeadline(opened);
      // A query that outlasts the drain is cut off.
      resident.stop.signal.addEventListener('abort', () => setTimeout(() => opened.close(), DRAIN_MS + 1000).unref());
      const pipeline = new Pipeline(
        await surroundingsOf(spec, engine),
        definition,
        await checkedPlan(definition, engine),
      );
      resident.running = { pipeline, engine };
      return await pipeline.run(resident.stop.signal, order);
    } finally {
      report();
      residents.delete(name);
      engine?.close();
      setTimeout(() => isQuerying && die(), INTERRUPT_MS_MAX).unref();
    }
  }

  const server: ServerCalls = connect<ServerCalls, HostCalls>(
    process,
    {
      run,
      halt: (name) => residents.get(name)?.stop.abort(),
      audit: async (spec) =>
        (await import('../audit/hosted.ts')).auditInHost(spec, { home, catalog: (await opening).catalog, server }),
      async rates(name, nodes) {
        const { definition, running } = residents.get(name) ?? {};
        return definition && running ? nodeRates({ ...running, definition, lake: home.lake }, nodes) : [];
      },
      async premake(recipe, pieces) {
        premaker ??= opening.then(({ catalog }) => Premaker.open(home, catalog));
        return (await premaker).make(recipe, pieces);
      },
      async inspect(name, nodes, after, limit) {
        const { definition, running } = residents.get(name) ?? {};
        return definition && running
          ? inspect({ ...running, definition, lake: home.lake }, nodes, after, limit)
          : { cursor: 0, rows: [] };
      },
    },
    ['log', 'report', 'busy', 'auditing'],
  );
  // Without its server nothing may go on, and nothing needs saving.
  process.on('disconnect', die);
  if (!process.connected) die();
  // A terminal and systemd signal every process; the server then drains this one's pipelines.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => undefined);
  setInterval(report, REPORT_MS);
  report();
  await opening;
  return new Promise<never>(() => undefined);
}
