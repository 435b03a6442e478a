import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DatabaseSync } from '@photostructure/sqlite';
import { openState } from '../../src/catalog/catalog.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { LocalChain } from '../../src/lake/local-chain.ts';
import { checkLake } from '../../src/lake/upkeep/check-lake.ts';
import { compact } from '../../src/lake/upkeep/compact.ts';
import { evict } from '../../src/lake/upkeep/evict.ts';
import { dropSpentRecords, dropSpentRetirements, removeUnnamed } from '../../src/lake/upkeep/sweep.ts';
import { Pipeline, TUNING } from '../../src/pipeline/pipeline.ts';
import { createSink } from '../../src/sinks/create-sink.ts';
import { openHome } from '../../src/storage/home.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { catalogServer, newCatalog } from '../support/catalog.ts';
import { transportTo } from '../support/model-node.ts';
import { Roaming } from './roaming.ts';

/** A wait of about this length is not skipped, so it does not end. */
export const NEVER_MS = 2 * 86_400_000;

export class Crash extends Error {}

export const source = (name, chain, dataset, more = {}) => ({
  name,
  chain,
  dataset,
  startAt: { kind: 'earliest' },
  startBlock: null,
  endBlock: null,
  filter: null,
  ...more,
});

export const transform = (name, primaryKey, sql) => ({ name, type: 'sql', sql, primaryKey });

const watchedCatalog = (catalog, point) =>
  catalog.withPlugin({
    transformQuery({ node }) {
      point('before catalog');
      return node;
    },
    async transformResult({ result }) {
      point('after catalog');
      return result;
    },
  });

function watchedLocks(locks, point) {
  const watched = (lock) =>
    lock && { ...lock, catalog: watchedCatalog(lock.catalog, point), regain: () => lock.regain().then(watched) };
  return { take: (...given) => locks.take(...given).then(watched) };
}

/**
 * The real pipeline, catalog, lake, DuckDB and SQLite sinks, in this process, over model chains and a clock that
 * skips its waits. `onPoint` is called before and after everything that the pipeline does to the outside.
 */
export class Simulator {
  folder = mkdtempSync(join(tmpdir(), 'chainmirror-sim-'));
  database = join(this.folder, 'sink.db');
  home = openHome({ CHAINMIRROR_HOME: join(this.folder, 'home') });
  logs = [];
  /** The rows of each sink of type `blackhole`, which here stands for a sink that stores no position. */
  unkept = new Map();
  /** How many rows each sink has been sent. */
  sent = new Map();
  storesPositions = true;
  /** Whether a sink that stores no position says when it has had to create its destination, as Kafka's does. */
  tellsOfCreating = false;
  /** For each chain, what its node does wrong at present: see node-faults.ts. */
  tampers = {};
  isRunning = false;
  onPoint = (_point) => {};
  onBatch = (_sink, _batch) => {};
  #now = 1_800_000_000_000;

  constructor(chains, tuning = {}) {
    this.chains = chains;
    this.tuning = { ...TUNING, entryRows: 200, ...tuning };
    if (catalogServer) this.keepCatalogAt(newCatalog(catalogServer));
  }

  /** Uses a catalog in Postgres, and its leases. Files stay in the home folder. */
  keepCatalogAt(catalog) {
    this.home.cluster = { catalog, key: 'key', lake: '', temporal: '' };
  }

  /** From now on its files are a cluster's, and each run is on a machine that has none of them. */
  roam(random) {
    this.roaming = new Roaming(this.folder, this.home, random);
    this.home = this.roaming.worker;
  }

  sqliteSink = (name, from) => ({ name, type: 'sqlite', from, primaryKey: null, path: this.database, table: name });

  query(sql) {
    const database = new DatabaseSync(this.database, { timeout: 5000 });
    try {
      return database
        .prepare(sql)
        .all()
        .map((row) => ({ ...row }));
    } finally {
      database.close();
    }
  }

