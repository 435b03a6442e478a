import { basename, join } from 'node:path';
import { withDrafts } from '../../base/files.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { type Engine, openEngine } from '../../engine/engine.ts';
import { writeParquet } from '../../engine/parquet.ts';
import type { Premade, Recipe } from '../../lake/chain-service.ts';
import type { Piece } from '../../lake/segment.ts';
import { selectOutput } from '../../pipeline/queries.ts';
import { keyOf } from '../../pipeline/step/premade.ts';
import { readVersion } from '../../pipeline/versions.ts';
import type { Home } from '../../storage/home.ts';
import type { Plan } from '../../transforms/plan.ts';
import { planPipeline } from '../../transforms/planner.ts';
import { budgetOf, PREMAKING_SIZE } from '../budget.ts';

const PLANS_MAX = 64;

/** Runs any pipeline's pure queries ahead of its step, in a process of a worker that does nothing else. */
export class Premaker {
  readonly #home: Home;
  readonly #catalog: Catalog;
  readonly #engine: Engine;
  readonly #plans = new Map<string, Promise<Plan>>();

  private constructor(home: Home, catalog: Catalog, engine: Engine) {
    this.#home = home;
    this.#catalog = catalog;
    this.#engine = engine;
  }

  static async open(home: Home, catalog: Catalog): Promise<Premaker> {
    const { lake, workerScratch, files } = home;
    return new Premaker(
      home,
      catalog,
      await openEngine({ ...budgetOf(PREMAKING_SIZE), folders: [workerScratch, lake], files }),
    );
  }

  /** A query that fails is left out. The step then meets the same, and knows what to do about it. */
  async make(recipe: Recipe, pieces: Piece[][]): Promise<Premade> {
    const { lake, files, workerScratch } = this.#home;
    const premade: Premade = {};
    // Two sinks of the same rows have one key.
    const distinct = new Map(recipe.queries.map((query) => [query.key, query]));
    const making = [...distinct.values()].map(async ({ key, sink, reads }) => {
      const plan = await this.#planFor(recipe);
      const output = plan.outputs.find((one) => one.sink === sink);
      if (!output || keyOf(plan, output, reads) !== key) return;
      const inputs = reads.map(({ source, need }) => ({ source, pieces: pieces[need] ?? [] }));
      premade[key] = await withDrafts(workerScratch, async (draft) => {
        if (inputs.every((input) => input.pieces.length === 0)) return [];
        const path = draft();
        await writeParquet(this.#engine, selectOutput(plan, output, inputs, lake), path);
        return [basename(await files.publish(path, join(this.#home.pipeline(recipe.pipeline).outbox, 'ahead')))];
      });
    });
    await Promise.allSettled(making);
    return premade;
  }

  /** By the keys, since a name and a version can come again once their pipeline has been deleted. */
  #planFor({ pipeline, version, queries }: Recipe): Promise<Plan> {
    const name = [pipeline, version, ...queries.map(({ key }) => key)].join(' ');
    const known = this.#plans.get(name);
    if (known) return known;
    if (this.#plans.size >= PLANS_MAX) this.#plans.clear();
    const plan = readVersion(this.#catalog, pipeline, version).then((definition) =>
      planPipeline(definition, this.#engine),
    );
    this.#plans.set(name, plan);
    plan.catch(() => this.#plans.delete(name));
    return plan;
  }
}
