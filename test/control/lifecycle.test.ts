import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isHealthy, transition, unborn } from '../../src/control/lifecycle/lifecycle.ts';

const RULES = { retryFor: 60_000, restartAfter: 10_000, snapshotEvery: 30_000, alertAfter: 20_000 };
const LEGAL = { ACTIVE: ['STARTING', 'RUNNING', 'FAILING'], INACTIVE: ['TERMINATED'], PAUSED: ['TERMINATED'] };
const trouble = (patient) => ({ cause: 'A fault.', patient });

function check(holds, rule) {
  if (!holds) throw new Error(`Broken: ${rule}.`);
}

/** A runner and a user, who keep their own record of what the state machine owes them. */
class World {
  state = unborn();
  now = 1_000_000;
  runner = 'none';
  status = 'INACTIVE';
  inFlight = null;
  /** The present fault, and for how long the server has been up during it. */
  fault = null;
  lastAlert = null;
  seen = [];

  command(status, snapshot) {
    const wanted = snapshot && isHealthy(this.state) ? 'request' : null;
    const request = { id: `at ${this.seen.length}`, kind: 'any', at: this.now, status, snapshot: wanted, change: {} };
    this.inFlight ??= request;
    this.send({ kind: 'request', request });
  }

  cancel() {
    this.inFlight = null;
    this.send({ kind: 'cancel' });
  }

  refresh() {
    this.send({ kind: 'refresh' });
  }

  report(health) {
    if (this.runner === 'none') return;
    if (this.runner === 'up' && health.kind === 'well') this.fault = null;
    if (this.runner === 'up' && health.kind === 'trouble') this.#suffer(health.trouble);
    this.send({ kind: 'health', health });
  }

  exit(own) {
    if (this.runner === 'none') return;
    const exit = this.runner === 'halting' ? { kind: 'stopped' } : own;
    this.runner = 'none';
    if (exit.trouble) this.#suffer(exit.trouble);
    if (exit.kind === 'delivered') Object.assign(this, { status: 'INACTIVE', fault: null });
    this.send({ kind: 'exit', exit });
  }

  halts() {
    if (this.runner === 'halting') this.exit();
  }

  wait(ms) {
    this.now += ms;
    if (this.fault) this.fault.ms += ms;
    this.send({ kind: 'tick' });
  }

  crash(downMs) {
    Object.assign(this, { runner: 'none', now: this.now + downMs, state: JSON.parse(JSON.stringify(this.state)) });
    if (this.fault) this.fault.crashed = true;
    this.send({ kind: 'server started' });
  }

  /** Another server of a cluster takes over, and finds the runner as it was. A halt may have been lost on the way. */
  takeOver(downMs) {
    if (this.runner === 'none') return this.crash(downMs);
    const wasHalting = this.runner === 'halting';
    Object.assign(this, { runner: 'up', now: this.now + downMs });
    if (this.fault) this.fault.crashed = true;
    this.send({ kind: 'rejoined' });
    check(wasHalting === (this.runner === 'halting'), 'a new leader halts only what was to halt');
  }

  send(event) {
    const { state, effects } = transition(this.state, event, RULES, this.now);
    const isEnded = effects.some(({ alert }) => alert === 'terminated');
    this.state = state;
    for (const effect of effects) this.#carryOut(effect, event);
    this.seen.push(event.kind, ...effects.map(({ kind, alert, reason }) => alert ?? reason ?? kind));

    check(state.status === this.status, 'the status changes only by a request, an end or a termination');
    check(LEGAL[state.status].includes(state.execution), 'only legal pairs of statuses');
    check(state.runner === this.runner, 'the state knows its runner');
    check(state.request?.id === this.inFlight?.id, 'a request stays until it is committed or cancelled');
    check(this.runner !== 'up' || (this.status === 'ACTIVE' && !this.inFlight), 'an unwanted runner is halted');
    check(!this.inFlight || this.runner === 'halting', 'a request waits only for the halt');
    check(isEnded === effects.some(({ reason }) => reason === 'termination'), 'a termination has a snapshot');
    if (this.status !== 'ACTIVE' || this.inFlight) return;
    check((state.execution === 'FAILING') === (this.fault !== null), 'FAILING exactly during a fault');
    check(event.exit?.kind !== 'critical', 'a critical error ends it at once');
    // A crash loses the time since the runner last started, as that is not stored.
    const { patient, crashed, ms = 0 } = this.fault ?? {};
    check(patient || crashed || ms < RULES.retryFor, 'it is ended after retry_for');
  }

