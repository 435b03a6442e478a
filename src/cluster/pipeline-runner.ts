// Pipelines on a worker, in the same pool of processes as on a lone server.

import { rm } from 'node:fs/promises';
import { pipelineLock } from '../catalog/locks.ts';
import type { HostOptions } from '../control/hosts/host.ts';
import { Hosts } from '../control/hosts/hosts.ts';
import { loadPipelines } from '../control/lifecycle/pipelines.ts';
import { handedSecrets } from '../control/lifecycle/runs.ts';
import type { Progress } from '../pipeline/progress.ts';
import { LogWriter } from './log-writer.ts';
import type { Member } from './member.ts';
import type { Runner } from './shift.ts';

/** The kind of their duties, and the service on a worker's bus. */
export const PIPELINE = 'pipeline';

export type PipelineCalls = Pick<Hosts, 'inspect' | 'rates'>;

/** What a worker shows of a pipeline, in its duty's row. */
export interface PipelineReport {
  progress: Progress;
  processId: number | null;
}

export function pipelineRunner(
  { store, bus, report }: Member,
  { worker, ...options }: Pick<HostOptions, 'program' | 'chain'> & { worker: string },
): { hosts: Hosts; run: Runner } {
  const showing = new Map<string, (report: PipelineReport) => void>();
  const logs = new LogWriter(store.catalog);
  const log: HostOptions['log'] = (name, level, message) => {
    if (level === 'warn') report(`${name}: ${message}`);
    // A worker that has been replaced may yet have something to say.
    const signed = level === 'warn' ? `${message} (worker ${worker})` : message;
    void logs.add(name, { at: Date.now(), level, message: signed });
  };
  const hosts: Hosts = new Hosts({
    ...options,
    env: store.env,
    onProgress: (name, progress) => showing.get(name)?.({ progress, processId: hosts.processOf(name) }),
    log,
  });

  hosts.warmUp();
  bus.serve(PIPELINE, { inspect: hosts.inspect.bind(hosts), rates: hosts.rates.bind(hosts) } satisfies PipelineCalls);

  const run: Runner = async (name, stop, show, isStillOurs) => {
    // In this order, whoever has the duty after this worker also draws a later ticket.
    const ticket = await store.locks.assign(pipelineLock(name));
    const [[kept], secrets] = await Promise.all([loadPipelines(store.catalog, name), handedSecrets(store, name)]);
    if (!kept || !secrets || !(await isStillOurs()) || stop.aborted) return { kind: 'stopped' };
    const halt = (): void => hosts.halt(name);
    stop.addEventListener('abort', halt);
    showing.set(name, show);
    log(name, 'info', `Running on worker ${worker}.`);
    try {
      return await hosts.run({ definition: kept.definition, order: kept.order, ticket, secrets });
    } finally {
      stop.removeEventListener('abort', halt);
      showing.delete(name);
      if (stop.aborted) hosts.pardon(name);
      await rm(store.home.pipeline(name).scratch, { recursive: true, force: true });
    }
  };
  return { hosts, run };
}
