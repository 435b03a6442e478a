import { systemClock } from '../../base/clock.ts';
import { isTransient } from '../../base/errors.ts';
import type { Definition, SourceDefinition, StartAt } from '../../definition/definition.ts';
import { parseStartAt } from '../../definition/start-at.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkpointsOf } from '../../pipeline/outbox/outbox-rows.ts';
import type { Order } from '../../pipeline/start/order.ts';
import { recordedStart, resolveStart, selectionDigest } from '../../pipeline/start/selections.ts';
import type { Plan, PlannedSource } from '../../transforms/plan.ts';
import type { ChainAccess } from '../chains/chains.ts';
import { setupOf } from '../chains/setup.ts';
import { chainsOf } from '../planning.ts';
import type { Variables } from '../secrets/variables.ts';
import type { Store } from '../store.ts';
import { CALLS_A_RANGE, CALLS_WITHOUT_ASKING, type Estimate, isRemote, type Stretch } from './estimate.ts';

/** A pipeline that is about to start, under `run` or under the server. */
export interface Starting {
  store: Store;
  chains: ChainAccess;
  engine: Engine;
  /** A folder for temporary files that the engine can reach. */
  scratch: string;
  definition: Definition;
  plan: Plan;
  /** Those of the user's command, which the store may not have yet. */
  variables?: Variables;
}

/** Where `--start-at` or `--adopt` has the sources start, and what to tell the user of it. */
export async function chooseStarts(
  starting: Starting,
  flags: { startAt?: string | undefined; adopt?: boolean | undefined },
): Promise<{ starts?: NonNullable<Order['starts']>; notes: string[] }> {
  if (flags.startAt !== undefined) {
    const startAt = parseStartAt(flags.startAt);
    return { starts: starting.plan.sources.map(({ name }) => ({ source: name, startAt })), notes: [] };
  }
  return flags.adopt ? (await import('./adopt.ts')).adopt(starting) : { notes: [] };
}

/** For each source, the first block that some sink has yet to get. */
async function stretchesOf({ store, chains, definition, plan }: Starting, order: Partial<Order>): Promise<Stretch[]> {
  const lanes = await checkpointsOf(store.catalog, definition.name);
  const stretch = async (planned: PlannedSource): Promise<Stretch> => {
    const { name, chain } = planned;
    const source = definition.sources.find((one) => one.name === name) as SourceDefinition;
    const ordered: StartAt | undefined = order.starts?.find((one) => one.source === name)?.startAt;
    const recorded = ordered ? undefined : recordedStart([...lanes.values()], definition, source)?.start;
    const first = Math.max(
      planned.fromBlock,
      recorded ?? (await resolveStart(name, ordered ?? source.startAt, await chains.get(chain), systemClock)),
    );
    const nexts = plan.outputs
      .filter(({ sources }) => sources.includes(name))
      .map(({ sink }) => {
        const lane = lanes.get(sink);
        const goesOn = lane?.selections.some(
          (one) => one.source === name && one.digest === selectionDigest(planned) && one.declared.from <= first,
        );
        const restored =
          order.restore && (order.restore.find((one) => one.sink === sink && one.chain === chain)?.block ?? -1);
        const position = goesOn ? lane?.tracks.find((track) => track.chain === chain)?.position.number : undefined;
        return Math.max(first, Math.min(position ?? -1, restored ?? Number.POSITIVE_INFINITY) + 1);
      });
    return { ...planned, next: Math.min(...nexts) };
  };
  return Promise.all(plan.sources.map(stretch));
}

/** The cost of what is left to do, or why that cannot be told now. `onlyIfDear` skips what surely needs no yes. */
export async function estimate(
  starting: Starting,
  order: Partial<Order>,
  onlyIfDear = false,
): Promise<Estimate[] | string> {
  const { store, chains, plan } = starting;
  const names = chainsOf(plan);
  const setups = await Promise.all(names.map((name) => setupOf(store, name)));
  if (onlyIfDear && !setups.some(({ urls }) => isRemote(urls))) return [];
  try {
    const stretches = await stretchesOf(starting, order);
    const heads = new Map(
      await Promise.all(
        names.map(async (name) => [name, (await (await chains.get(name)).state('recent')).head.number] as const),
      ),
    );
    const blocks = stretches.reduce(
      (sum, { chain, next, toBlock }) => sum + Math.max(0, Math.min(toBlock ?? Infinity, heads.get(chain) ?? 0) - next),
      0,
    );
    if (onlyIfDear && blocks * CALLS_A_RANGE <= CALLS_WITHOUT_ASKING) return [];
    return await Promise.all(
      names.map((name) =>
        chains.estimate(
          name,
          stretches.filter(({ chain }) => chain === name),
        ),
      ),
    );
  } catch (error) {
    if (isTransient(error)) return error.message;
    throw error;
  }
}
