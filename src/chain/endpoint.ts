import { writeFile } from 'node:fs/promises';
import pLimit from 'p-limit';
import { allFinished } from '../base/changes.ts';
import type { Clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { chunked } from '../base/lists.ts';
import { backoffMs } from '../base/retry.ts';
import { type Address, secretsIn } from './addresses.ts';
import { classify, classifyNetwork, type FaultKind, isFault, RpcFault } from './faults.ts';
import { LogLimits } from './log-limits.ts';
import { asJsonLines, readText, saveResultLines } from './reply.ts';
import type { Transport } from './transport.ts';

type Params = readonly unknown[];
type Outcome = { result: unknown } | RpcFault;

interface Answer {
  id?: unknown;
  result?: unknown;
  error?: { code?: unknown; message?: unknown; data?: unknown } | string | null;
}

const REQUESTS_AT_ONCE_MAX = 16;
const BATCH_CALLS_MAX = 100;
const THROTTLED_TRIES_MAX = 8;
const RETRY_AFTER_MS_MAX = 60_000;
/** Limits that were lowered creep back up, by a step after so many requests in a row have succeeded. */
const SUCCESSES_TO_GROW = 50;
const DETAIL_LENGTH_MAX = 400;

/** JSON-RPC with one endpoint, at the batch size and pace that it turns out to take. */
export class Endpoint {
  /** The only part of the URL that is ever shown, as keys hide in the rest. */
  readonly label: string;
  readonly transport: Transport;
  readonly logLimits = new LogLimits();
  /** Calls made, by method. */
  readonly calls = new Map<string, number>();
  hasBlockReceipts = true;
  /** True once log indexes have been seen to run on from one transaction to the next. */
  numbersLogsByBlock = false;
  /** True once a result that was saved unparsed has turned out to be laid out in some other way. */
  needsParsing = false;

  readonly #clock: Clock;
  readonly #secrets: string[];
  readonly #closed = new AbortController();
  readonly #requests = pLimit(REQUESTS_AT_ONCE_MAX);
  #batchCalls = BATCH_CALLS_MAX;
  #pausedUntil = 0;
  #successes = 0;

  constructor(address: Address, transport: Transport, clock: Clock) {
    this.label = address.label;
    this.transport = transport;
    this.#clock = clock;
    this.#secrets = secretsIn(address);
  }

  async call(method: string, params: Params = []): Promise<unknown> {
    return (await this.callEach(method, [params]))[0];
  }

  /** One call for each list of parameters, in batches. Results come in the order asked. */
  async callEach(method: string, calls: readonly Params[], tries = 1): Promise<unknown[]> {
    const batches = chunked(calls, this.#batchCalls).map((batch) => this.#completeBatch(method, batch, tries));
    return (await allFinished(batches)).flat();
  }

  /** Leaves a result that is a list of objects in a file, one a line, as a rule without parsing it. */
  async callIntoFile(method: string, params: Params, path: string): Promise<void> {
    for (let tries = 1; ; tries++) {
      const [outcome] = await this.#send(method, [params], path);
      if (isFault(outcome, 'throttled') && tries < THROTTLED_TRIES_MAX) this.#slowDown(tries);
      else if (outcome instanceof RpcFault) throw outcome;
      else if (outcome === undefined) return;
      else if (Array.isArray(outcome.result)) return writeFile(path, asJsonLines(outcome.result));
      else throw this.fault('refused', method, 'the result is not a list');
    }
  }

  /** A failure of this endpoint. The detail may be the node's own words, so it is cleaned here. */
  fault(kind: FaultKind, what: string, detail: string): RpcFault {
    const clean = this.#secrets.reduce((text, secret) => text.replaceAll(secret, '***'), detail);
    const line = clean.slice(0, DETAIL_LENGTH_MAX).replace(/[\s\p{Cc}]+/gu, ' ');
    return new RpcFault(kind, `${what} at ${this.label}`, line.trim());
  }

  close(): void {
    this.#closed.abort();
    this.transport.close();
  }

  /** Keeps what succeeded, and asks again for the rest: later if throttled, else in smaller batches. */
  async #completeBatch(method: string, calls: readonly Params[], tries: number): Promise<unknown[]> {
    const outcomes = await this.#send(method, calls);
    const faults = outcomes.filter((outcome) => outcome instanceof RpcFault);
    let again: unknown[] = [];
    if (faults[0]) {
      const failed = calls.filter((_, index) => outcomes[index] instanceof RpcFault);
      const throttled = faults.some(({ fault }) => fault === 'throttled');
      if (faults[0].fault === 'silent') this.#batchCalls = Math.ceil(this.#batchCalls / 2);
      if (throttled && tries < THROTTLED_TRIES_MAX) this.#slowDown(tries);
      else if (throttled || calls.length === 1 || ['unreachable', 'silent'].includes(faults[0].fault)) throw faults[0];
      // One call alone tells a refusal of the batch from a refusal of what is in it.
      else again = await this.callEach(method, failed.splice(0, 1), tries);
      if (calls.length > 1) this.#batchCalls = Math.min(this.#batchCalls, Math.ceil(calls.length / 2));
      again.push(...(await this.callEach(method, failed, throttled ? tries + 1 : tries)));
    }
    return outcomes.map((outcome) => (outcome instanceof RpcFault ? again.shift() : outcome.result));
  }

  /** One HTTP request. Answers an outcome for each call, or none at all when the result went into the file. */
  #send(method: string, calls: readonly Params[], path?: string): Promise<Outcome[]> {
    const requests = calls.map((params, id) => ({ jsonrpc: '2.0', id: id + 1, method, params }));
    return this.#requests(async () => {
      const pauseMs = this.#pausedUntil - this.#clock.now();
      if (pauseMs > 0) await this.#clock.sleep(pauseMs, this.#closed.signal);
      this.calls.set(method, (this.calls.get(method) ?? 0) + calls.length);
      let outcomes: Outcome[];
      try {
        const reply = await this.transport.post(JSON.stringify(requests.length === 1 ? requests[0] : requests));
        if (reply.retryAfterMs > 0) this.#pause(Math.min(reply.retryAfterMs, RETRY_AFTER_MS_MAX));
        const unparsed = path && reply.status === 200 && !this.needsParsing;
        const read = unparsed ? await saveResultLines(reply, path) : { text: await readText(reply) };
        this.needsParsing ||= read === 'odd ending';
        if (read === 'odd ending') return [this.fault('garbled', method, 'the reply does not end as it should')];
        outcomes = read === 'saved' ? [] : this.#match(method, calls.length, reply.status, read.text);
      } catch (error) {
        const { code = '', syscall } = error as NodeJS.ErrnoException;
        if (code === 'ENOSPC' || syscall === 'open') throw error;
        outcomes = calls.map(() => this.fault(classifyNetwork(code), method, messageOf(error)));
      }
      this.#notice(!outcomes.some((outcome) => outcome instanceof RpcFault));
      return outcomes;
    });
  }

  /** Answers are matched by id alone. An error without one of our ids stands for every call left unanswered. */
  #match(method: string, count: number, status: number, text: string): Outcome[] {
    const answers = parseAnswers(text);
    const byId = new Map(answers.map((answer) => [Number(answer.id), answer]));
    const general = answers.find(({ error }) => error);
    return Array.from({ length: count }, (_, index) => {
      const answer = byId.get(index + 1) ?? general;
      if (answer && !answer.error && 'result' in answer) return { result: answer.result };
      const said = answer?.error
        ? describeError(answer.error)
        : `HTTP ${status} without an answer: ${text.slice(0, 2000)}`;
      return this.fault(classify(status, said), method, said);
    });
  }

  #slowDown(tries: number): void {
    this.#requests.concurrency = Math.ceil(this.#requests.concurrency / 2);
    this.#pause(backoffMs(tries + 1, this.#clock));
  }

  #pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, this.#clock.now() + ms);
  }

  #notice(succeeded: boolean): void {
    this.#successes = succeeded ? this.#successes + 1 : 0;
    if (this.#successes < SUCCESSES_TO_GROW) return;
    this.#successes = 0;
    this.#requests.concurrency = Math.min(REQUESTS_AT_ONCE_MAX, this.#requests.concurrency + 1);
    this.#batchCalls = Math.min(BATCH_CALLS_MAX, Math.ceil(this.#batchCalls * 1.25));
  }
}

function parseAnswers(text: string): Answer[] {
  try {
    return [JSON.parse(text)].flat().filter((answer) => typeof answer === 'object' && answer !== null);
  } catch {
    return [];
  }
}

function describeError(error: NonNullable<Answer['error']>): string {
  const parts = typeof error === 'string' ? [error] : [error.code, error.message, error.data];
  return parts
    .filter((part) => part !== undefined && part !== null)
    .map((part) => (typeof part === 'string' ? part : JSON.stringify(part)))
    .join(' ');
}
