import { join } from 'node:path';
import { within } from '../../base/errors.ts';
import { resolveHttp } from '../../definition/http.ts';
import { CHAIN_ORDER, POSITION } from '../../engine/columns.ts';
import { localFiles } from '../../storage/shared/shared-files.ts';
import type { BlockQuery } from '../../transforms/plan.ts';
import { type Handler, isAnswering, type Script } from '../../transforms/stages/stage.ts';
import type { Trouble } from '../progress.ts';
import { catalogIndex, memoryIndex } from './answer-index.ts';
import { type Answer, AnswerStore } from './answer-store.ts';
import type { Answerer, Question } from './answerer.ts';
import { Misfit } from './fit.ts';
import { HandlerClient } from './handler.ts';
import { type Ground, type Reading, type Run, readSound, type Scope } from './reading.ts';

/** A row that a stage holds no answer for, under the identity that it has if it was set aside. */
export interface Unanswered {
  title: string;
  block: number;
  identity: string;
}

const titleOf = ({ kind, name }: Handler | Script): string => `${kind === 'handler' ? 'Handler' : 'Script'} ${name}`;

const identityOf = ({ name }: Handler | Script, { chain }: Scope, { block, digest }: Question): string =>
  [chain, block, name, digest].join(' ');

/** Asks a pipeline's handlers and scripts, and keeps what they answer. Each `input` is the stage's own, bound. */
export class Answers {
  readonly #ground: Ground;
  readonly #stop: AbortSignal;
  readonly #stores = new Map<string, AnswerStore>();
  readonly #answerers = new Map<string, Answerer>();

  constructor(ground: Ground, stop: AbortSignal) {
    this.#ground = ground;
    this.#stop = stop;
  }

  /** A query for the stored answers. */
  select(stage: Handler | Script, scope: Scope): Promise<string> {
    return this.#storeOf(stage, scope).select(scope);
  }

  /** Asks for the answers that are missing. Those that were given are stored, also if it fails. */
  async complete(stage: Handler | Script, input: BlockQuery, run: Run): Promise<void> {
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

  async unanswered(stage: Handler | Script, input: BlockQuery, reading: Reading): Promise<Unanswered[]> {
    const questions = await this.#questions(stage, input, reading);
    return questions.map((one) => ({
      title: titleOf(stage),
      block: one.block,
      identity: identityOf(stage, reading, one),
    }));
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
  }

  async #questions(stage: Handler | Script, input: BlockQuery, reading: Reading): Promise<Question[]> {
    const stored = await this.select(stage, reading);
    const unanswered = (rows: string): string => `
      SELECT ${POSITION.block}, digest, question FROM (${rows}) q
      ANTI JOIN (${stored}) a ON a.block = q.${POSITION.block} AND a.digest = q.digest ORDER BY ${CHAIN_ORDER.join(', ')}`;
    const found = await readSound(this.#ground, input, reading, unanswered, ([block, digest = '', question = '']) => ({
      block: Number(block),
      digest,
      question,
    }));
    return [...new Map(found.map((one) => [`${one.block} ${one.digest}`, one])).values()];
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
