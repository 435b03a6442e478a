import type { Member } from './member.ts';
import { readRoster, SILENT_MS, usedBytes } from './roster.ts';
import { gibibytes } from './waiting.ts';

export interface WorkerView {
  name: string;
  status: 'ready' | 'draining' | 'lost';
  capacity_gib: number;
  used_gib: number;
  started_at: string;
  seen_at: string;
  duties: { kind: string; name: string; gib: number }[];
}

export async function viewWorkers(member: Member): Promise<WorkerView[]> {
  const roster = await readRoster(member);
  return roster.workers.map((worker) => ({
    name: worker.name,
    status: worker.silentMs >= SILENT_MS ? 'lost' : worker.draining ? 'draining' : 'ready',
    capacity_gib: gibibytes(worker.capacity),
    used_gib: gibibytes(usedBytes(roster, worker)),
    started_at: new Date(worker.started_at).toISOString(),
    seen_at: new Date(worker.seen_at).toISOString(),
    duties: roster.duties
      .filter((duty) => duty.worker === worker.id)
      .map(({ kind, name, bytes }) => ({ kind, name, gib: gibibytes(bytes) })),
  }));
}
