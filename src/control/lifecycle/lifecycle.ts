import type { Trouble } from '../../pipeline/progress.ts';

export type Status = 'ACTIVE' | 'INACTIVE' | 'PAUSED';
type Execution = 'STARTING' | 'RUNNING' | 'FAILING' | 'TERMINATED';
export type AlertKind = 'failing' | 'lagging' | 'terminated' | 'recovered';
export type SnapshotReason = 'pause' | 'update' | 'interval' | 'request' | 'termination';

/** A command that has been accepted. It takes effect whole, once the pipeline has halted, or not at all. */
export interface Request<Change = unknown> {
  id: string;
  kind: string;
  at: number;
  status: Status | 'DELETED';
  snapshot: SnapshotReason | null;
  /** What to store when it takes effect. */
  change: Change;
}

export interface Lifecycle<Change = unknown> {
  status: Status;
  execution: Execution;
  runner: 'none' | 'up' | 'halting';
  request: Request<Change> | null;
  /** The last request that is no longer in flight. */
  settled: { id: string; cancelled: boolean } | null;
  /** Why it is failing, or why the server ended it. */
  failure: (Trouble & { since: number }) | null;
  /** Every source had an end, and all was delivered. */
  completed: boolean;
  /** It has reached the head since its last change, so falling behind is news. */
  wasLive: boolean;
  laggingSince: number | null;
  alerted: Exclude<AlertKind, 'recovered'> | null;
  startedAt: number;
  snapshotAt: number;
}

export type Health = { kind: 'starting' } | { kind: 'well'; behind: boolean } | { kind: 'trouble'; trouble: Trouble };

export type Exit =
  /** It was halted, or lost its process through another pipeline's fault. */
  { kind: 'stopped' } | { kind: 'delivered' } | { kind: 'transient' | 'critical'; trouble: Trouble };

export type Event<Change = unknown> =
  | { kind: 'request'; request: Request<Change> }
  | { kind: 'cancel' }
  /** A secret or an endpoint that it uses has changed. */
  | { kind: 'refresh' }
  | { kind: 'health'; health: Health }
  | { kind: 'exit'; exit: Exit }
  | { kind: 'tick' }
  | { kind: 'server started' }
  /** A server has started, and found it running on a worker. */
  | { kind: 'rejoined' };

/** `start` and `halt` follow the commit of the state and of all other effects. */
type Effect<Change = unknown> =
  | { kind: 'start' | 'halt' }
  | { kind: 'snapshot'; reason: SnapshotReason }
  | { kind: 'commit'; request: Request<Change> }
  | { kind: 'alert'; alert: AlertKind };

/** All in milliseconds. */
export interface Rules {
  retryFor: number;
  restartAfter: number;
  snapshotEvery: number;
  alertAfter: number;
}

export interface Turn<Change> {
  state: Lifecycle<Change>;
  effects: Effect<Change>[];
}

/** The pause before a runner that has failed is started again. */
export const RESPAWN_MS = 2000;

export const unborn = <Change>(): Lifecycle<Change> => ({
  status: 'INACTIVE',
  execution: 'TERMINATED',
  runner: 'none',
  request: null,
  settled: null,
  failure: null,
  completed: false,
  wasLive: false,
  laggingSince: null,
  alerted: null,
  startedAt: 0,
  snapshotAt: 0,
});

/** Only a healthy pipeline's position is worth a snapshot. */
export const isHealthy = ({ failure }: Lifecycle): boolean => failure === null;

function next<C>(turn: Turn<C>, changes: Partial<Lifecycle<C>>, ...effects: Effect<C>[]): Turn<C> {
  return { state: { ...turn.state, ...changes }, effects: [...turn.effects, ...effects] };
}

const halt = <C>(turn: Turn<C>): Turn<C> =>
  turn.state.runner === 'up' ? next(turn, { runner: 'halting' }, { kind: 'halt' }) : turn;

/** The clock of a failure stands still while its cause is one that clears by itself. */
function fail<C>(turn: Turn<C>, trouble: Trouble, now: number): Turn<C> {
  const { failure } = turn.state;
  const since = failure && failure.patient === trouble.patient ? failure.since : now;
  return next(turn, { execution: 'FAILING', failure: { ...trouble, since }, laggingSince: null });
}

function terminate<C>(turn: Turn<C>): Turn<C> {
  const ended = { status: 'INACTIVE', execution: 'TERMINATED', alerted: 'terminated' } as const;
  return halt(next(turn, ended, { kind: 'snapshot', reason: 'termination' }, { kind: 'alert', alert: 'terminated' }));
}

function alertOnce<C>(turn: Turn<C>, alert: 'failing' | 'lagging'): Turn<C> {
  return turn.state.alerted === alert ? turn : next(turn, { alerted: alert }, { kind: 'alert', alert });
}

const recover = <C>(turn: Turn<C>): Turn<C> =>
  turn.state.alerted ? next(turn, { alerted: null }, { kind: 'alert', alert: 'recovered' }) : turn;

