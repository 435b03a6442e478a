import { join } from 'node:path';
import type { Clock } from '../../base/clock.ts';
import { within } from '../../base/errors.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { resolveHttp } from '../../definition/http.ts';
import type { SecretReader } from '../../definition/variables.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import type { Engine } from '../../engine/engine.ts';
import { quoteText } from '../../engine/quote.ts';
import { valueFaultIn } from '../../engine/value-fault.ts';
import type { Lease } from '../../sinks/sink.ts';
import { localFiles, type SharedFiles } from '../../storage/shared/shared-files.ts';
import type { BlockQuery, Plan } from '../../transforms/plan.ts';
import { type Lookup, memberForm, placeholderOf } from '../../transforms/stages/membership.ts';
import {
  answersInput,
  type DynamicTable,
  type Handler,
  isAnswering,
  type Script,
} from '../../transforms/stages/stage.ts';
import { Gauges } from '../gauges.ts';
import type { Trouble } from '../progress.ts';
import { type Input, selectOutput } from '../queries.ts';
import { withoutFailingRows } from '../set-aside/failing-rows.ts';
import { type AsideRow, failedRow } from '../set-aside/set-aside.ts';
import { catalogIndex, memoryIndex } from './answer-index.ts';
import { type Answer, AnswerStore } from './answer-store.ts';
import type { Answerer, Question } from './answerer.ts';
import { PRESENT } from './facts.ts';
import { Misfit } from './fit.ts';
import { HandlerClient } from './handler.ts';
import type { Change, Draft, Pass } from './members.ts';
import { DynamicTables, keyOf, tablesOf } from './tables.ts';

/** What stages touch outside themselves. */
export interface Ground {
  pipeline: string;
  /** The present version's. */
  plan: Plan;
  /** Null in a trial run, which keeps no state and writes to no database. */
  catalog: Catalog | null;
  lease?: Lease | undefined;
  engine: Engine;
  clock: Clock;
  secret: SecretReader;
  lake: string;
  files: SharedFiles;
  /** The folder of the stored answers. */
  answers: string;
  scratch: string;
  gauges?: Gauges;
}

/** Some blocks, as one lane sees them. */
export interface Scope {
  lane: number;
  chain: string;
  from: number;
  to: number;
}

interface Reading extends Scope {
  plan: Plan;
  inputs: readonly Input[];
  /** Hears of each row that is left out. It may throw. */
  onFailing?(row: AsideRow): void;
}

export interface Run extends Required<Reading> {
  pass: Pass;
}

const titleOf = ({ kind, name }: Handler | Script): string => `${kind === 'handler' ? 'Handler' : 'Script'} ${name}`;

const identityOf = ({ name }: Handler | Script, { chain }: Scope, { block, digest }: Question): string =>
  [chain, block, name, digest].join(' ');

/**
 * Runs a pipeline's handlers, scripts and dynamic tables, and binds queries to what they gave. A bound query is a pure
 * function of the lake's rows again, and so can be run, halved and run again like any other.
 */
export class Stages {
  readonly tables: DynamicTables;
  readonly #ground: Ground;
  readonly #stop: AbortSignal;
  readonly #stores = new Map<string, AnswerStore>();
  readonly #answerers = new Map<string, Answerer>();

  constructor(ground: Ground, stop: AbortSignal = new AbortController().signal) {
    const { pipeline, catalog, lease, clock, secret } = ground;
    this.#ground = ground;
    this.#stop = stop;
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
    const members = tablesOf(query).length > 0 && (await this.tables.membersOf(scope.lane, scope.chain));
    return this.#bind(query, scope, generation, (table) => (members ? members.lookup(table, generation) : () => false));
  }

  /** The same, once for each state of the dynamic tables in which its rows may have been sent. */
  async everHeld<Query extends BlockQuery>(query: Query, scope: Scope): Promise<Query[]> {
    const members = tablesOf(query).length > 0 && (await this.tables.membersOf(scope.lane, scope.chain));
    return Promise.all((members ? members.generations() : [PRESENT]).map((one) => this.held(query, scope, one)));
  }

  /**
   * Runs the stages that a query needs, and binds it. New answers are stored when this resolves, while `change`
   * has to commit with the rows. Calls for one chain must not overlap.
   */
  async run<Query extends BlockQuery>(query: Query, run: Run): Promise<{ bound: Query; change: Change | null }> {
    if (query.stages.length === 0) return { bound: query, change: null };
    const members = tablesOf(query).length > 0 ? await this.tables.membersOf(run.lane, run.chain) : null;
    const { gauges = new Gauges(0) } = this.#ground;
    const draft = members?.draft(run, run.pass) ?? null;
    const bind = <Own extends BlockQuery>(own: Own): Promise<Own> =>
      this.#bind(own, run, 'draft', (table) => (draft as Draft).lookup(table));
    for (const stage of query.stages) {
      if (stage.kind === 'table')
        await this.#fill(stage, stage.input && (await bind(stage.input)), run, draft as Draft);
      else if (isAnswering(stage))
        await gauges.during({ for: 'stage', node: stage.name }, async () =>
          this.#answer(stage, await bind(stage.input), run),
        );
    }
    return { bound: await bind(query), change: draft };
  }

