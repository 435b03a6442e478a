import { within } from '../../base/errors.ts';
import { destinationOf } from '../../definition/sink-types/sinks.ts';
import { notOurTotals } from '../../sinks/sink.ts';
import type { Output } from '../../transforms/plan.ts';
import { boundsOf, type Checkpoint, isRemade, parseCheckpoint, type Wanted } from '../checkpoint.ts';
import { catchUp, type Stored } from '../delivery/courier.ts';
import type { Cursor, Lane } from '../lane.ts';
import { rolledBack } from '../past/rollback.ts';
import { tablesOf } from '../stages/tables.ts';
import { hasSameTotals, isCatchingUp, requireRecountable, STALE } from '../totals/meaning.ts';
import { adopted, emptyCheckpoint, redefined, restored } from './checkpoints.ts';
import { rowsDigest, withoutReported, withPredecessors } from './predecessors.ts';
import type { Resumption } from './resumption.ts';
import { selectionsOf } from './selections.ts';

const hasSameKey = (a: Pick<Checkpoint, 'key' | 'keyed' | 'totals'>, b: Wanted): boolean =>
  a.keyed === b.keyed &&
  !a.totals === !b.totals &&
  JSON.stringify(a.key.toSorted()) === JSON.stringify(b.key.toSorted());

const nextEpoch = ({ clock }: Resumption, ...earlier: (Checkpoint | null | undefined)[]): number =>
  Math.max(clock.now(), ...earlier.map((checkpoint) => (checkpoint?.epoch ?? 0) + 1));

/** A cursor that the sink agrees with. Wherever the outbox and the sink disagree, the sink is right. */
async function agreedCursor(
  resumption: Resumption,
  sink: string,
  cursor: Cursor | undefined,
  wanted: Wanted,
): Promise<Cursor> {
  const { outbox, log } = resumption;
  const said = resumption.stored.get(sink) ?? null;
  // A sink that stores no position cannot say that it has been given another table, or that it once lost its own.
  const isAnother =
    cursor?.checkpoint.table !== wanted.table || cursor?.wasEmptied || isRemade(cursor?.checkpoint, wanted.incarnation);
  const stored = said === 'unkept' && isAnother ? null : said;
  if (!stored && resumption.sightings.get(sink)?.hasRows) throw notOurTotals('its table has rows already');
  const agrees = cursor && hasSameKey(cursor.checkpoint, wanted) && (await catchUp(outbox, cursor, stored));
  if (agrees && (await outbox.hasFilesOf(cursor.pending))) return cursor;

  const held = stored === 'unkept' ? cursor?.acked?.checkpoint : stored && parseCheckpoint(stored.checkpoint);
  const epoch = nextEpoch(resumption, held, cursor?.checkpoint);
  if (!held) {
    if (cursor?.acked)
      log('warn', `Sink ${sink} has lost its rows and position, so it is filled again from the start.`);
    return outbox.begin(sink, redefined(emptyCheckpoint(epoch), wanted), cursor);
  }
  if (wanted.totals && wanted.table && !(hasSameKey(held, wanted) && hasSameTotals(held, wanted)))
    throw notOurTotals('its table was filled under another definition, whose rows cannot be told');
  const hasMembers = resumption.plan.outputs.some((output) => output.sink === sink && tablesOf(output).length > 0);
  const everything = !hasSameKey(held, wanted) || held.keyed || hasMembers;
  const how = everything
    ? 'All its blocks are sent again, to make its state anew.'
    : 'It goes on from there, after the blocks that were not final.';
  log('info', `Sink ${sink} holds a position that this home folder has no record of. ${how}`);
  return outbox.begin(sink, redefined(adopted(held, epoch, everything), wanted), cursor);
}

/** Applies the present definition, and the order if it is new. */
async function updatedCheckpoint(
  resumption: Resumption,
  cursor: Cursor,
  wanted: Wanted,
  hasRun: boolean,
): Promise<Checkpoint> {
  const { outbox, order } = resumption;
  const checkpoint = await withPredecessors(resumption, cursor, redefined(cursor.checkpoint, wanted));
  if (!order || order.at <= checkpoint.orderedAt) return checkpoint;
  const ordered = { ...checkpoint, orderedAt: order.at };
  if (!order.restore) {
    const service = resumption.chains.get(order.rollback?.chain ?? '')?.service;
    if (!order.rollback || !service) return ordered;
    return rolledBack({ ledger: outbox.ledger, service, log: resumption.log }, cursor, ordered, order.rollback);
  }
  const blocks = new Map<string, number>();
  for (const { chain, position } of checkpoint.tracks) {
    const listed = order.restore.find(
      (one) => [cursor.sink, ...cursor.former].includes(one.sink) && one.chain === chain,
    )?.block;
    const block = Math.min(
      position.number,
      listed ?? (await outbox.ledger.firstStanding(cursor, chain)) - 1,
      listed ?? (boundsOf(checkpoint, chain)?.first ?? 0) - 1,
    );
    blocks.set(chain, await outbox.ledger.makeSeam(cursor, chain, block));
  }
  const cleared = order.restore.length === 0 ? withoutReported(ordered) : ordered;
  return restored(cleared, nextEpoch(resumption, checkpoint), blocks, hasRun);
}

