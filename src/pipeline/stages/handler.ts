import { isDeepStrictEqual } from 'node:util';
import { allFinished } from '../../base/changes.ts';
import type { Clock } from '../../base/clock.ts';
import { critical, isTransient, type MirrorError, transient } from '../../base/errors.ts';
import { chunked } from '../../base/lists.ts';
import { backoffMs } from '../../base/retry.ts';
import { isFields } from '../../definition/check-keys.ts';
import type { ResolvedHttp } from '../../definition/http.ts';
import { describeRefusal, isAccepted, isPassing, post, type Reply, shownFrom } from '../../sinks/common/post.ts';
import type { Handler } from '../../transforms/stages/stage.ts';
import type { Answerer, Hear, Question } from './answerer.ts';
import { fieldIn, fitRow, Misfit, quoteLongNumbers } from './fit.ts';
import { RateLimiter } from './rate-limiter.ts';

const REQUESTS_AT_ONCE = 8;
/** After these, the failure shows in the status, and the pipeline goes on trying. */
const QUIET_TRIES = 3;

type Row = Record<string, unknown>;

const requestsAtOnce = ({ inOrder }: Handler): number => (inOrder ? 1 : REQUESTS_AT_ONCE);

/** How many rows a step gives a handler at most, so that rows keep reaching the sinks behind a slow one. */
export const rowsAStep = (stage: Handler): number => Math.max(500, 25 * requestsAtOnce(stage) * stage.rowsMax);

export class HandlerClient implements Answerer {
  readonly name: string;
  /** When each request that is under way began. */
  readonly #waiting = new Set<{ since: number }>();
  readonly #stage: Handler;
  readonly #target: ResolvedHttp;
  readonly #clock: Clock;
  readonly #stop: AbortSignal;
  readonly #limiters: RateLimiter[];

  constructor(stage: Handler, target: ResolvedHttp, clock: Clock, stop: AbortSignal) {
    this.name = stage.name;
    this.#stage = stage;
    this.#target = target;
    this.#clock = clock;
    this.#stop = stop;
    this.#limiters = stage.input.stages.flatMap((before) =>
      before.kind === 'throttle' ? new RateLimiter(before, clock) : [],
    );
  }

  async ask(questions: readonly Question[], hear: Hear): Promise<void> {
    const rowsMax = Math.min(this.#stage.rowsMax, ...this.#limiters.map(({ rowsMax }) => rowsMax));
    const batches = chunked(questions, rowsMax).reverse();
    const work = async (): Promise<void> => {
      for (let batch = batches.pop(); batch; batch = batches.pop()) await this.#answer(batch, hear);
    };
    // After a failure, the requests that are under way are still heard.
    const requests = Array.from({ length: requestsAtOnce(this.#stage) }, () => work().finally(() => batches.splice(0)));
    await allFinished(requests);
  }

  isSilentSince(time: number): boolean {
    return [...this.#waiting].some(({ since }) => since <= time);
  }

  close(): void {}

  async #answer(batch: readonly Question[], hear: Hear): Promise<void> {
    const { sent, definition } = this.#stage;
    const rows = sent ? batch.map(({ question }): Row => JSON.parse(quoteLongNumbers(question, false))) : [];
    const payloads = batch.map(({ question }, index) => {
      const data = sent
        ? JSON.stringify(Object.fromEntries(sent.map((name) => [name, rows[index]?.[name]])))
        : question;
      return definition.payloadVersion === 1 ? `{"metadata":{"op":"i"},"data":${data}}` : data;
    });
    const body = await this.#deliver(
      definition.oneRowPerRequest ? payloads.join() : `[${payloads.join()}]`,
      batch.length,
    );
    const answers = this.#answersIn(body, batch.length);
    for (const [index, question] of batch.entries()) hear(question, this.#fit(answers[index], rows[index]));
  }

  async #deliver(body: string, rows: number): Promise<string> {
    for (let tries = 1; ; tries++) {
      for (const limiter of this.#limiters) await limiter.admit(rows, this.#stop);
      let asked = 0;
      try {
        const reply = await this.#post(body);
        if (isAccepted(reply)) return reply.body;
        asked = reply.retryAfterMs;
        throw this.#refusal(reply);
      } catch (error) {
        if (!isTransient(error) || this.#stop.aborted) throw error;
        await this.#clock.sleep(Math.max(asked, backoffMs(tries, this.#clock)), this.#stop);
        if (tries === QUIET_TRIES) throw error;
      }
    }
  }

  #post(body: string): Promise<Reply> {
    const request = { since: this.#clock.now() };
    this.#waiting.add(request);
    return post(this.#target, body, this.#stage.definition.timeoutMs, this.#stop).finally(() =>
      this.#waiting.delete(request),
    );
  }

  #refusal(reply: Reply): MirrorError {
    const { message, hint } = describeRefusal(this.#target, reply);
    return (isPassing(reply) || this.#stage.retriesAll ? transient : critical)(message, { hint });
  }

  #answersIn(body: string, count: number): unknown[] {
    const { oneRowPerRequest } = this.#stage.definition;
    const wanted = oneRowPerRequest ? 'one object, or null' : `an array with an object or null for each row sent`;
    const hint = `Have it answer with ${wanted}, and start again. Nothing has been skipped.`;
    let parsed: unknown;
    try {
      parsed = JSON.parse(quoteLongNumbers(body, true));
    } catch {
      throw critical(`its answer is not JSON: ${shownFrom(this.#target, body) || 'it is empty.'}`, { hint });
    }
    if (oneRowPerRequest) return [parsed];
    if (!Array.isArray(parsed))
      throw critical(`its answer is not an array: ${shownFrom(this.#target, body)}`, { hint });
    if (parsed.length !== count) throw critical(`it was sent ${count} rows, and answered ${parsed.length}.`, { hint });
    return parsed;
  }

  /** `kept` is the whole row, if only some of it was sent. */
  #fit(given: unknown, kept: Row | undefined): string[] | Misfit {
    const { columns, fixed, definition } = this.#stage;
    const answer = definition.payloadVersion === 1 && isFields(given) ? given.data : given;
    if (answer === null) return [];
    try {
      if (answer === undefined) throw new Misfit('it has no data');
      if (!kept || !isFields(answer)) return [fitRow(answer, columns)];
      const merged = columns.map(({ name }) => {
        const [before, now] = [fieldIn(kept, name), fieldIn(answer, name)];
        if (now === undefined || isDeepStrictEqual(before, now)) return [name, before];
        if (fixed.includes(name)) throw new Misfit(`it changes the key ${name}, which is not among payload_columns`);
        return [name, now];
      });
      return [fitRow(Object.fromEntries(merged), columns)];
    } catch (error) {
      // An answer that is nested too deeply overflows the stack.
      if (error instanceof Misfit || error instanceof RangeError)
        return new Misfit(`its answer does not fit: ${this.#target.hide(error.message)}`);
      throw error;
    }
  }
}
