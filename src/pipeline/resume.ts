import { createHash } from 'node:crypto';
import type { Clock } from '../base/clock.ts';
import { critical, within } from '../base/errors.ts';
import { firstBlockAt } from '../chain/headers.ts';
import type { Definition, SourceDefinition } from '../definition/definition.ts';
import type { Output, Plan, PlannedSource } from '../transforms/plan.ts';
import {
  adopted,
  type Checkpoint,
  emptyCheckpoint,
  parseCheckpoint,
  redefined,
  type Selection,
  startedOver,
  type Wanted,
} from './checkpoint.ts';
import { catchUp, type Stored } from './courier.ts';
import type { ChainAccess } from './follower.ts';
import type { Cursor, Lane } from './lane.ts';
import type { Outbox } from './outbox.ts';
import type { Log } from './progress.ts';

export interface Resumption {
  definition: Definition;
  plan: Plan;
  outbox: Outbox;
  chains: ReadonlyMap<string, ChainAccess & { id: number }>;
  /** What each sink says that it holds. */
  stored: ReadonlyMap<string, Stored>;
  startOver: boolean;
  clock: Clock;
  log: Log;
}

async function resolveStart(
  { name, startAt }: SourceDefinition,
  { node, heads }: ChainAccess,
  clock: Clock,
): Promise<number> {
  if (startAt.kind === 'earliest') return 0;
  if (startAt.kind === 'block') return startAt.number;
  const head = (await heads.recent()).head;
  if (startAt.kind === 'latest') return head.number;
  if (startAt.epochMs > Math.max(clock.now(), head.timestamp * 1000)) {
    throw critical(`Source ${name} starts at ${new Date(startAt.epochMs).toISOString()}, which has not come yet.`, {
      hint: 'Give start_at a time in the past, or "latest".',
    });
  }
  return node.using((endpoint) => firstBlockAt(endpoint, startAt.epochMs / 1000, head.number));
}

/** Each source's blocks. A `start_at` that any checkpoint has resolved is not resolved again. */
async function selectionsOf(
  { definition, plan, chains, clock }: Resumption,
  known: readonly Checkpoint[],
): Promise<Selection[]> {
  const select = async ({ name, chain, selection, fromBlock, toBlock }: PlannedSource): Promise<Selection> => {
    const source = definition.sources.find((candidate) => candidate.name === name) as SourceDefinition;
    const startAt = JSON.stringify(source.startAt);
    const recorded = known
      .flatMap(({ selections }) => selections)
      .filter((earlier) => earlier.source === name && earlier.chain === chain && earlier.startAt === startAt)
      .map(({ start }) => start);
    const start =
      recorded.length > 0 ? Math.min(...recorded) : await resolveStart(source, chains.get(chain) as ChainAccess, clock);
    const digest = createHash('sha256').update(selection).digest('hex').slice(0, 16);
    return { source: name, chain, digest, startAt, start, from: Math.max(start, fromBlock), to: toBlock };
  };
  return Promise.all(plan.sources.map(select));
}

const hasSameKey = (a: Pick<Checkpoint, 'key' | 'keyed'>, b: Wanted): boolean =>
  a.keyed === b.keyed && JSON.stringify(a.key.toSorted()) === JSON.stringify(b.key.toSorted());

/** Decides where one sink goes on from. Wherever the outbox and the sink disagree, the sink is right. */
async function resumeCursor(
  resumption: Resumption,
  sink: string,
  cursor: Cursor | undefined,
  wanted: Wanted,
): Promise<Cursor> {
  const { outbox, startOver, clock, log } = resumption;
  const stored = resumption.stored.get(sink) ?? null;
  if (cursor && !startOver && hasSameKey(cursor.checkpoint, wanted) && (await catchUp(outbox, cursor, stored))) {
    const checkpoint = redefined(cursor.checkpoint, wanted);
    const back = checkpoint.tracks.find(({ chain, position }) =>
      cursor.checkpoint.tracks.some((before) => before.chain === chain && before.position.number > position.number),
    );
    if (back)
      log(
        'info',
        `Sink ${sink} has a new or changed source, so ${back.chain} is sent again from block ${back.position.number + 1}.`,
      );
    await outbox.redefine(cursor, checkpoint);
    return cursor;
  }

  const held = stored === 'unkept' ? cursor?.acked?.checkpoint : stored && parseCheckpoint(stored.checkpoint);
  const epoch = Math.max(clock.now(), (held?.epoch ?? 0) + 1, (cursor?.checkpoint.epoch ?? 0) + 1);
  let base = emptyCheckpoint(epoch);
  if (held && startOver) base = startedOver(held, epoch);
  else if (held) {
    const everything = !hasSameKey(held, wanted) || held.keyed;
    base = adopted(held, epoch, everything);
    const how = everything
      ? 'All its blocks are sent again, to make its state anew.'
      : 'It goes on from there, after the blocks that were not final.';
    log('info', `Sink ${sink} holds a position that this home folder has no record of. ${how}`);
  } else if (cursor?.acked && !startOver)
    log('warn', `Sink ${sink} has lost its rows and position, so it is filled again from the start.`);
  return outbox.begin(sink, redefined(base, wanted), cursor);
}

/** Gives each sink its lane, from what the outbox and the sinks themselves hold. */
export async function resumeLanes(resumption: Resumption): Promise<Lane[]> {
  const { plan, outbox, chains, stored } = resumption;
  const cursors = await outbox.load(plan.outputs.map(({ sink }) => sink));
  const inSinks = [...stored.values()].flatMap((position) =>
    position && position !== 'unkept' ? parseCheckpoint(position.checkpoint) : [],
  );
  const selections = await selectionsOf(resumption, [...cursors.map(({ checkpoint }) => checkpoint), ...inSinks]);
  const chainIds = new Map([...chains].map(([name, { id }]) => [name, id]));
  const wantedFor = ({ key, keyScope, sources }: Output): Wanted => ({
    key,
    keyed: keyScope === 'history',
    selections: selections.filter(({ source }) => sources.includes(source)),
    chainIds,
  });
  const lanes: Lane[] = [];
  for (const output of plan.outputs) {
    const known = cursors.find(({ sink }) => sink === output.sink);
    const cursor = await resumeCursor(resumption, output.sink, known, wantedFor(output)).catch((error: unknown) => {
      throw within(`Sink ${output.sink}`, error);
    });
    lanes.push({ ...cursor, output });
  }
  return lanes;
}