  #suffer({ patient }) {
    if (this.fault?.patient !== patient) this.fault = { patient, ms: 0 };
  }

  #carryOut({ kind, request, reason, alert }, event) {
    if (kind === 'start' || kind === 'halt') {
      check(this.runner === (kind === 'start' ? 'none' : 'up'), 'never two runners, and one halt for each');
      this.runner = kind === 'start' ? 'up' : 'halting';
    } else if (kind === 'commit') {
      check(request.id === this.inFlight?.id && this.runner === 'none', 'a request takes effect once, at rest');
      Object.assign(this, { status: request.status, inFlight: null });
      if (request.status === 'ACTIVE') this.fault = null;
      if (request.status === 'ACTIVE' && this.lastAlert === 'terminated') this.lastAlert = 'started after its end';
    } else if (kind === 'snapshot') {
      check(!this.fault || reason === 'termination', 'no snapshot of an unhealthy pipeline');
    } else this.#hear(alert, event);
  }

  #hear(alert, event) {
    check(alert !== this.lastAlert, 'alerts do not repeat');
    if (alert === 'recovered') check(this.lastAlert && !this.fault, 'a recovery follows bad news');
    if (alert === 'failing') check(this.fault.ms >= RULES.alertAfter, 'no alert before alert_after');
    this.lastAlert = alert;
    if (alert !== 'terminated') return;
    const isOverdue = !this.fault.patient && this.fault.ms >= RULES.retryFor;
    check(event.exit?.kind === 'critical' || isOverdue, 'no end before retry_for, and none for a patient cause');
    this.status = 'INACTIVE';
  }
}

const step = (weight, name, ...given) => ({ weight, arbitrary: fc.tuple(fc.constant(name), ...given) });
const troubles = fc.constantFrom(false, false, true).map(trouble);
const health = fc.oneof(
  fc.constant({ kind: 'starting' }),
  fc.record({ kind: fc.constant('well'), behind: fc.boolean() }),
  fc.record({ kind: fc.constant('trouble'), trouble: troubles }),
);
const exits = fc.oneof(
  fc.constantFrom({ kind: 'stopped' }, { kind: 'delivered' }, { kind: 'critical', trouble: trouble(false) }),
  fc.record({ kind: fc.constant('transient'), trouble: troubles }),
);
const steps = fc.oneof(
  step(2, 'command', fc.constantFrom('ACTIVE', 'ACTIVE', 'ACTIVE', 'PAUSED', 'INACTIVE'), fc.boolean()),
  step(1, 'cancel'),
  step(1, 'refresh'),
  step(8, 'report', health),
  step(2, 'exit', exits),
  step(4, 'halts'),
  step(6, 'wait', fc.constantFrom(1, 500, 9999, 10_000, 20_000, 59_999)),
  step(1, 'takeOver', fc.constantFrom(0, 1000, 1_000_000)),
  step(1, 'crash', fc.constantFrom(0, 1000, 1_000_000)),
);

test('the rules hold over random commands, faults, time and crashes', () => {
  const seen = new Set();
  const property = fc.property(fc.array(steps, { maxLength: 120, size: 'max' }), (history) => {
    const world = new World();
    for (const [name, ...given] of history) world[name](...given);
    for (let round = 0; round < 3; round++) {
      world.halts();
      world.report({ kind: 'well', behind: false });
      world.wait(2000);
    }
    const execution = world.status === 'ACTIVE' ? 'RUNNING' : 'TERMINATED';
    expect(world.state).toMatchObject({ execution, request: null });
    for (const name of world.seen) seen.add(name);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect([...seen]).toEqual(expect.arrayContaining(['failing', 'lagging', 'terminated', 'recovered', 'interval']));
});

function failing() {
  const world = new World();
  world.command('ACTIVE');
  world.report({ kind: 'trouble', trouble: trouble(false) });
  return world;
}

test('a failure that outlasts a crash still ends the pipeline, and the downtime does not count', () => {
  const world = failing();
  world.wait(50_000);
  world.halts();
  world.crash(1_000_000);
  world.wait(9999);
  expect(world.state.status).toBe('ACTIVE');
  world.wait(1);
  expect(world.state.status).toBe('INACTIVE');
});

test('a pipeline that has recovered while no server led is neither ended, restarted nor told of', () => {
  const world = failing();
  world.takeOver(1_000_000);
  world.report({ kind: 'well', behind: false });
  expect(world.state).toMatchObject({ status: 'ACTIVE', execution: 'RUNNING', runner: 'up' });
  expect(world.lastAlert).toBeNull();
});

test('an ended pipeline keeps the time of its failure through a start of the server', () => {
  const world = failing();
  const { failure } = world.state;
  world.wait(RULES.retryFor);
  world.crash(1_000_000);
  expect(world.state).toMatchObject({ status: 'INACTIVE', failure });
});
