import { availableParallelism } from 'node:os';
import { critical } from '../../base/errors.ts';
import type { AuditReport } from '../audit/report.ts';
import { budgetOf, PREMAKING_SIZE } from '../budget.ts';
import type { Exit } from '../lifecycle/lifecycle.ts';
import type { NodeRates } from '../watching/node-rates.ts';
import { type AuditSpec, exitOf, type HostCalls, type Inspection, type RunSpec } from './channel.ts';
import { Host, type HostOptions } from './host.ts';
import { COMMON, Wards } from './wards.ts';

/** No pipeline's name has a space. */
const AUDITS = 'for audits';
const RANGES = 'for ranges';
/** That process is ended when a range has taken so long, or when none has come for so long. */
const RANGE_MS_MAX = 60_000;
const COMMON_HOSTS_MAX = Math.min(8, availableParallelism());
const HALT_MS_MAX = 10_000;

/** The processes that pipelines run in. After one dies, its pipelines go on, and the suspects among them apart. */
export class Hosts {
  readonly #options: HostOptions;
  readonly #hosts = new Set<Host>();
  readonly #wards = new Wards();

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
        if (host.residents.size === 0 && host.ward !== COMMON) host.retire();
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
      host.kill('did not halt when asked to');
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
    stop.addEventListener('abort', () => host.kill('was ended, as the audit was cancelled'));
    try {
      await host.ready;
      return await host.calls.audit(spec);
    } catch (error) {
      if (!host.hasEnded) throw error;
      throw critical(`The audit's process ${host.verdict ?? 'has ended'}.`, { hint: 'Audit it again.' });
    } finally {
      host.retire();
    }
  }

  /** Users' SQL never runs in a worker's own process. If this one dies, the pipeline's step does the work. */
  async premake(...given: Parameters<HostCalls['premake']>): ReturnType<HostCalls['premake']> {
    const host = this.#place(RANGES);
    const retire = (): NodeJS.Timeout => setTimeout(() => host.retire(), RANGE_MS_MAX).unref();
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
    return this.#hostOf(name)?.processId ?? null;
  }

  close(): void {
    for (const host of this.#hosts) host.retire();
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
    const host: Host = new Host(ward, this.#options, (how) => this.#bury(host, how));
    this.#hosts.add(host);
    return host;
  }

  #bury(host: Host, how: string): void {
    this.#hosts.delete(host);
    const residents = [...host.residents];
    const suspects = this.#wards.separate(host.processId, [...host.residents.keys()], host.busy);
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
  }
}
