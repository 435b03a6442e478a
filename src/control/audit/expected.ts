// The rows that a sink should hold, made again from the chain.

import { transient } from '../../base/errors.ts';
import { groupBy, sumOf } from '../../base/lists.ts';
import type { Link } from '../../chain/headers.ts';
import { matchesNothing } from '../../chain/log-filter.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import type { Slice } from '../../lake/chain-service.ts';
import { Feed } from '../../lake/feed.ts';
import { castColumns, rankingOf, storedColumns } from '../../pipeline/queries.ts';
import { needOf, widestOf } from '../../pipeline/step/convoys.ts';
import { isOfOneTotal, withoutFailingTotals } from '../../pipeline/totals/failing-totals.ts';
import { readVersion } from '../../pipeline/versions.ts';
import { keep } from '../../sinks/audit/comparison.ts';
import { selectTotals } from '../../transforms/aggregates/totals.ts';
import type { Output, Plan } from '../../transforms/plan.ts';
import { planPipeline } from '../../transforms/planner.ts';
import { budgetOf } from '../budget.ts';
import { levelsOf } from './levels.ts';
import { overlap, type Pass, spanOf } from './passes.ts';
import type { Covered } from './report.ts';
import { type Recipe, writeSlice } from './slice-rows.ts';
import { StagedRows } from './staged-rows.ts';
import type { Subject } from './subject.ts';

/** Hidden columns of each row: its chain's name and id, and the order in which rows were written. */
export const CHAIN = '_cm_chain';
const CHAIN_ID = '_cm_chain_id';
const PASS = '_cm_pass';
/** False if a later version has read the row's block again. The sink keeps such a row until that block is rebuilt. */
export const IN_FORCE = '_cm_in_force';

/** The rows of one slice. */
interface Part {
  file: string | null;
  /** How many of the chain's rows the SQL fails on. */
  failing: number;
  end: Link;
  isFinal: boolean;
}

interface Options {
  draft(): string;
  /** The names that the sink had in earlier versions, oldest first. */
  names?: readonly string[];
  onSlice?(chain: string, block: number): void;
}

export const chainMoved = (): Error =>
  transient('The blocks that its rows are from are not those that the node has now.', {
    hint: 'After a reorg, let the pipeline run, and it retracts their rows. Otherwise check that the node is in sync.',
  });

/** Keeps the rows of final blocks in files, so that asking again, for a later position, costs only what is new. */
export class Expectation {
  /** How many slices of final blocks have been made. */
  slices = 0;
  /** How many of the chain's rows were left out of the last answer, since the SQL fails on them. */
  failing = 0;
  readonly #subject: Subject;
  readonly #output: Output;
  readonly #options: Options;
  readonly #plans = new Map<number | null, Plan>();
  readonly #staged: StagedRows;
  readonly #parts = new Map<string, Part[]>();

  constructor(subject: Subject, output: Output, options: Options) {
    this.#subject = subject;
    this.#output = output;
    this.#options = options;
    this.#plans.set(null, subject.plan);
    this.#staged = new StagedRows(subject, output);
  }

