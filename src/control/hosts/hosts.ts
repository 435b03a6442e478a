import { type ChildProcess, fork } from 'node:child_process';
import { availableParallelism } from 'node:os';
import type { BirpcReturn } from 'birpc';
import { critical, messageOf } from '../../base/errors.ts';
import { size } from '../../base/units.ts';
import type { Progress } from '../../pipeline/progress.ts';
import type { AuditReport } from '../audit/report.ts';
import { budgetOf, PREMAKING_SIZE, processBytesMax } from '../budget.ts';
import type { Exit } from '../lifecycle/lifecycle.ts';
import type { NodeRates } from '../watching/node-rates.ts';
import {
  type AuditSpec,
  connect,
  exitOf,
  type HostCalls,
  type Inspection,
  type RunSpec,
  type ServerCalls,
} from './channel.ts';
import { COMMON, Wards } from './wards.ts';

interface Host {
  child: ChildProcess;
  calls: BirpcReturn<HostCalls, ServerCalls>;
  /** Calls sent before its first report would be lost. It also resolves if the process ends. */
  ready: Promise<void>;
  ward: string;
  residents: Map<string, { memoryBytes: number; end(exit: Exit): void }>;
  busy: Set<string>;
  /** What it does in place of running pipelines. */
  job?: { memoryBytes: number; onProgress?(text: string): void; lull?: NodeJS.Timeout };
  /** Checks in a row that found no new report. */
  silentChecks: number;
  heardAt: number;
  /** Why the server killed it. */
  verdict?: string;
}

/** The program's own file, and the arguments that make it a host of pipelines. */
export type HostProgram = [string, ...string[]];

export interface HostOptions extends Pick<ServerCalls, 'chain' | 'log'> {
  program: HostProgram;
  env: NodeJS.ProcessEnv;
  onProgress(name: string, progress: Progress): void;
}

/** No pipeline's name has a space. */
const AUDITS = 'for audits';
const RANGES = 'for ranges';
/** That process is ended when a range has taken so long, or when none has come for so long. */
const RANGE_MS_MAX = 60_000;
const COMMON_HOSTS_MAX = Math.min(8, availableParallelism());
const CHECK_MS = 1000;
/** Both must pass: after the server itself was held up, time alone says nothing of a host. */
const SILENCE_MAX = { checks: 3, ms: 15_000 };
const HALT_MS_MAX = 10_000;

/** The processes that pipelines run in. After one dies, its pipelines go on, and the suspects among them apart. */
export class Hosts {
  readonly #options: HostOptions;
  readonly #hosts = new Set<Host>();
  readonly #wards = new Wards();
  readonly #watchdog = setInterval(() => this.#check(), CHECK_MS);

  constructor(options: HostOptions) {
    this.#options = options;
  }

  /** Starts a process now, so that the first pipeline does not wait for it. */
  warmUp(): void {
    this.#spawn(COMMON);
  }

  /** Resolves when the pipeline ends, however that is. */
  run(spec: RunSpec): Promise<Exit> {
    const { name, resourceSize } = spec.definition;
    const host = this.#place(this.#wards.of(name));
    return new Promise<Exit>((resolve) => {
      const end = (exit: Exit): void => {
        if (!host.residents.delete(name)) return;
        host.busy.delete(name);
        if (host.residents.size === 0 && host.ward !== COMMON) this.#retire(host);
        resolve(exit);
      };
      host.residents.set(name, { memoryBytes: budgetOf(resourceSize).memoryBytes, end });
      host.ready
        .then(() => host.calls.run(spec))
        .then(
          (kind) => end({ kind }),
          (error: unknown) => end(exitOf(error)),
        );
    });
  }

  halt(name: string): void {
    const host = this.#hostOf(name);
    const resident = host?.residents.get(name);
    if (!host) return;
    void host.ready.then(() => host.calls.halt(name));
    setTimeout(() => {
      if (host.residents.get(name) !== resident) return;
      host.busy = new Set([name]);
      this.#kill(host, 'did not halt when asked to');
    }, HALT_MS_MAX).unref();
  }

  async inspect(name: string, nodes: string[], after: number | null, limit: number): Promise<Inspection> {
    const host = this.#hostOf(name);
    return host ? host.ready.then(() => host.calls.inspect(name, nodes, after, limit)) : { cursor: 0, rows: [] };
  }

  async rates(name: string, nodes: string[]): Promise<NodeRates> {
    const host = this.#hostOf(name);
    return host ? host.ready.then(() => host.calls.rates(name, nodes)) : [];
  }

