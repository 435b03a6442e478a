import { Writable } from 'node:stream';
import { systemClock } from '../base/clock.ts';
import { critical } from '../base/errors.ts';
import { openHome } from '../base/home.ts';
import { duration } from '../base/units.ts';
import { openState } from '../catalog/catalog.ts';
import type { Definition } from '../definition/definition.ts';
import { type Engine, openEngine } from '../engine/engine.ts';
import { routedService } from '../lake/chain-service.ts';
import { Pipeline, TUNING } from '../pipeline/pipeline.ts';
import type { Progress } from '../pipeline/progress.ts';
import type { Outcome } from '../pipeline/session.ts';
import type { Surroundings } from '../pipeline/surroundings.ts';
import { createSink } from '../sinks/create-sink.ts';
import { budgetOf } from './budget.ts';
import { connect, type HostCalls, type RunSpec, type ServerCalls } from './channel.ts';
import { inspect } from './inspect.ts';
import { requireSharedSinks } from './local-sinks.ts';
import { nodeRates } from './node-rates.ts';
import { checkedPlan } from './planning.ts';
import { Premaker } from './premaker.ts';

const REPORT_MS = 250;
const DRAIN_MS = 5000;
const QUERY_MS_MAX = 600_000;
const INTERRUPT_MS_MAX = 5000;
const PRINTED_LINES_MAX = 20;

interface Resident {
  definition: Definition;
  stop: AbortController;
  running?: { pipeline: Pipeline; engine: Engine };
}

/** A plain exit would wait for running queries. */
const die = (): boolean => process.kill(process.pid, 'SIGKILL');

/** Tells `onBusy` when queries begin and end, fails one that never does, and tells `onStuck` if one outlives the engine. */
function watched(engine: Engine, onBusy: (isBusy: boolean) => void, onStuck: () => void): Engine {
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

  async function surroundingsOf(
    { definition: { name, resourceSize }, secrets, ticket }: RunSpec,
    engine: Engine,
  ): Promise<Surroundings> {
    const log: Surroundings['log'] = (level, message) => void server.log(name, level, message);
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
      clock: systemClock,
      secret: (secret) => secrets[secret],
      chain: (chain) => routedService((method, given) => server.chain(chain, method, given)),
      createSink: (sink, context) =>
        createSink(sink, { ...context, stdout, secret: (secret) => secrets[secret] as string }),
      // The server keeps the time of a failure, since it outlasts this process.
      tuning: {
        ...TUNING,
        entryRows: budgetOf(resourceSize).entryRows,
        patienceMs: Number.POSITIVE_INFINITY,
        drainMs: DRAIN_MS,
      },
    };
  }

  async function run(spec: RunSpec): Promise<Outcome> {
    const { definition, order } = spec;
    const { name } = definition;
    const resident: Resident = { definition, stop: new AbortController() };
    residents.set(name, resident);
    let engine: Engine | undefined;
    try {
      await requireSharedSinks(home, definition);
      const { root, outbox, answers } = home.pipeline(name);
      const opened = await openEngine({
        ...budgetOf(definition.resourceSize),
        folders: [root, outbox, answers, home.lake],
        files: home.files,
      });
      engine = watched(opened, (isBusy) => void server.busy(name, isBusy), die);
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
    }
  }

  const server: ServerCalls = connect<ServerCalls, HostCalls>(
    process,
    {
      run,
      halt: (name) => residents.get(name)?.stop.abort(),
      audit: async (spec) =>
        (await import('./audit/hosted.ts')).auditInHost(spec, { home, catalog: (await opening).catalog, server }),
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