  /** Makes the passes' rows, and answers a query for them all. They must be of the fork that `tips` are on. */
  async make(passes: readonly Pass[], tips: ReadonlyMap<string, Link>): Promise<string> {
    const columns = storedColumns(this.#output);
    // An earlier version may have had other columns.
    const names = [...columns.map(({ name }) => quoteName(name)), CHAIN, CHAIN_ID, PASS, IN_FORCE];
    const selects = [`SELECT ${names.map((name) => `NULL AS ${name}`).join(', ')} WHERE false`];
    const ends = [...tips].map(([chain, end]) => ({ chain, end }));
    this.failing = 0;
    for (const [index, pass] of passes.entries()) {
      const parts = await this.#partsOf(pass).finally(() => this.#staged.release());
      this.failing += sumOf(parts, ({ failing }) => failing);
      const files = parts.flatMap(({ file }) => file ?? []);
      const later = passes.slice(index + 1).filter((other) => overlap(pass, other));
      const inForce = ['true', ...later.map(({ from, to }) => `${POSITION.block} NOT BETWEEN ${from} AND ${to}`)];
      const marks = `${index} AS ${PASS}, ${inForce.join(' AND ')} AS ${IN_FORCE}`;
      if (files.length > 0) selects.push(`SELECT *, ${marks} FROM ${readParquet(files)}`);
      ends.push(...parts.slice(-1).map(({ end }) => ({ chain: pass.chain, end })));
    }
    for (const [chain, own] of groupBy(ends, (one) => one.chain)) {
      const stand = await (await this.#subject.chain(chain)).areCanonical(own.map(({ end }) => end));
      const orphans = own.filter((_, at) => !stand[at]).map(({ end }) => end);
      if (orphans.length > 0) await this.#leaveFork(chain, orphans);
    }
    return `SELECT ${castColumns(columns)}, ${CHAIN}, ${CHAIN_ID}, ${PASS}, ${IN_FORCE}
      FROM (${selects.join(' UNION ALL BY NAME ')})`;
  }

  /** A query for the rows that the sink should hold after the passes: for each key, the one that wins. */
  async rows(passes: readonly Pass[], tips: ReadonlyMap<string, Link>): Promise<string> {
    const all = await this.make(passes, tips);
    const { key, keyScope, totals } = this.#output;
    const keeping = { engine: this.#subject.engine, draft: this.#options.draft };
    if (totals) {
      const names = key.map(quoteName).join(', ');
      const lastChains = `SELECT ${names}, arg_max(${CHAIN}, ${POSITION.time}) AS ${CHAIN} FROM (${all}) GROUP BY ${names}`;
      const keepTotals = (parts: string): Promise<string> =>
        keep(
          keeping,
          `SELECT *, true AS ${IN_FORCE} FROM (${selectTotals(totals, parts)}) JOIN (${lastChains}) USING (${names})`,
        );
      return keepTotals(all).catch(async (error: unknown) => {
        if (!isOfOneTotal(error)) throw error;
        return keepTotals(await withoutFailingTotals(keeping.engine, totals, all));
      });
    }
    const overlaps = passes.some((pass, at) => passes.slice(0, at).some((other) => overlap(pass, other)));
    if (keyScope === 'row' && !overlaps) return all;
    const ranking = rankingOf(this.#output, [POSITION.time, CHAIN_ID, ...CHAIN_ORDER]).map(
      ([value, rises]) => `${value} ${rises ? 'DESC' : 'ASC'} NULLS LAST`,
    );
    const order = keyScope === 'history' ? [...ranking, `${PASS} DESC`] : [`${PASS} DESC`, ...ranking];
    return keep(
      keeping,
      `SELECT * FROM (${all})
      QUALIFY row_number() OVER (PARTITION BY ${key.map(quoteName).join(', ')} ORDER BY ${order.join(', ')}) = 1`,
    );
  }

  async coverage(passes: readonly Pass[]): Promise<Covered[]> {
    const covered: Covered[] = [];
    for (const [chain, own] of groupBy(passes, (pass) => pass.chain)) {
      const place = { chain, chain_id: await (await this.#subject.chain(chain)).identify() };
      const levels: string[] = [];
      for (const pass of own)
        levels.push(...(await levelsOf(this.#subject.catalog, place, (await this.#recipeOf(pass)).needs, pass)));
      covered.push({ chain, ...spanOf(own), levels: [...new Set(levels)].sort() });
    }
    return covered;
  }

  async #recipeOf({ version, sources: read }: Pass): Promise<Recipe> {
    const { catalog, definition, engine } = this.#subject;
    const plan =
      this.#plans.get(version) ??
      (await planPipeline(await readVersion(catalog, definition.name, version as number), engine));
    this.#plans.set(version, plan);
    const names = [this.#output.sink, ...(this.#options.names ?? []).toReversed()];
    const [output] = names.flatMap((name) => plan.outputs.filter(({ sink }) => sink === name)) as [Output];
    const sources = plan.sources.filter(({ name, logFilter }) => read.includes(name) && !matchesNothing(logFilter));
    return { plan, output, sources, needs: widestOf(sources.map(needOf)) };
  }

  /** Even a final block can be replaced, and then what has been kept of its pass is of no use. */
  async #leaveFork(chain: string, orphans: readonly Link[]): Promise<never> {
    for (const [key, parts] of this.#parts) {
      if (parts.some(({ isFinal, end }) => isFinal && orphans.includes(end))) this.#parts.delete(key);
    }
    const service = await this.#subject.chain(chain);
    await service.state('fresh');
    await service.dropOrphans();
    throw chainMoved();
  }

  async #partOf(recipe: Recipe, chain: string, slice: Slice): Promise<Pick<Part, 'file' | 'failing'>> {
    if (slice.rows === 0) return { file: null, failing: 0 };
    const id = await (await this.#subject.chain(chain)).identify();
    const file = this.#options.draft();
    const hidden = `${quoteText(chain)} AS ${CHAIN}, ${id} AS ${CHAIN_ID}`;
    const output = await this.#staged.bind(recipe, chain, slice);
    return { file, failing: await writeSlice({ ...this.#subject, ...recipe, output }, slice, { file, hidden }) };
  }

  async #partsOf(pass: Pass): Promise<Part[]> {
    const recipe = await this.#recipeOf(pass);
    if (recipe.sources.length === 0) return [];
    const service = await this.#subject.chain(pass.chain);
    const { head, final } = await service.state('fresh');
    if (pass.to > head.number) throw chainMoved();
    const key = JSON.stringify({ ...pass, to: null });
    const parts = (this.#parts.get(key) ?? []).filter(({ isFinal, end }) => isFinal && end.number <= pass.to);
    this.#parts.set(key, parts);
    const feed = new Feed(service, recipe.needs, budgetOf(this.#subject.definition.resourceSize).entryRows);
    try {
      for (let next = (parts.at(-1)?.end.number ?? pass.from - 1) + 1; next <= pass.to; ) {
        const slice = await feed.next(next, next <= final ? Math.min(final, pass.to) : pass.to);
        const last = parts.at(-1)?.end;
        if (last && last.hash !== slice.links[0]?.hash) await this.#leaveFork(pass.chain, [last]);
        const isFinal = slice.to <= final;
        parts.push({ ...(await this.#partOf(recipe, pass.chain, slice)), end: slice.links.at(-1) as Link, isFinal });
        if (isFinal) this.slices++;
        this.#options.onSlice?.(pass.chain, slice.to);
        next = slice.to + 1;
      }
    } finally {
      await feed.close();
    }
    return parts;
  }
}
