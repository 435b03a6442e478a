// An aggregate's keyed state: for each key and chain, the merged parts of the settled blocks and of each later one.

import { groupBy } from '../../base/lists.ts';
import { POSITION, storageType } from '../../engine/columns.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName } from '../../engine/quote.ts';
import { keyText, OP } from '../../sinks/sink.ts';
import { NO_PLACE, selectMerged, selectTotals } from '../../transforms/aggregates/totals.ts';
import type { Totals } from '../../transforms/plan.ts';
import { type Candidate, SETTLED_SLOT, slotAbove } from '../keyed/candidates.ts';
import { KeyedStore } from '../keyed/keyed-store.ts';
import { keysLeaving, readCandidates } from '../keyed/revise-keyed.ts';
import { selectItems } from '../lines.ts';
import { selectPast } from '../past/history.ts';
import { writeEntryFile } from '../queries.ts';
import {
  type AsideRow,
  clearTotals,
  describeAside,
  failedTotal,
  gatherAside,
  saveAside,
} from '../set-aside/set-aside.ts';
import type { Made, Revision } from '../step/revise.ts';
import { isOfOneTotal, withoutFailingTotals } from './failing-totals.ts';

const SLOT = '_cm_slot';

type Share = Pick<Candidate, 'key' | 'block' | 'row'>;
type Scratch = Pick<Revision, 'draft'>;

const SHARE_COLUMNS = { k: 'VARCHAR[]', b: 'BIGINT', p: 'VARCHAR[]' };

const asShares = (keys: readonly string[]): Share[] => keys.map((key) => ({ key, block: 0, row: '[]' }));

/** A query for rows of the state, in the columns of contributions. */
function selectShares({ draft }: Scratch, totals: Totals, shares: readonly Share[]): string {
  const all = selectItems(
    draft(),
    SHARE_COLUMNS,
    shares,
    ({ key, block, row }) => `{"k":${key},"b":${block},"p":${row}}`,
  );
  const list = [
    ...totals.key.map(({ name, type }, at) => `s.k[${at + 1}]::${storageType(type)} AS ${quoteName(name)}`),
    ...totals.parts.map(({ name }, at) => `s.p[${at + 1}] AS ${name}`),
  ];
  return `SELECT ${list.join(', ')}, s.b AS ${POSITION.block} FROM (${all}) s`;
}

/** Rows that have only their key, which is all that a delete needs. */
export function selectBareKeys(scratch: Scratch, totals: Totals, keys: readonly string[]): string {
  const names = totals.key.map(({ name }) => quoteName(name));
  const shares = selectShares(scratch, totals, asShares(keys));
  return `SELECT ${names.join(', ')}, ${POSITION.block}, ${NO_PLACE} FROM (${shares})`;
}

/** Merges contributions of the revision's chain into one row for each key and slot. */
function sharesOf(revision: Revision, totals: Totals, query: string): Promise<Candidate[]> {
  const slotted = `SELECT *, ${slotAbove(revision.track.settled)} AS ${SLOT} FROM (${query})`;
  const row = `to_json([${totals.parts.map(({ name }) => name).join(', ')}])::VARCHAR`;
  const list = [keyText(revision.lane.output.key), SLOT, POSITION.block, "''", row];
  return readCandidates(revision, `SELECT ${list.join(', ')} FROM (${selectMerged(totals, slotted, [SLOT])})`);
}

/** The settled parts of some keys, less the blocks that leave, made again from all of the lane's history. */
async function recount(revision: Revision, totals: Totals, keys: readonly string[]): Promise<Candidate[]> {
  if (keys.length === 0) return [];
  const { bench, lane, track, leaving } = revision;
  const { from = 0, to = -1 } = leaving ?? {};
  const through = Math.min(track.settled, track.retractingTo?.number ?? track.settled);
  const wanted = selectBareKeys(revision, totals, keys);
  let found: Candidate[] = [];
  for await (const entries of bench.outbox.ledger.standing(lane, track.chain, -1)) {
    const past = await selectPast(revision, { entries, from: 0, to: through }, 'true');
    if (!past) continue;
    const own = `SELECT * FROM (SELECT * FROM (${past}) WHERE ${POSITION.block} NOT BETWEEN ${from} AND ${to})
      SEMI JOIN (${wanted}) USING (${lane.output.key.map(quoteName).join(', ')})`;
    found = await sharesOf(revision, totals, `${own} UNION ALL BY NAME ${selectShares(revision, totals, found)}`);
  }
  return found;
}

