import type { Clock } from '../../base/clock.ts';
import { isDiskFull, messageOf } from '../../base/errors.ts';
import { count } from '../../base/units.ts';
import { type Address, secretsIn } from './addresses.ts';
import { advisedWaitMs, classify, classifyNetwork, type FaultKind, RpcFault } from './faults.ts';
import { Gate } from './gate.ts';
import { Health } from './health.ts';
import { LogLimits } from './log-limits.ts';
import { Meter, type Period, type Purpose } from './meter.ts';
import { flawInReply, readWhole, saveResultLines } from './reply.ts';
import { Sampling } from './sampling.ts';
import { splitAnswers } from './split-reply.ts';
import type { Transport } from './transport.ts';

export type Params = readonly unknown[];
export type Outcome = { result: unknown } | RpcFault;

export interface Call {
  method: string;
  params: Params;
}

/** What an endpoint's answers have shown of its ways. */
export interface Learned {
  /** Log indexes have been seen to run on from one transaction to the next. */
  numbersLogsByBlock: boolean;
  /** A result that was saved unparsed has turned out to be laid out in some other way. */
  needsParsing: boolean;
  sampling: Sampling;
}

/** How a reply is to be read. */
export interface Reading {
  /** The file for a result that is a list of objects. */
  path?: string;
  bytesMax?: number;
  /** A result may be left as the bytes of its JSON. */
  unparsed?: boolean;
}

interface Answer {
  id?: unknown;
  result?: unknown;
  error?: { code?: unknown; message?: unknown; data?: unknown } | string | null;
}

/** How much of a node's complaint is read, and how much is shown. */
const COMPLAINT_LENGTH_MAX = 2000;
const DETAIL_LENGTH_MAX = 400;

/** One endpoint as all its users share it: single requests, and all that is known of it. */
export class Connection {
  readonly label: string;
  readonly role: Address['role'];
  readonly transport: Transport;
  readonly gate: Gate;
  readonly meter: Meter;
  readonly health: Health;
  readonly logLimits: LogLimits;
  readonly learned: Learned = { numbersLogsByBlock: false, needsParsing: false, sampling: new Sampling() };
  readonly #secrets: string[];

  constructor(address: Address, transport: Transport, clock: Clock) {
    this.label = address.label;
    this.role = address.role;
    this.transport = transport;
    this.gate = new Gate(address.ceilings.second, clock);
    this.meter = new Meter(address.ceilings, clock);
    this.health = new Health(clock);
    this.logLimits = new LogLimits(address.ceilings.blocks);
    this.#secrets = secretsIn(address);
  }

  /** Has a request wait for its turn, and counts it, unless it would pass the ceiling of which `send` is told. */
  admit<T>(methods: readonly string[], purpose: Purpose, send: (passed: Period | undefined) => Promise<T>): Promise<T> {
    return this.gate.pass(methods.length, () => {
      const passed = this.meter.passedBy(methods.length);
      if (!passed) for (const method of methods) this.meter.count(method, purpose);
      return send(passed);
    });
  }

  /** One HTTP request. Answers an outcome for each call, or none at all when the result went into the file. */
  send(calls: readonly Call[], purpose: Purpose, into: Reading = {}): Promise<Outcome[]> {
    const requests = calls.map(({ method, params }, id) => ({ jsonrpc: '2.0', id: id + 1, method, params }));
    const failed = (kind: FaultKind, detail: string): Outcome[] =>
      calls.map(({ method }) => this.fault(kind, method, detail));
    const methods = calls.map(({ method }) => method);
    return this.admit(methods, purpose, async (period) => {
      if (period)
        return failed('ceiling', `its ceiling of ${count(this.meter.ceilings[period])} calls a ${period} is reached`);
      let outcomes: Outcome[];
      try {
        const reply = await this.transport.post(JSON.stringify(requests.length === 1 ? requests[0] : requests));
        this.gate.pause(reply.retryAfterMs);
        const path = reply.status === 200 && !this.learned.needsParsing && into.path;
        const read = path ? await saveResultLines(reply, path) : await readWhole(reply, into.bytesMax);
        this.learned.needsParsing ||= read === 'odd ending';
        if (read === 'odd ending') return failed('garbled', 'the reply does not end as it should');
        outcomes = read === 'saved' ? [] : this.#match(calls, reply.status, read, into);
      } catch (error) {
        const { code = '', syscall } = error as NodeJS.ErrnoException;
        if (isDiskFull(error) || syscall === 'open') throw error;
        outcomes = failed(classifyNetwork(code), messageOf(error));
      }
      this.gate.notice(calls.length, !outcomes.some((outcome) => outcome instanceof RpcFault));
      return outcomes;
    });
  }

  /** A failure of this endpoint. The detail may be the node's own words, so it is cleaned here. */
  fault(kind: FaultKind, what: string, detail: string): RpcFault {
    const clean = this.#secrets.reduce((text, secret) => text.replaceAll(secret, '***'), detail);
    const line = clean.slice(0, DETAIL_LENGTH_MAX).replace(/[\s\p{Cc}]+/gu, ' ');
    return new RpcFault(kind, `${what} at ${this.label}`, line.trim());
  }

  close(): void {
    this.health.close();
    this.gate.close();
    this.transport.close();
  }

  /** Answers are matched by id alone. An error without one of our ids stands for every call left unanswered. */
  #match(calls: readonly Call[], status: number, body: Buffer, { unparsed }: Reading): Outcome[] {
    const cut = unparsed && !this.learned.needsParsing && splitAnswers(body);
    const answers: Answer[] = cut || parseAnswers(String(body));
    const flaw = !cut && flawInReply(answers);
    if (flaw) return calls.map(({ method }) => this.fault('garbled', method, `the reply ${flaw}`));
    const byId = new Map(answers.map((answer) => [Number(answer.id), answer]));
    const general = answers.find(({ error }) => error);
    return calls.map(({ method }, index) => {
      const own = byId.get(index + 1);
      const answer = own ?? general;
      if (answer && !answer.error && 'result' in answer) return { result: answer.result };
      const said = answer?.error
        ? describeError(answer.error)
        : `HTTP ${status} without an answer${excerpt(answers, body)}`;
      // Filecoin's word for a height that has no block, which is an answer.
      if (own && /null round/i.test(said)) return { result: 'null round' };
      const kind = classify(status, said);
      if (kind === 'throttled') this.gate.pause(advisedWaitMs(said));
      if (kind !== 'unsupported') return this.fault(kind, method, said);
      // Said of a whole batch, it may mean any method in it, or batches as such.
      if (!own && calls.length > 1) return this.fault('refused', method, said);
      this.health.lacks(method);
      return this.fault(kind, method, said);
    });
  }
}

/** Other calls' results are left out, as words in them would be taken for the node's complaint. */
const excerpt = (answers: readonly Answer[], body: Buffer): string =>
  answers.some((answer) => 'result' in answer) ? '' : `: ${body.toString('utf8', 0, COMPLAINT_LENGTH_MAX)}`;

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
    .join(' ')
    .slice(0, COMPLAINT_LENGTH_MAX);
}
