import { type ChildProcess, fork } from 'node:child_process';
import type { BirpcReturn } from 'birpc';
import { messageOf } from '../../base/errors.ts';
import { size } from '../../base/units.ts';
import type { Progress } from '../../pipeline/progress.ts';
import { processBytesMax } from '../budget.ts';
import type { Exit } from '../lifecycle/lifecycle.ts';
import { connect, type HostCalls, type ServerCalls } from './channel.ts';

/** The program's own file, and the arguments that make it a host of pipelines. */
export type HostProgram = [string, ...string[]];

export interface HostOptions extends Pick<ServerCalls, 'chain' | 'log'> {
  program: HostProgram;
  env: NodeJS.ProcessEnv;
  onProgress(name: string, progress: Progress): void;
}

const CHECK_MS = 1000;
/** Both must pass: after the server itself was held up, time alone says nothing of a host. */
const SILENCE_MAX = { checks: 3, ms: 15_000 };

/** One child process, as its server sees it. It is killed if it falls silent or outgrows its memory. */
export class Host {
  readonly ward: string;
  readonly calls: BirpcReturn<HostCalls, ServerCalls>;
  /** Calls sent before its first report would be lost. It also resolves if the process ends. */
  readonly ready: Promise<void>;
  readonly residents = new Map<string, { memoryBytes: number; end(exit: Exit): void }>();
  /** The residents that are running a query. */
  busy = new Set<string>();
  /** What it does in place of running pipelines. */
  job?: { memoryBytes: number; onProgress?(text: string): void; lull?: NodeJS.Timeout };
  /** Why the server killed it. */
  verdict?: string;
  hasEnded = false;
  readonly #child: ChildProcess;
  /** `checks` counts those in a row that found no new report. */
  #silence = { checks: 0, since: performance.now() };

  /** `onEnd` is told once how the process ended, as a clause. */
  constructor(ward: string, { program, env, chain, log, onProgress }: HostOptions, onEnd: (how: string) => void) {
    const [file, ...words] = program;
    this.ward = ward;
    // A query holds a pool thread while it runs, so one pipeline's must leave plenty for the others.
    this.#child = fork(file, words, {
      env: { UV_THREADPOOL_SIZE: '64', ...env },
      serialization: 'advanced',
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    });
    let becomeReady = (): void => undefined;
    this.ready = new Promise<void>((resolve) => {
      becomeReady = resolve;
    });
    const local: ServerCalls = {
      chain,
      log,
      auditing: (text) => this.job?.onProgress?.(text),
      busy: (name, isBusy) => {
        if (this.verdict) return;
        if (isBusy) this.busy.add(name);
        else this.busy.delete(name);
      },
      report: (progress, residentBytes) => {
        // A last report can arrive after the exit, when its pipelines are elsewhere.
        if (this.hasEnded) return;
        becomeReady();
        this.#silence = { checks: 0, since: performance.now() };
        for (const [name, own] of progress) onProgress(name, own);
        const allowed = processBytesMax([...this.residents.values(), this.job].map((one) => one?.memoryBytes ?? 0));
        if (residentBytes > allowed) this.kill(`used over ${size(allowed)} of memory`);
      },
    };
    this.calls = connect<HostCalls, ServerCalls>(this.#child, local, ['halt']);
    const watchdog = setInterval(() => this.#check(), CHECK_MS).unref();
    const end = (how: string): void => {
      if (this.hasEnded) return;
      this.hasEnded = true;
      clearInterval(watchdog);
      onEnd(how);
      this.calls.$close();
      becomeReady();
    };
    this.#child.on('error', (error) => end(`could not start (${messageOf(error)})`));
    this.#child.on('exit', (code, signal) => end(this.verdict ?? `ended with ${signal ?? `code ${code}`}`));
  }

  get processId(): number | undefined {
    return this.#child.pid;
  }

  kill(verdict: string): void {
    this.verdict ??= verdict;
    this.#child.kill('SIGKILL');
  }

  retire(): void {
    this.kill('was no longer needed');
  }

  #check(): void {
    if (++this.#silence.checks > SILENCE_MAX.checks && performance.now() - this.#silence.since > SILENCE_MAX.ms)
      this.kill('stopped answering');
  }
}
