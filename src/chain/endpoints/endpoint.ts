import { writeFile } from 'node:fs/promises';
import { allFinished } from '../../base/changes.ts';
import { chunked } from '../../base/lists.ts';
import type { Call, Connection, Learned, Outcome, Params, Reading } from './connection.ts';
import { type FaultKind, isFault, isRefusal, RpcFault } from './faults.ts';
import type { Health } from './health.ts';
import type { LogLimits } from './log-limits.ts';
import type { Purpose } from './meter.ts';
import { asJsonLines } from './reply.ts';

/** A call that leads each batch, so that the backend which answers the rest has answered it too. */
export interface Witness extends Call {
  accepts(result: unknown): boolean;
  /** What it means if no result is accepted. */
  absence: string;
}

interface Manner extends Reading {
  /** A call that is refused alone is sent once more, since many others would be lost with it. */
  insists: boolean;
}

const THROTTLED_TRIES_MAX = 8;
/** Behind a balancer, the next request may reach a backend that is not behind. */
const ABSENCES_MAX = 4;
/** Witnessed results are parsed whole. A larger reply is cut off, and less is asked for. */
const WITNESSED_BYTES_MAX = 64 * 2 ** 20;

const faultsOf = (outcomes: readonly Outcome[]): RpcFault[] =>
  outcomes.filter((outcome) => outcome instanceof RpcFault);

/** JSON-RPC with one endpoint for one purpose, in batches of the size that it turns out to take. */
export class Endpoint {
  readonly label: string;
  readonly logLimits: LogLimits;
  readonly learned: Learned;
  readonly health: Health;
  readonly purpose: Purpose;
  readonly #connection: Connection;

  constructor(connection: Connection, purpose: Purpose) {
    this.label = connection.label;
    this.logLimits = connection.logLimits;
    this.learned = connection.learned;
    this.health = connection.health;
    this.#connection = connection;
    this.purpose = purpose;
  }

  /** The same endpoint, with its calls counted under another purpose. */
  for(purpose: Purpose): Endpoint {
    return new Endpoint(this.#connection, purpose);
  }

  /** True for a while after the endpoint has said that it has no such method. */
  lacks(method: string): boolean {
    return this.health.lacking.includes(method);
  }

  fault(kind: FaultKind, what: string, detail: string): RpcFault {
    return this.#connection.fault(kind, what, detail);
  }

  async call(method: string, params: Params = []): Promise<unknown> {
    return (await this.callEach(method, [params]))[0];
  }

  /** One call for each list of parameters, in batches. Results come in the order asked. */
  callEach(method: string, calls: readonly Params[]): Promise<unknown[]> {
    return this.#inBatches(method, calls, { insists: this.#isMuchAtStake(calls) }, 1);
  }

  /** Like `callEach`, but a result may come as a `Uint8Array` of its JSON. */
  callEachUnparsed(method: string, calls: readonly Params[]): Promise<unknown[]> {
    return this.#inBatches(method, calls, { insists: this.#isMuchAtStake(calls), unparsed: true }, 1);
  }

  /**
   * The results of the first calls, at least of one, out of a batch whose witness was accepted. An endpoint that takes
   * no batches can give no witness.
   */
  async callWitnessed(witness: Witness, method: string, calls: readonly Params[]): Promise<unknown[]> {
    const { gate } = this.#connection;
    for (let [tries, absences] = [1, 0]; gate.batchCalls > 1; ) {
      const asked = [witness, ...calls.slice(0, gate.batchCalls - 1).map((params) => ({ method, params }))];
      const outcomes = await this.#connection.send(asked, this.purpose, { bytesMax: WITNESSED_BYTES_MAX });
      const [fault] = faultsOf(outcomes);
      const [seen, ...answered] = outcomes.slice(0, fault && outcomes.indexOf(fault)) as { result: unknown }[];
      const isThrottled = fault?.fault === 'throttled';
      if (isThrottled) gate.slowDown(asked.length, tries);
      if (seen && !witness.accepts(seen.result)) {
        if (++absences === ABSENCES_MAX) throw this.fault('absent', method, witness.absence);
      } else if (answered.length > 0) {
        return answered.map(({ result }) => result);
      } else if (!isThrottled || tries++ === THROTTLED_TRIES_MAX) {
        if (isFault(fault, 'silent')) gate.batchFailed(asked.length);
        if (seen || !isRefusal(fault)) throw fault;
        // One call alone tells a refusal of the batch from a refusal of what is in it.
        await this.call(method, calls[0]);
        gate.batchFailed(asked.length);
      }
    }
    return [await this.call(method, calls[0])];
  }

  /** Leaves a result that is a list of objects in a file, one a line, as a rule without parsing it. */
  async callIntoFile(method: string, params: Params, path: string): Promise<void> {
    for (let tries = 1; ; tries++) {
      const [outcome] = await this.#connection.send([{ method, params }], this.purpose, { path });
      if (isFault(outcome, 'throttled') && tries < THROTTLED_TRIES_MAX) this.#connection.gate.slowDown(1, tries);
      else if (outcome instanceof RpcFault) throw outcome;
      else if (outcome === undefined) return;
      else if (Array.isArray(outcome.result)) return writeFile(path, asJsonLines(outcome.result));
      else throw this.fault('refused', method, 'the result is not a list');
    }
  }

  /** What is being verified has been fetched already, and is lost with the call. */
  #isMuchAtStake(calls: readonly Params[]): boolean {
    return calls.length > 1 || this.purpose === 'verification';
  }

  async #inBatches(method: string, calls: readonly Params[], reading: Manner, tries: number): Promise<unknown[]> {
    const batches = chunked(calls, this.#connection.gate.batchCalls);
    return (await allFinished(batches.map((batch) => this.#completeBatch(method, batch, reading, tries)))).flat();
  }

  /** Keeps what succeeded, and asks again for the rest: later if throttled, else in smaller batches. */
  async #completeBatch(method: string, calls: readonly Params[], reading: Manner, tries: number): Promise<unknown[]> {
    const { gate } = this.#connection;
    const outcomes = await this.#connection.send(
      calls.map((params) => ({ method, params })),
      this.purpose,
      reading,
    );
    const faults = faultsOf(outcomes);
    let again: unknown[] = [];
    if (faults[0]) {
      const failed = calls.filter((_, index) => outcomes[index] instanceof RpcFault);
      const throttled = faults.find(({ fault }) => fault === 'throttled');
      if (faults[0].fault === 'silent') gate.batchFailed(calls.length);
      if (throttled && tries < THROTTLED_TRIES_MAX) gate.slowDown(calls.length, tries);
      else if (
        throttled ||
        (calls.length === 1 && !reading.insists) ||
        ['unreachable', 'silent'].includes(faults[0].fault)
      )
        throw throttled ?? faults[0];
      // One call alone tells a refusal of the batch from a refusal of what is in it.
      else again = await this.#inBatches(method, failed.splice(0, 1), { ...reading, insists: false }, tries);
      if (!throttled) gate.batchFailed(calls.length);
      again.push(...(await this.#inBatches(method, failed, reading, throttled ? tries + 1 : tries)));
    }
    return outcomes.map((outcome) => (outcome instanceof RpcFault ? again.shift() : outcome.result));
  }
}
