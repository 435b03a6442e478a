import { POSITION } from '../../engine/columns.ts';
import { quoteText } from '../../engine/quote.ts';
import type { BlockQuery } from '../../transforms/plan.ts';
import { type Lookup, memberForm, placeholderOf } from '../../transforms/stages/membership.ts';
import { answersInput, type DynamicTable, isAnswering } from '../../transforms/stages/stage.ts';
import { Gauges } from '../gauges.ts';
import type { Trouble } from '../progress.ts';
import { Answers, type Unanswered } from './answers.ts';
import { PRESENT } from './facts.ts';
import type { Change, Draft, Members } from './members.ts';
import { type Ground, type Reading, type Run, readSound, type Scope } from './reading.ts';
import { DynamicTables, keyOf, tablesOf } from './tables.ts';

/**
 * Runs a pipeline's handlers, scripts and dynamic tables, and binds queries to what they gave. A bound query is a pure
 * function of the lake's rows again, and so can be run, halved and run again like any other.
 */
export class Stages {
  readonly tables: DynamicTables;
  readonly #answers: Answers;
  readonly #ground: Ground;

  constructor(ground: Ground, stop: AbortSignal = new AbortController().signal) {
    const { pipeline, catalog, lease, clock, secret } = ground;
    this.#ground = ground;
    this.#answers = new Answers(ground, stop);
    this.tables = new DynamicTables(catalog, ({ postgres }) => ({
      pipeline,
      lease,
      clock,
      stop,
      mayWrite: catalog !== null,
      secret: secret(postgres?.secretName ?? '') ?? '',
    }));
  }

  /** Binds a query to what is stored, and asks nobody. A row without an answer gives no rows. */
  async held<Query extends BlockQuery>(query: Query, scope: Scope, generation = PRESENT): Promise<Query> {
    const members = await this.#membersFor(query, scope);
    return this.#bind(query, scope, generation, (table) => (members as Members).lookup(table, generation));
  }

  /** The same, once for each state of the dynamic tables in which its rows may have been sent. */
  async everHeld<Query extends BlockQuery>(query: Query, scope: Scope): Promise<Query[]> {
    const members = await this.#membersFor(query, scope);
    return Promise.all((members?.generations() ?? [PRESENT]).map((one) => this.held(query, scope, one)));
  }

  /**
   * Runs the stages that a query needs, and binds it. New answers are stored when this resolves, while `change`
   * has to commit with the rows. Calls for one chain must not overlap.
   */
  async run<Query extends BlockQuery>(query: Query, run: Run): Promise<{ bound: Query; change: Change | null }> {
    if (query.stages.length === 0) return { bound: query, change: null };
    const members = await this.#membersFor(query, run);
    const { gauges = new Gauges(0) } = this.#ground;
    const draft = members?.draft(run, run.pass) ?? null;
    const bind = <Own extends BlockQuery>(own: Own): Promise<Own> =>
      this.#bind(own, run, 'draft', (table) => (draft as Draft).lookup(table));
    for (const stage of query.stages) {
      if (stage.kind === 'table')
        await this.#fill(stage, stage.input && (await bind(stage.input)), run, draft as Draft);
      else if (isAnswering(stage))
        await gauges.during({ for: 'stage', node: stage.name }, async () =>
          this.#answers.complete(stage, await bind(stage.input), run),
        );
    }
    return { bound: await bind(query), change: draft };
  }

  /** The rows for which a query's stages hold no answer. */
  async unanswered({ stages }: BlockQuery, reading: Reading): Promise<Unanswered[]> {
    const found: Unanswered[][] = [];
    for (const stage of stages.filter(isAnswering))
      found.push(await this.#answers.unanswered(stage, await this.held(stage.input, reading), reading));
    return found.flat();
  }

  troubles(silenceMs: number): Trouble[] {
    return this.#answers.troubles(silenceMs);
  }

  close(): void {
    this.#answers.close();
    this.tables.close();
  }

  #membersFor(query: BlockQuery, { lane, chain }: Scope): Promise<Members> | null {
    return tablesOf(query).length > 0 ? this.tables.membersOf(lane, chain) : null;
  }

  async #bind<Query extends BlockQuery>(
    own: Query,
    scope: Scope,
    view: number | 'draft',
    lookupOf: (table: string) => Lookup,
  ): Promise<Query> {
    let { query } = own;
    const answers: string[] = [];
    for (const stage of own.stages) {
      if (stage.kind === 'table') {
        const handle = this.tables.lend(`${scope.lane} ${scope.chain} ${view} ${stage.name}`, lookupOf(keyOf(stage)));
        query = query.replaceAll(quoteText(placeholderOf(stage.name)), quoteText(handle));
      } else if (isAnswering(stage)) {
        answers.push(`${answersInput(stage.name)} AS (${await this.#answers.select(stage, scope)})`);
      }
    }
    return { ...own, query: answers.length > 0 ? `WITH ${answers.join(', ')} SELECT * FROM (${query})` : query };
  }

  async #fill(table: DynamicTable, input: BlockQuery | null, run: Run, draft: Draft): Promise<void> {
    const firsts = (rows: string): string =>
      `SELECT to_json(value), min(${POSITION.block}) AS block FROM (${rows}) GROUP BY value ORDER BY block DESC`;
    const entryOf = ([value = '', block]: string[]): [string, number] => [memberForm(JSON.parse(value)), Number(block)];
    // Of two spellings of one value, that of the earlier block comes last, and so stays.
    const found = new Map(input ? await readSound(this.#ground, input, run, firsts, entryOf) : []);
    draft.revise(keyOf(table), found, run.pass === 'in place' ? null : await this.tables.listed(table));
  }
}