  /** The rows for which a query's stages hold no answer, each under the identity that it has if it was set aside. */
  async unanswered(
    { stages }: BlockQuery,
    reading: Reading,
  ): Promise<{ title: string; block: number; identity: string }[]> {
    const found = [];
    for (const stage of stages.filter(isAnswering)) {
      for (const question of await this.#questions(stage, await this.held(stage.input, reading), reading))
        found.push({ title: titleOf(stage), block: question.block, identity: identityOf(stage, reading, question) });
    }
    return found;
  }

  /** Selects from a bound query's rows, less those on which its SQL fails. */
  async read<Row>(output: BlockQuery, reading: Reading, select: (rows: string) => string): Promise<Row[]> {
    const { engine, lake } = this.#ground;
    const { plan, inputs, chain, onFailing } = reading;
    if (inputs.every(({ pieces }) => pieces.length === 0)) return [];
    const over = (sound: readonly Input[]): Promise<Row[]> =>
      engine.all(select(selectOutput(plan, output, sound, lake)));
    return over(inputs).catch(async (error: unknown) => {
      if (valueFaultIn(error) === null) throw error;
      const trial = { engine, lake, plan, output };
      return over(await withoutFailingRows(trial, inputs, (row) => onFailing?.(failedRow(chain, row))));
    });
  }

  /** The handlers that have kept a request waiting for this long. */
  troubles(silenceMs: number): Trouble[] {
    const since = this.#ground.clock.now() - silenceMs;
    return [...this.#answerers.values()]
      .filter((one): one is HandlerClient => one instanceof HandlerClient && one.isSilentSince(since))
      .map(({ name }) => ({
        cause: `Handler ${name} is not answering.`,
        hint: 'See its log, or lower batch_size.',
        patient: false,
      }));
  }

  close(): void {
    for (const answerer of this.#answerers.values()) answerer.close();
    this.tables.close();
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
        answers.push(`${answersInput(stage.name)} AS (${await this.#storeOf(stage, scope).select(scope)})`);
      }
    }
    return { ...own, query: answers.length > 0 ? `WITH ${answers.join(', ')} SELECT * FROM (${query})` : query };
  }

  async #fill(table: DynamicTable, input: BlockQuery | null, run: Run, draft: Draft): Promise<void> {
    const firsts = (rows: string): string =>
      `SELECT value, min(${POSITION.block})::DOUBLE AS block FROM (${rows}) GROUP BY value ORDER BY block DESC`;
    const found = input ? await this.read<{ value: string; block: number }>(input, run, firsts) : [];
    const listed = run.pass === 'in place' ? null : await this.tables.listed(table);
    draft.revise(keyOf(table), new Map(found.map(({ value, block }) => [memberForm(value), block])), listed);
  }

  async #questions(stage: Handler | Script, input: BlockQuery, reading: Reading): Promise<Question[]> {
    const stored = await this.#storeOf(stage, reading).select(reading);
    const unanswered = (rows: string): string => `
      SELECT ${POSITION.block}::DOUBLE AS block, digest, question FROM (${rows}) q
      ANTI JOIN (${stored}) a ON a.block = q.${POSITION.block} AND a.digest = q.digest ORDER BY ${CHAIN_ORDER.join(', ')}`;
    const found = await this.read<Question>(input, reading, unanswered);
    return [...new Map(found.map((one) => [`${one.block} ${one.digest}`, one])).values()];
  }

  async #answer(stage: Handler | Script, input: BlockQuery, run: Run): Promise<void> {
    const questions = await this.#questions(stage, input, run);
    if (questions.length === 0) return;
    const answers: Answer[] = [];
    try {
      await (await this.#answererOf(stage)).ask(questions, (asked, rows) => {
        const { block, digest, question: row } = asked;
        if (!(rows instanceof Misfit)) return void answers.push({ block, digest, rows });
        const [identity, cause] = [identityOf(stage, run, asked), `${titleOf(stage)}: ${rows.message}`];
        run.onFailing({ stage: 'transform', identity, chain: run.chain, block, cause, row });
      });
    } catch (error) {
      throw within(titleOf(stage), error);
    } finally {
      await this.#storeOf(stage, run).add(this.#ground.engine, this.#ground.scratch, answers);
    }
  }

  #storeOf({ identity }: Handler | Script, { chain }: Scope): AnswerStore {
    const { pipeline, catalog, answers, files } = this.#ground;
    const folder = `${chain}-${identity}`;
    const store =
      this.#stores.get(folder) ??
      (catalog
        ? new AnswerStore(join(answers, folder), files, catalogIndex(catalog, { pipeline, folder }))
        : new AnswerStore(join(answers, folder), localFiles, memoryIndex()));
    this.#stores.set(folder, store);
    return store;
  }

  /** One for all sinks and chains, as only one entry is made at a time. */
  async #answererOf(own: Handler | Script): Promise<Answerer> {
    const { secret, clock, plan } = this.#ground;
    // An earlier version's token may have expired.
    const present = plan.outputs.flatMap(({ stages }) => stages.filter(isAnswering));
    const stage = present.find(({ identity }) => identity === own.identity) ?? own;
    const answerer =
      this.#answerers.get(stage.identity) ??
      (stage.kind === 'handler'
        ? new HandlerClient(stage, resolveHttp(stage.definition, secret), clock, this.#stop)
        : new (await import('./script.ts')).ScriptRunner(stage, this.#stop));
    this.#answerers.set(stage.identity, answerer);
    return answerer;
  }
}
