// Which blocks each source gives: its start is resolved once, and then recorded.
import { hash } from 'node:crypto';
import type { Clock } from '../../base/clock.ts';
import { critical } from '../../base/errors.ts';
import type { Definition, SourceDefinition, StartAt } from '../../definition/definition.ts';
import type { ChainService } from '../../lake/chain-service.ts';
import type { Plan, PlannedSource } from '../../transforms/plan.ts';
import type { Checkpoint, Selection } from '../checkpoint.ts';
import type { Order } from './order.ts';

export interface Selecting {
  definition: Definition;
  plan: Plan;
  chains: ReadonlyMap<string, { id: number; service: ChainService }>;
  order: Order | null;
  clock: Clock;
}

export async function resolveStart(
  name: string,
  startAt: StartAt,
  service: ChainService,
  clock: Clock,
): Promise<number> {
  if (startAt.kind === 'earliest') return 0;
  if (startAt.kind === 'block') return startAt.number;
  const { head } = await service.state('fresh');
  if (startAt.kind === 'latest') return head.number;
  if (startAt.epochMs > Math.max(clock.now(), head.timestamp * 1000)) {
    throw critical(`Source ${name} starts at ${new Date(startAt.epochMs).toISOString()}, which has not come yet.`, {
      hint: 'Give start_at a time in the past, or "latest".',
    });
  }
  return service.firstBlockAt(startAt.epochMs / 1000);
}

/** The block that a source was last given to start at, if its `start_at` is still the same. */
export function recordedStart(
  known: readonly Checkpoint[],
  { sources }: Definition,
  { name, chain, startAt }: SourceDefinition,
): { start: number; orderedAt: number } | undefined {
  const records = known
    .flatMap(({ selections, orderedAt }) => selections.map((selection) => ({ ...selection, orderedAt })))
    .filter((record) => record.chain === chain && record.startAt === JSON.stringify(startAt))
    .sort((a, b) => b.orderedAt - a.orderedAt || a.start - b.start);
  // A source whose name has gone may be this one renamed, and resolving "latest" anew would leave a gap.
  return (
    records.find(({ source }) => source === name) ??
    records.find(({ source }) => !sources.some((other) => other.name === source))
  );
}

export const selectionDigest = ({ selection }: PlannedSource): string => hash('sha256', selection).slice(0, 16);

/** Each source's blocks. A start that any checkpoint has resolved is not resolved again. */
export function selectionsOf(
  { definition, plan, chains, order, clock }: Selecting,
  known: readonly Checkpoint[],
): Promise<Selection[]> {
  const select = async (planned: PlannedSource): Promise<Selection> => {
    const { name, chain, fromBlock, toBlock, declared } = planned;
    const source = definition.sources.find((candidate) => candidate.name === name) as SourceDefinition;
    const recorded = recordedStart(known, definition, source);
    const isNews =
      order !== null && order.at > (recorded?.orderedAt ?? Math.max(0, ...known.map(({ orderedAt }) => orderedAt)));
    const ordered = isNews ? order.starts?.find((one) => one.source === name)?.startAt : undefined;
    const { service } = chains.get(chain) as { service: ChainService };
    const start =
      recorded && !ordered ? recorded.start : await resolveStart(name, ordered ?? source.startAt, service, clock);
    const startAt = JSON.stringify(source.startAt);
    return {
      source: name,
      chain,
      digest: selectionDigest(planned),
      startAt,
      start,
      from: Math.max(start, fromBlock),
      to: toBlock,
      declared: { ...declared, from: Math.max(start, declared.from) },
    };
  };
  return Promise.all(plan.sources.map(select));
}