  /** In a process of its own, so that no pipeline waits for it or dies with it. */
  async audit(spec: AuditSpec, stop: AbortSignal, onProgress: (text: string) => void): Promise<AuditReport> {
    const host = this.#spawn(AUDITS);
    host.job = { memoryBytes: budgetOf(spec.definition.resourceSize).memoryBytes, onProgress };
    stop.addEventListener('abort', () => this.#kill(host, 'was ended, as the audit was cancelled'));
    try {
      await host.ready;
      return await host.calls.audit(spec);
    } catch (error) {
      if (this.#hosts.has(host)) throw error;
      throw critical(`The audit's process ${host.verdict ?? 'has ended'}.`, { hint: 'Audit it again.' });
    } finally {
      this.#retire(host);
    }
  }

  /** Users' SQL never runs in a worker's own process. If this one dies, the pipeline's step does the work. */
  async premake(...given: Parameters<HostCalls['premake']>): ReturnType<HostCalls['premake']> {
    const host = this.#place(RANGES);
    const retire = (): NodeJS.Timeout => setTimeout(() => this.#retire(host), RANGE_MS_MAX).unref();
    host.job ??= { memoryBytes: budgetOf(PREMAKING_SIZE).memoryBytes, lull: retire() };
    host.job.lull?.refresh();
    const deadline = retire();
    try {
      await host.ready;
      return await host.calls.premake(...given);
    } catch {
      return {};
    } finally {
      clearTimeout(deadline);
    }
  }

  /** A pipeline that has been changed is a suspect no longer. */
  pardon(name: string): void {
    this.#wards.pardon(name);
  }

  processOf(name: string): number | null {
    return this.#hostOf(name)?.child.pid ?? null;
  }

  close(): void {
    clearInterval(this.#watchdog);
    for (const host of this.#hosts) this.#retire(host);
  }

  #hostOf(name: string): Host | undefined {
    return [...this.#hosts].find(({ residents }) => residents.has(name));
  }

  #place(ward: string): Host {
    const hosts = [...this.#hosts]
      .filter((host) => host.ward === ward && !host.verdict)
      .sort((a, b) => a.residents.size - b.residents.size);
    const [emptiest] = hosts;
    const hasRoomForMore = ward === COMMON && hosts.length < COMMON_HOSTS_MAX;
    return emptiest && !(emptiest.residents.size > 0 && hasRoomForMore) ? emptiest : this.#spawn(ward);
  }

  #spawn(ward: string): Host {
    const {
      program: [file, ...words],
      env,
      chain,
      log,
      onProgress,
    } = this.#options;
    // A query holds a pool thread while it runs, so one pipeline's must leave plenty for the others.
    const child = fork(file, words, {
      env: { UV_THREADPOOL_SIZE: '64', ...env },
      serialization: 'advanced',
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    let becomeReady = (): void => undefined;
    const ready = new Promise<void>((resolve) => {
      becomeReady = resolve;
    });
    const local: ServerCalls = {
      chain,
      log,
      auditing: (text) => host.job?.onProgress?.(text),
      busy(name, isBusy) {
        if (host.verdict) return;
        if (isBusy) host.busy.add(name);
        else host.busy.delete(name);
      },
      report: (progress, residentBytes) => {
        // A last report can arrive after the exit, when its pipelines are elsewhere.
        if (!this.#hosts.has(host)) return;
        becomeReady();
        Object.assign(host, { silentChecks: 0, heardAt: performance.now() });
        for (const [name, own] of progress) onProgress(name, own);
        const allowed = processBytesMax([...host.residents.values(), host.job].map((one) => one?.memoryBytes ?? 0));
        if (residentBytes > allowed) this.#kill(host, `used over ${size(allowed)} of memory`);
      },
    };
    const host: Host = {
      child,
      ready,
      ward,
      calls: connect<HostCalls, ServerCalls>(child, local, ['halt']),
      residents: new Map(),
      busy: new Set(),
      silentChecks: 0,
      heardAt: performance.now(),
    };
    child.on('error', (error) => this.#bury(host, `could not start (${messageOf(error)})`));
    child.on('exit', (code, signal) => this.#bury(host, host.verdict ?? `ended with ${signal ?? `code ${code}`}`));
    child.on('exit', becomeReady).on('error', becomeReady);
    this.#hosts.add(host);
    return host;
  }

  #check(): void {
    for (const host of this.#hosts) {
      if (++host.silentChecks > SILENCE_MAX.checks && performance.now() - host.heardAt > SILENCE_MAX.ms)
        this.#kill(host, 'stopped answering');
    }
  }

  #kill(host: Host, verdict: string): void {
    host.verdict ??= verdict;
    host.child.kill('SIGKILL');
  }

  #retire(host: Host): void {
    this.#kill(host, 'was no longer needed');
  }

  #bury(host: Host, how: string): void {
    if (!this.#hosts.delete(host)) return;
    const residents = [...host.residents];
    const suspects = this.#wards.separate(host.child.pid, [...host.residents.keys()], host.busy);
    const trouble = {
      cause: `Its process ${how}.`,
      hint: 'If that goes on, simplify its SQL or raise its resource_size.',
      patient: false,
    };
    for (const [name, { end }] of residents) {
      this.#options.log(
        name,
        'warn',
        `${trouble.cause} It goes on from its checkpoint${suspects.includes(name) ? ', apart from other pipelines' : ''}.`,
      );
      end(residents.length === 1 ? { kind: 'transient', trouble } : { kind: 'stopped' });
    }
    host.calls.$close();
  }
}
