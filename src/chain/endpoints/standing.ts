import type { Connection } from './connection.ts';
import type { FaultKind } from './faults.ts';

export const CONDITIONS = [
  'well',
  'failing',
  'behind',
  'throttled',
  'quota spent',
  'at its ceiling',
  'distrusted',
  'pruned',
] as const;

/** How an endpoint stands, in terms fit to store and to show. */
export interface Standing {
  health: (typeof CONDITIONS)[number];
  cause: string | null;
  head: number | null;
  /** Methods that it does not have, so that others are used. */
  lacks: string[];
  /** What it has turned out to allow. Null where no limit has been met. */
  limits: { blocks: number | null; results: number | null; addresses: number | null; batch: number };
}

const CONDITION_OF: Partial<Record<FaultKind | 'behind', Standing['health']>> = {
  behind: 'behind',
  throttled: 'throttled',
  quota: 'quota spent',
};

export const finite = (number: number): number | null => (Number.isFinite(number) ? number : null);

function conditionOf({ health, meter }: Connection): Pick<Standing, 'health' | 'cause'> {
  const { out, distrusted, pruned } = health;
  if (meter.passedBy(1)) return { health: 'at its ceiling', cause: null };
  if (distrusted) return { health: 'distrusted', cause: distrusted.cause };
  if (out) return { health: CONDITION_OF[out.kind] ?? 'failing', cause: out.cause };
  return { health: pruned ? 'pruned' : 'well', cause: pruned?.cause ?? null };
}

export function standingOf(connection: Connection): Standing {
  const { health, logLimits, gate } = connection;
  return {
    ...conditionOf(connection),
    head: health.head,
    lacks: health.lacking,
    limits: {
      blocks: finite(logLimits.blocks),
      results: finite(logLimits.rows),
      addresses: finite(logLimits.entries),
      batch: gate.batchCalls,
    },
  };
}
