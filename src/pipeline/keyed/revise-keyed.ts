import { writeFile } from 'node:fs/promises';
import { POSITION } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { keyText, OP } from '../../sinks/sink.ts';
import { selectPast } from '../past/history.ts';
import { castColumns, rankingOf, rowText, selectLast, storedColumns, writeEntryFile } from '../queries.ts';
import type { Made, Revision } from '../step/revise.ts';
import { type Candidate, type Change, changesBetween, keysToLookUp, latestByKey, SETTLED_SLOT } from './candidates.ts';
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

function candidatesIn(revision: Revision, query: string): Promise<Candidate[]> {
  const { bench, lane, track } = revision;
  const { block } = POSITION;
  const slot = `CASE WHEN ${block} > ${track.settled} THEN ${block} ELSE ${SETTLED_SLOT} END`;
  return bench.engine.all<Candidate>(`
    SELECT ${keyText(lane.output.key)} AS key, ${quoteText(track.chain)} AS chain, (${slot})::DOUBLE AS slot,
      ${block}::DOUBLE AS block, ${rankText(revision)} AS rank,
      ${rowText(storedColumns(lane.output))} AS row
    FROM (${selectLast(query, [...lane.output.key.map(quoteName), slot], lane.output)})`);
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
    await writeFile(list, JSON.stringify(open.map((key) => ({ key }))));
    const wanted = `SELECT key FROM read_json(${quoteText(list)}, format = 'array', columns = {key: 'VARCHAR'}, hive_partitioning = false)`;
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
  const json = draft();
  await writeFile(json, changes.map(({ op, row }) => `{"${OP}":"${op}",${row.slice(1)}\n`).join(''));
  const columns = storedColumns(lane.output);
  const types = [OP, ...columns.map(({ name }) => name)].map((name) => `${quoteText(name)}: 'VARCHAR'`);
  const query = `SELECT ${castColumns(columns)}, ${OP} FROM read_json(${quoteText(json)},
    format = 'newline_delimited', columns = {${types.join(', ')}}, hive_partitioning = false)`;
  await writeEntryFile(bench, query, made.draft);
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
  const held = await new KeyedStore(bench.catalog, lane.id).of(keys);
  const goes = ({ chain, block }: Candidate): boolean => chain === track.chain && block >= from && block <= to;
  const going = held.filter(goes);
  const added = [...(await lookUp(revision, keysToLookUp(going, lane.output.winner ? [] : arriving))), ...arriving];
  return {
    ...(await writeChanges(revision, changesBetween(held, [...held.filter((one) => !goes(one)), ...added]))),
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
