import { POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { keyText, OP } from '../../sinks/sink.ts';
import { readRows, selectItems } from '../lines.ts';
import { selectPast } from '../past/history.ts';
import { castColumns, rankingOf, rowText, selectLast, storedColumns, writeEntryFile } from '../queries.ts';
import type { Made, Revision } from '../step/revise.ts';
import {
  type Candidate,
  type Change,
  changesAbove,
  changesBetween,
  keysToLookUp,
  latestByKey,
  slotAbove,
} from './candidates.ts';
import { KeyedStore } from './keyed-store.ts';

/** Text that sorts the winner of a key last. */
function rankText({ lane, track }: Revision): string {
  const { time, block, transaction, item, branch } = POSITION;
  const place = [time, `${track.chainId}::BIGINT`, block, `${transaction} + 1`, `${item} + 1`, branch];
  if (!lane.output.winner) return `printf('%012x%014x%012x%08x%016x%011x', ${place.join(', ')})`;
  const terms = rankingOf(lane.output, place).map(
    ([value, rises]) => `${value}, '${rises ? 'ASC' : 'DESC'} NULLS FIRST'`,
  );
  return `hex(create_sort_key(${terms.join(', ')}))`;
}

/** The candidates of the revision's chain, from a query for their key, slot, block, rank and row. */
export const readCandidates = ({ bench, track: { chain }, draft }: Revision, query: string): Promise<Candidate[]> =>
  readRows(bench.engine, `${query} ORDER BY 1, 2`, draft(), ([key = '', slot, block, rank = '', row = '']) => ({
    key,
    chain,
    slot: Number(slot),
    block: Number(block),
    rank,
    row,
  }));

function candidatesIn(revision: Revision, query: string): Promise<Candidate[]> {
  const { output } = revision.lane;
  const slot = slotAbove(revision.track.settled);
  const list = [keyText(output.key), slot, POSITION.block, rankText(revision), rowText(storedColumns(output))];
  const winners = selectLast(query, [...output.key.map(quoteName), slot], output);
  return readCandidates(revision, `SELECT ${list.join(', ')} FROM (${winners})`);
}

/** The winners of some keys among the settled rows that stay, made again from the lane's history, newest first. */
async function lookUp(revision: Revision, keys: readonly string[]): Promise<Candidate[]> {
  const { bench, lane, track, leaving, draft } = revision;
  const { from = 0, to = -1 } = leaving ?? {};
  // Where the last row wins, none after the one that left can exist, and the first found is the best.
  const lastWins = !lane.output.winner;
  const through = Math.min(
    lastWins ? from - 1 : track.settled,
    track.settled,
    track.retractingTo?.number ?? track.settled,
  );
  let found = new Map<string, Candidate>();
  const list = draft();
  for await (const entries of keys.length > 0 ? bench.outbox.ledger.standing(lane, track.chain, -1) : []) {
    const open = keys.filter((key) => !lastWins || (found.get(key)?.block ?? -1) < (entries[0]?.to ?? -1));
    if (open.length === 0) break;
    const past = await selectPast(revision, { entries, from: 0, to: through }, 'true');
    if (!past) continue;
    const wanted = selectItems(list, { key: 'VARCHAR' }, open, (key) => JSON.stringify({ key }));
    const stays = `${POSITION.block} NOT BETWEEN ${from} AND ${to}`;
    const more = await candidatesIn(
      revision,
      `SELECT * FROM (${past}) WHERE ${stays} AND ${keyText(lane.output.key)} IN (${wanted})`,
    );
    found = latestByKey([...more, ...found.values()]);
  }
  return [...found.values()];
}

async function writeChanges({ bench, lane, draft }: Revision, changes: readonly Change[]): Promise<Made> {
  const made = { draft: draft(), rows: changes.length, deletes: changes.filter(({ op }) => op === 'd').length };
  if (changes.length === 0) return made;
  const columns = storedColumns(lane.output);
  const types = Object.fromEntries([OP, ...columns.map(({ name }) => name)].map((name) => [name, 'VARCHAR']));
  const texts = selectItems(draft(), types, changes, ({ op, row }) => `{"${OP}":"${op}",${row.slice(1)}`);
  await writeEntryFile(bench, `SELECT ${castColumns(columns)}, ${OP} FROM (${texts})`, made.draft);
  return made;
}

export async function keysLeaving(revision: Revision): Promise<string[]> {
  const { bench, lane, before, leaving } = revision;
  if (!leaving) return [];
  // The state itself names the keys above a block, so a reorg needs nothing of the lake.
  if (leaving.isTop) return new KeyedStore(bench.catalog, lane.id).keysAbove(before, leaving.from - 1);
  const past = await selectPast(revision, leaving, 'sent');
  const rows = past
    ? await bench.engine.all<{ key: string }>(`SELECT DISTINCT ${keyText(lane.output.key)} AS key FROM (${past})`)
    : [];
  return rows.map(({ key }) => key);
}

/** A revision where several blocks can write one key, so that what the sink hears depends on the state. */
export async function reviseKeyed(revision: Revision): Promise<Made> {
  const { bench, lane, track, leaving } = revision;
  const { from = 0, to = -1 } = leaving ?? {};
  const arriving = revision.arriving ? await candidatesIn(revision, revision.arriving) : [];
  const keys = [...(await keysLeaving(revision)), ...arriving.map(({ key }) => key)];
  const state = new KeyedStore(bench.catalog, lane.id);
  const held = leaving ? await state.of(keys) : [];
  const goes = ({ chain, block }: Candidate): boolean => chain === track.chain && block >= from && block <= to;
  const going = held.filter(goes);
  const added = [...(await lookUp(revision, keysToLookUp(going, lane.output.winner ? [] : arriving))), ...arriving];
  const changes = leaving
    ? changesBetween(held, [...held.filter((one) => !goes(one)), ...added])
    : changesAbove(await state.ranksOf(keys), added);
  return {
    ...(await writeChanges(revision, changes)),
    async alongside(db) {
      const store = new KeyedStore(db, lane.id);
      await store.remove(
        going.map(({ key }) => key),
        track.chain,
        from,
        to,
      );
      await store.add(added);
      await store.settle(track);
    },
  };
}