function observe<C>(turn: Turn<C>, health: Health, now: number): Turn<C> {
  const { runner, wasLive, laggingSince, alerted } = turn.state;
  if (runner !== 'up' || health.kind === 'starting') return turn;
  if (health.kind === 'trouble') return fail(turn, health.trouble, now);
  const lag = health.behind
    ? { laggingSince: wasLive ? (laggingSince ?? now) : null }
    : { wasLive: true, laggingSince: null };
  const well = next(turn, { execution: 'RUNNING', failure: null, ...lag });
  return health.behind && alerted === 'lagging' ? well : recover(well);
}

function exited<C>(before: Turn<C>, exit: Exit, now: number): Turn<C> {
  const turn = next(before, { runner: 'none' });
  const { status, request } = turn.state;
  if (request || status !== 'ACTIVE' || exit.kind === 'stopped') return turn;
  if (exit.kind === 'delivered')
    return recover(next(turn, { status: 'INACTIVE', execution: 'TERMINATED', failure: null, completed: true }));
  const failing = fail(turn, exit.trouble, now);
  return exit.kind === 'critical' ? terminate(failing) : failing;
}

/** Time without a server does not count against a pipeline, which was not being tried, or may long be well again. */
function afterAbsence<C>(turn: Turn<C>, now: number): Turn<C> {
  const { failure, status, startedAt } = turn.state;
  const downFor = failure && status === 'ACTIVE' ? Math.max(0, now - Math.max(failure.since, startedAt)) : 0;
  return next(turn, { laggingSince: null, failure: failure && { ...failure, since: failure.since + downFor } });
}

function react<C>(turn: Turn<C>, event: Event<C>, now: number): Turn<C> {
  const { request } = turn.state;
  switch (event.kind) {
    case 'request':
      return request ? turn : next(turn, { request: event.request });
    case 'cancel':
      return request ? next(turn, { request: null, settled: { id: request.id, cancelled: true } }) : turn;
    case 'refresh':
      return halt(turn);
    case 'health':
      return observe(turn, event.health, now);
    case 'exit':
      return exited(turn, event.exit, now);
    case 'server started':
      return next(afterAbsence(turn, now), { runner: 'none', startedAt: 0 });
    case 'rejoined': {
      const found = next(afterAbsence(turn, now), { startedAt: now });
      // The last server may have gone between storing a halt and asking for it.
      return turn.state.runner === 'up' ? found : next(found, { runner: 'halting' }, { kind: 'halt' });
    }
    case 'tick':
      return turn;
  }
}

function carryOut<C>(turn: Turn<C>, request: Request<C>, now: number): Turn<C> {
  const status = request.status === 'DELETED' ? 'INACTIVE' : request.status;
  const snapshot: Effect<C>[] = request.snapshot ? [{ kind: 'snapshot', reason: request.snapshot }] : [];
  const fresh = { completed: false, wasLive: false, laggingSince: null, startedAt: 0, snapshotAt: now };
  const settled = { id: request.id, cancelled: false };
  // A pipeline that stays at rest keeps the reason why it failed.
  const failure = status === 'ACTIVE' ? null : turn.state.failure;
  return next(turn, { ...fresh, status, execution: 'TERMINATED', request: null, settled, failure }, ...snapshot, {
    kind: 'commit',
    request,
  });
}

/** What time alone brings about in a pipeline that should be running. */
function watch<C>(turn: Turn<C>, rules: Rules, now: number): Turn<C> {
  const { failure, laggingSince, execution, snapshotAt, startedAt } = turn.state;
  if (failure) {
    const failingFor = now - failure.since;
    if (!failure.patient && failingFor >= rules.retryFor) return terminate(turn);
    const told = failingFor >= rules.alertAfter ? alertOnce(turn, 'failing') : turn;
    return !failure.patient && Math.min(failingFor, now - startedAt) >= rules.restartAfter ? halt(told) : told;
  }
  const told = laggingSince !== null && now - laggingSince >= rules.alertAfter ? alertOnce(turn, 'lagging') : turn;
  const isDue = execution === 'RUNNING' && now - snapshotAt >= rules.snapshotEvery;
  return isDue ? next(told, { snapshotAt: now }, { kind: 'snapshot', reason: 'interval' }) : told;
}

/** Moves what is toward what is wanted. */
function reconcile<C>(before: Turn<C>, rules: Rules, now: number): Turn<C> {
  const { request, runner } = before.state;
  if (request && runner !== 'none') return halt(before);
  let turn = request ? carryOut(before, request, now) : before;
  if (turn.state.status === 'ACTIVE') turn = watch(turn, rules, now);
  const { status, failure, startedAt } = turn.state;
  if (status !== 'ACTIVE' || turn.state.runner !== 'none' || (failure && now - startedAt < RESPAWN_MS)) return turn;
  return next(turn, { runner: 'up', execution: failure ? 'FAILING' : 'STARTING', startedAt: now }, { kind: 'start' });
}

/** All the rules of a pipeline's two statuses. */
export const transition = <C>(state: Lifecycle<C>, event: Event<C>, rules: Rules, now: number): Turn<C> =>
  reconcile(react({ state, effects: [] }, event, now), rules, now);