  async withCatalog(work) {
    const { catalog } = await openState(this.home);
    return work(catalog).finally(() => catalog.destroy());
  }

  loseHome() {
    rmSync(this.home.root, { recursive: true });
    openHome({ CHAINMIRROR_HOME: this.home.root });
    if (catalogServer) this.keepCatalogAt(newCatalog(catalogServer));
  }

  /** Runs until `isOver` says so, the range is delivered, or `onPoint` throws a `Crash`. Answers which. */
  async run(parts, { isOver, order = null } = {}) {
    const definition = { name: 'sim', description: null, resourceSize: null, status: null, transforms: [], ...parts };
    this.engine ??= await openEngine({ folders: [this.home.root], files: this.home.files });
    const [engine, { catalog, locks }] = [this.engine, await openState(this.home)];
    const chains = new Map();
    const stop = new AbortController();
    let crashed = false;
    // After a crash nothing more gets out, as if the process were gone.
    const point = (name) => {
      if (crashed) throw new Crash();
      try {
        this.onPoint(name);
      } catch (error) {
        crashed = error instanceof Crash;
        if (crashed) stop.abort();
        throw error;
      }
    };
    const pipeline = new Pipeline(
      { ...this.#surroundings(engine, catalog, chains, point), locks: watchedLocks(locks, point) },
      definition,
      await planPipeline(definition, engine),
    );
    this.isRunning = true;
    await this.roaming?.move();
    if (this.roaming) this.roaming.point = point;
    const running = pipeline.run(stop.signal, order);
    const watch = setInterval(() => isOver?.(pipeline.progress()) && stop.abort(), 10);
    try {
      const outcome = await running;
      return crashed ? 'crashed' : outcome;
    } catch (error) {
      if (crashed) return 'crashed';
      throw error;
    } finally {
      this.isRunning = false;
      clearInterval(watch);
      if (this.roaming) this.roaming.point = null;
      await Promise.all([...chains.values()].map((chain) => chain.close()));
      await catalog.destroy();
      // A lease whose release was cut off runs out by the database's clock, which skips no wait.
      if (this.home.cluster)
        await this.withCatalog((db) => db.updateTable('leases').set({ expires_at: '-infinity' }).execute());
    }
  }

  /** Runs until every sink has each chain's present head. */
  catchUp(parts, options = {}) {
    const isOver = ({ chains }) => chains.length > 0 && chains.every(({ atHead }) => atHead);
    return this.run(parts, { ...options, isOver });
  }

  /** Checks each chain's part of the lake, and repairs it. Answers the faults found. */
  check = ({ deep = false } = {}) =>
    this.#withLakes(async (parts) => {
      const { faults, error } = await checkLake(parts, { deep, repair: true, automatic: false });
      if (error) throw new Error(error);
      return faults;
    });

  /** Compacts the lake, evicts all that can be if asked to, and lets go of whatever would have gone in two days. */
  tidy = ({ evicting = false } = {}) =>
    this.#withLakes(async (parts) => {
      const { lake } = parts;
      this.#now += 2 * 86_400_000;
      await lake.remember(
        await (await parts.chain()).state('fresh').then(({ final, settled }) => ({ final, settled })),
      );
      await compact(lake, parts, Number.POSITIVE_INFINITY);
      if (evicting) await evict([lake], parts, Number.POSITIVE_INFINITY);
      await dropSpentRecords(lake);
      await dropSpentRetirements(lake.catalog, this.#now);
      if (this.roaming) await this.roaming.sweep(lake.catalog);
      else await removeUnnamed(lake.catalog, lake.folder, Number.POSITIVE_INFINITY);
      return [];
    });

  #withLakes(work) {
    return this.withCatalog(async (catalog) => {
      const [{ engine }, chains, results] = [this, new Map(), []];
      this.#surroundings(engine, catalog, chains, () => {}, this.home.root, this.home);
      const { signal } = new AbortController();
      const workshop = {
        engine,
        lendEngine: async () => engine,
        scratch: this.home.root,
        signal,
        paced: (step) => step(),
      };
      try {
        for (const chain of chains.values()) {
          const parts = {
            ...workshop,
            lake: await chain.lake(),
            chain: async () => chain,
          };
          results.push(...(await work(parts)));
        }
        return results;
      } finally {
        await Promise.all([...chains.values()].map((chain) => chain.close()));
      }
    });
  }

  /** An order that is later than any before it. */
  order = (more) => ({ at: ++this.#now, ...more });

  close() {
    this.engine?.close();
    rmSync(this.folder, { recursive: true, force: true });
  }

  #surroundings(
    engine,
    catalog,
    chains,
    point,
    scratch = this.home.pipeline('sim').scratch,
    fetcher = this.roaming?.fetcher ?? this.home,
  ) {
    const around =
      (name, work) =>
      async (...given) => {
        point(`before ${name}`);
        const result = await work(...given);
        point(`after ${name}`);
        return result;
      };
    const clock = {
      now: () => this.#now,
      random: () => 0.5,
      sleep: async (ms, signal) => {
        if (ms >= NEVER_MS / 2) return sleep(ms, undefined, { signal }).catch(() => {});
        this.#now += ms;
        await sleep(ms === this.tuning.drainMs ? ms : 1, undefined, { signal }).catch(() => {});
      },
    };
    const connect = (chain) => () => {
      const transport = transportTo(this.chains[chain], (request, honest) =>
        this.tampers[chain] ? this.tampers[chain](request, honest) : { json: honest() },
      );
      return { ...transport, post: around('rpc', transport.post) };
    };
    const watched = {
      catalog: watchedCatalog(catalog, point),
      engine: { ...engine, run: around('engine', engine.run), all: around('engine', engine.all) },
      clock,
    };
    const folders = { lake: fetcher.lake, scratch };
    for (const name of Object.keys(this.chains)) {
      const node = new ChainNode(chainNamed(name), [new URL('http://model.invalid')], clock, connect(name));
      chains.set(name, new LocalChain({ ...watched, node, folders, files: fetcher.files, depths: this.tuning.depths }));
    }
    return {
      ...watched,
      home: this.home,
      tuning: this.tuning,
      log: (_level, message) => this.logs.push(message),
      chain: (name) => chains.get(name),
      createSink: async (definition, context) => {
        const sink =
          definition.type === 'blackhole'
            ? this.#unkeptSink(definition.name, context)
            : await createSink(definition, context);
        const write = (batch, encoded) => {
          this.sent.set(definition.name, (this.sent.get(definition.name) ?? 0) + batch.rows);
          this.onBatch(definition.name, batch);
          return sink.write(batch, encoded);
        };
        return {
          open: around('sink open', (claim) =>
            sink.open(claim).then((stored) => (this.storesPositions ? stored : 'unkept')),
          ),
          sighting: definition.type === 'sqlite' ? { incarnation: undefined } : undefined,
          writers: sink.writers?.bind(sink),
          encode: (batch) => sink.encode(batch),
          write: around('sink write', write),
          rehearse: around('sink rehearse', async (batch, encoded) => sink.rehearse?.(batch, encoded)),
          discard: async (encoded) => sink.discard?.(encoded),
          close: () => sink.close(),
        };
      },
    };
  }

  #unkeptSink(name, { engine, key }) {
    const isCreated = !this.unkept.has(name);
    const rows = this.unkept.get(name) ?? new Map();
    this.unkept.set(name, rows);
    return {
      open: async () => (isCreated && this.tellsOfCreating ? null : 'unkept'),
      encode: async (batch) => (batch.rows > 0 ? engine.all(batch.query) : []),
      async write(_batch, changes) {
        for (const row of changes) {
          const id = key.map((column) => row[column]).join();
          if (row._gs_op === 'd') rows.delete(id);
          else rows.set(id, row);
        }
      },
      close: async () => {},
    };
  }
}