/** A restore leaves totals in place, unless its blocks may give other rows than the state has counted. */
function needsRecount({ plan }: Resumption, cursor: Cursor, updated: Checkpoint, wanted: Wanted): boolean {
  if (!wanted.totals) return false;
  if (!hasSameTotals(cursor.checkpoint, wanted)) {
    if (wanted.table) requireRecountable(cursor.checkpoint, wanted);
    return true;
  }
  const isStaged = plan.outputs.some(({ sink, stages }) => sink === cursor.sink && stages.length > 0);
  return updated.tracks.some(({ earlier }) => earlier?.replaced) && (isStaged || isCatchingUp(updated));
}

async function resumeCursor(
  resumption: Resumption,
  sink: string,
  known: Cursor | undefined,
  wanted: Wanted,
): Promise<Cursor> {
  const cursor = await agreedCursor(resumption, sink, known, wanted);
  // A cursor that stopped before its first write is made anew from the sink's position at each start.
  const hasRun = cursor === known || known?.acked === null;
  const updated = await updatedCheckpoint(resumption, cursor, wanted, hasRun);
  const checkpoint = needsRecount(resumption, cursor, updated, wanted) ? { ...updated, totals: STALE } : updated;
  for (const { chain, position } of checkpoint.tracks) {
    const wentBack = cursor.checkpoint.tracks.some(
      (before) => before.chain === chain && before.position.number > position.number,
    );
    if (wentBack) resumption.log('info', `Sink ${sink} is sent ${chain} again from block ${position.number + 1}.`);
  }
  await resumption.outbox.redefine(cursor, checkpoint);
  return cursor;
}

/** Gives each sink its lane, from what the outbox and the sinks themselves hold. */
export async function resumeLanes(given: Resumption): Promise<Lane[]> {
  const { plan, outbox, chains } = given;
  const deletedEpoch = await outbox.deletedEpoch();
  const isVoid = (position: Stored): boolean => position !== 'unkept' && (position?.epoch ?? 0) <= deletedEpoch;
  const stored = new Map([...given.stored].map(([sink, position]) => [sink, isVoid(position) ? null : position]));
  const resumption = {
    ...given,
    stored,
    clock: { ...given.clock, now: () => Math.max(given.clock.now(), deletedEpoch + 1) },
  };
  const cursors = await outbox.load();
  const inSinks = [...stored.values()].flatMap((position) =>
    position && position !== 'unkept' ? parseCheckpoint(position.checkpoint) : [],
  );
  const selections = await selectionsOf(resumption, [...cursors.map(({ checkpoint }) => checkpoint), ...inSinks]);
  const chainIds = new Map([...chains].map(([name, { id }]) => [name, id]));
  const selectionsFor = (sources: string[]) => selections.filter(({ source }) => sources.includes(source));
  const wantedFor = ({ sink, key, keyScope, winner, sources, totals }: Output, known: Cursor | undefined): Wanted => ({
    table: destinationOf(resumption.definition.sinks.find(({ name }) => name === sink)),
    incarnation: given.sightings.get(sink)?.incarnation ?? known?.checkpoint.incarnation,
    key: storedKey({ key, winner }),
    keyed: keyScope === 'history',
    totals: totals?.identity,
    rows: rowsDigest(given.definition, sink, selectionsFor(sources)),
    selections: selectionsFor(sources),
    chainIds,
  });
  const lanes: Lane[] = [];
  for (const output of plan.outputs) {
    const known = cursors.find(({ sink }) => sink === output.sink);
    if (output.totals && given.stored.get(output.sink) && !stored.get(output.sink))
      throw within(`Sink ${output.sink}`, notOurTotals('its table was filled by a pipeline that has been deleted'));
    const cursor = await resumeCursor(resumption, output.sink, known, wantedFor(output, known)).catch(
      (error: unknown) => {
        throw within(`Sink ${output.sink}`, error);
      },
    );
    const { confirmations, batching } = given.definition.sinks.find(({ name }) => name === output.sink) ?? {};
    lanes.push({ ...cursor, output, confirmations, batching });
  }
  return lanes;
}

/** An output's key as its checkpoint has it. State that was kept under one ranking is no use under another. */
export function storedKey({ key, winner }: Pick<Output, 'key' | 'winner'>): string[] {
  return winner ? [...key, JSON.stringify(winner)] : key;
}
