// Pipelines on a worker, in the same pool of processes as on a lone server.
import { type HostOptions, Hosts } from '../control/hosts.ts';
import { appendLog, loadPipelines } from '../control/pipelines.ts';
import type { Progress } from '../pipeline/progress.ts';
import type { Member } from './member.ts';
import type { Runner } from './shift.ts';

/** What a worker shows of a pipeline, in its duty's row. */
export interface PipelineReport {
  progress: Progress;
  processId: number | null;
}

export function pipelineRunner(
  { store, report }: Member,
  options: Pick<HostOptions, 'program' | 'chain'>,
): { hosts: Hosts; run: Runner } {
  const showing = new Map<string, (report: PipelineReport) => void>();
  const hosts: Hosts = new Hosts({
    ...options,
    env: store.env,
    onProgress: (name, progress) => showing.get(name)?.({ progress, processId: hosts.processOf(name) }),
    log(name, level, message) {
      if (level === 'warn') report(`${name}: ${message}`);
      // That the catalog is out of reach is told once, by the shift.
      appendLog(store.catalog, name, level, message).catch(() => undefined);
    },
  });

  const run: Runner = async (name, stop, show) => {
    const [[kept], secrets] = await Promise.all([loadPipelines(store.catalog, name), store.vault.open('run', name)]);
    if (!kept || !secrets || stop.aborted) return { kind: 'stopped' };
    const halt = (): void => hosts.halt(name);
    stop.addEventListener('abort', halt);
    showing.set(name, show);
    try {
      return await hosts.run({ definition: kept.definition, order: kept.order, secrets: JSON.parse(secrets) });
    } finally {
      stop.removeEventListener('abort', halt);
      showing.delete(name);
    }
  };
  return { hosts, run };
}