/** Writes what the sink must hear of some keys, given queries for all their rows of the state before and after. */
async function writeDifference(
  revision: Revision,
  totals: Totals,
  { keys, was, now }: { keys: readonly string[]; was: string; now: string },
): Promise<Made> {
  const { bench, lane, draft } = revision;
  const path = draft();
  const key = lane.output.key.map(quoteName).join(', ');
  const changes = [
    `SELECT *, 'u' AS ${OP} FROM _cm_now SEMI JOIN _cm_was USING (${key})`,
    `SELECT *, 'i' AS ${OP} FROM _cm_now ANTI JOIN _cm_was USING (${key})`,
    `SELECT *, 'd' AS ${OP} FROM _cm_was ANTI JOIN _cm_now USING (${key})`,
  ];
  // While blocks are read again, the sink may hold a row of which the state knows nothing.
  if (lane.checkpoint.tracks.some(({ earlier }) => earlier)) {
    changes.push(`SELECT *, 'd' AS ${OP} FROM (${selectBareKeys(revision, totals, keys)})
      ANTI JOIN _cm_now USING (${key}) ANTI JOIN _cm_was USING (${key})`);
  }
  const query = `WITH _cm_was AS MATERIALIZED (${selectTotals(totals, was)}), _cm_now AS MATERIALIZED (${selectTotals(totals, now)})
    ${changes.join(' UNION ALL BY NAME ')}`;
  const rows = await writeEntryFile(bench, query, path);
  const [{ deletes }] = (await bench.engine.all(
    `SELECT count(*)::DOUBLE AS deletes FROM ${readParquet([path])} WHERE ${OP} = 'd'`,
  )) as [{ deletes: number }];
  return { draft: path, rows, deletes };
}

/** A group whose row cannot be made is set aside, and is absent from the sink for as long as that is so. */
async function writeChanges(
  revision: Revision,
  totals: Totals,
  { keys, ...shares }: { keys: readonly string[] } & Record<'staying' | 'going' | 'added', readonly Share[]>,
): Promise<{ made: Made; failed: AsideRow[] }> {
  const { bench, lane, track, draft } = revision;
  if (keys.length === 0) return { made: { draft: draft(), rows: 0, deletes: 0 }, failed: [] };
  const staying = selectShares(revision, totals, shares.staying);
  const was = `${staying} UNION ALL ${selectShares(revision, totals, shares.going)}`;
  const now = `${staying} UNION ALL ${selectShares(revision, totals, shares.added)}`;
  try {
    return { made: await writeDifference(revision, totals, { keys, was, now }), failed: [] };
  } catch (error) {
    if (!isOfOneTotal(error)) throw error;
  }
  const aside = await gatherAside(bench.catalog, lane);
  const made = await writeDifference(revision, totals, {
    keys,
    was: await withoutFailingTotals(bench.engine, totals, was),
    now: await withoutFailingTotals(bench.engine, totals, now, (total) => aside.add(failedTotal(track.chain, total))),
  });
  if (aside.rows.length > 0) bench.log('warn', describeAside(lane.sink, aside.rows));
  return { made, failed: aside.rows };
}

/** A revision of an aggregate. Nothing is ever subtracted, so `min` and `max` are undone as sums are. */
export async function reviseTotals(revision: Revision, totals: Totals): Promise<Made> {
  const { bench, lane, before, track } = revision;
  const store = new KeyedStore(bench.catalog, lane.id);
  const read = revision.arriving ? await sharesOf(revision, totals, revision.arriving) : [];
  // A restore over blocks that have not changed only sends their keys again.
  const isCounted = revision.leaving?.isTop === false && revision.leaving.entries.length === 0;
  const [arriving, leaving] = isCounted ? [[], null] : [read, revision.leaving];
  const touched = new Set([...(await keysLeaving(revision)), ...read.map(({ key }) => key)]);
  const due = await store.due(track);
  const held = await store.of([...touched, ...due.map(({ key }) => key)]);

  const { from = 0, to = -1 } = leaving ?? {};
  const isOwn = ({ chain }: Candidate): boolean => chain === track.chain;
  const isSettled = (share: Candidate): boolean => isOwn(share) && share.slot <= track.settled;
  const doubted = new Set(
    leaving && !leaving.isTop && from <= before.settled
      ? touched
      : held.flatMap((one) => (leaving && isOwn(one) && one.slot === SETTLED_SLOT && one.block >= from ? one.key : [])),
  );
  const goes = (share: Candidate): boolean =>
    isOwn(share) && ((share.slot >= from && share.slot <= to) || (isSettled(share) && doubted.has(share.key)));
  const added = [...(await recount(revision, totals, [...doubted])), ...arriving];
  const [going, staying] = [held.filter(goes), held.filter((share) => !goes(share))];
  const isTouched = ({ key }: Share): boolean => touched.has(key);
  const { made, failed } = await writeChanges(revision, totals, {
    keys: [...touched],
    staying: staying.filter(isTouched),
    going: going.filter(isTouched),
    added,
  });

  // A key's only settled share needs no merging, and most keys of a backfill have just one.
  const lone = new Set<Candidate>();
  const several: Candidate[] = [];
  for (const own of groupBy([...staying, ...added].filter(isSettled), ({ key }) => key).values()) {
    if (own.length === 1 && own[0]?.slot === SETTLED_SLOT) lone.add(own[0]);
    else several.push(...own);
  }
  const merged = several.length > 0 ? await sharesOf(revision, totals, selectShares(revision, totals, several)) : [];
  return {
    ...made,
    async alongside(db) {
      const state = new KeyedStore(db, lane.id);
      await state.remove(
        going.map(({ key }) => key),
        track.chain,
        from,
        to,
      );
      await state.removeSettled([...doubted], track.chain);
      await state.removeDue(track);
      await clearTotals(db, lane, (key) => touched.has(key));
      await saveAside(db, lane, failed, bench.clock.now());
      await state.add([...merged, ...added.filter((share) => !isSettled(share) || lone.has(share))]);
    },
  };
}
