// The audits that a server runs. One may take hours, so it is started by one request and asked about by others.
import { setTimeout } from 'node:timers/promises';
import { MirrorError, messageOf } from '../../base/errors.ts';
import { Declined } from '../declined.ts';
import type { AuditReport } from './report.ts';

export interface AuditState {
  status: 'running' | 'done' | 'failed';
  progress: string | null;
  report: AuditReport | null;
  error: { message: string; hint: string | null } | null;
}

/** Each has a process of its own. */
const AT_ONCE_MAX = 4;

export const alreadyAuditing = (name: string): Error =>
  new Declined('conflict', `Pipeline ${name} is being audited already.`, 'Wait for that audit to end.');

/** Keeps each pipeline's last audit, until the server stops. */
export class AuditJobs {
  readonly #jobs = new Map<string, { state: AuditState; stop: AbortController; ended: Promise<unknown> }>();

  start(
    name: string,
    work: (stop: AbortSignal, onProgress: (text: string) => void) => Promise<AuditReport>,
  ): AuditState {
    const running = [...this.#jobs].flatMap(([one, { state }]) => (state.status === 'running' ? one : []));
    if (running.includes(name)) throw alreadyAuditing(name);
    if (running.length >= AT_ONCE_MAX)
      throw new Declined(
        'conflict',
        `${AT_ONCE_MAX} audits are running: ${running.join(', ')}.`,
        'Wait for one to end.',
      );
    const state: AuditState = { status: 'running', progress: null, report: null, error: null };
    const stop = new AbortController();
    const ended = work(stop.signal, (progress) => Object.assign(state, { progress })).then(
      (report) => Object.assign(state, { status: 'done', report }),
      (error: unknown) => {
        const hint = (error instanceof MirrorError && error.hint) || null;
        Object.assign(state, { status: 'failed', error: { message: messageOf(error), hint } });
      },
    );
    this.#jobs.set(name, { state, stop, ended });
    return state;
  }

  /** Answers as soon as the audit ends, or after `waitMs`. */
  async state(name: string, waitMs: number): Promise<AuditState> {
    const job = this.#jobs.get(name);
    if (!job) {
      const hint = `Start one: chainmirror pipeline audit ${name}`;
      throw new Declined('missing', `Pipeline ${name} has had no audit since the server started.`, hint);
    }
    await Promise.race([job.ended, setTimeout(waitMs, undefined, { ref: false })]);
    return job.state;
  }

  cancel(name: string): void {
    this.#jobs.get(name)?.stop.abort();
  }
}
