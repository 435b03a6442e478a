import { randomUUID } from 'node:crypto';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName } from '../../engine/quote.ts';
import type { Track } from '../checkpoint.ts';
import type { StandingEntry } from '../outbox/ledger.ts';
import type { NewEntry } from '../outbox/outbox-rows.ts';
import { type History, selectPast } from '../past/history.ts';
import { selectLast, withOp, writeEntryFile } from '../queries.ts';
import type { Workbench } from '../workbench.ts';

/** A change to what a lane holds of one chain. A step has rows arriving, a reorg has rows leaving, a rebuild both. */
export interface Revision extends History {
  /** The track as it stands; `track` is as it will be afterwards. */
  before: Track;
  /** A query for the new rows. */
  arriving: string | null;
  /** The blocks whose earlier rows go, and the entries that made them. `isTop` if none stand above them. */
  leaving: { from: number; to: number; entries: StandingEntry[]; isTop: boolean } | null;
  /** Gives an unused path for a temporary file. */
  draft(): string;
}

export type Made = Pick<NewEntry, 'draft' | 'rows' | 'deletes' | 'alongside' | 'committed'>;

/**
 * With more entries waiting than this, the next goes to a file, so that memory stays flat behind a slow sink. A sink that
 * joins entries has two batches of them waiting when all is well.
 */
const IN_MEMORY_MAX = { alone: 3, joined: 7 };

/** Rows of settled blocks will hardly ever be retracted, and pure SQL can make them again, so they need no file. */
async function holdInMemory({ engine }: Workbench, query: string): Promise<Made> {
  const table = quoteName(`entry ${randomUUID()}`);
  const [{ Count }] = (await engine.all(`CREATE TABLE ${table} AS ${withOp(query, 'i')}`)) as [{ Count: bigint }];
  return { draft: { table }, rows: Number(Count), deletes: 0 };
}

/** For a start after one that ended in this process. The outbox's record can make their rows again. */
export async function dropHeldTables({ engine }: Pick<Workbench, 'engine'>): Promise<void> {
  const held = "SELECT table_name AS name FROM duckdb_tables() WHERE table_name LIKE 'entry %'";
  for (const { name } of await engine.all<{ name: string }>(held)) await engine.run(`DROP TABLE ${quoteName(name)}`);
}

/** A revision where a key belongs to one block: the new rows, and a delete for each old key that they lack. */
export async function revisePlain(revision: Revision): Promise<Made> {
  const { bench, lane, track, arriving, leaving, draft } = revision;
  const isSettled = track.position.number <= track.settled && lane.output.keyScope === 'row';
  const isPure = lane.output.stages.length === 0;
  const fits = lane.pending.length < IN_MEMORY_MAX[lane.batching ? 'joined' : 'alone'];
  if (arriving && !leaving && isSettled && isPure && fits) return holdInMemory(bench, arriving);
  const key = lane.output.key.map(quoteName);
  const added = { draft: draft(), rows: 0, deletes: 0 };
  if (arriving) {
    const distinct = lane.output.keyScope === 'row' ? arriving : selectLast(arriving, key, lane.output);
    added.rows = await writeEntryFile(bench, withOp(distinct, 'i'), added.draft);
  }
  const past = leaving && (await selectPast(revision, leaving, leaving.isTop ? 'orphaned' : 'sent'));
  if (!past) return added;

  const fresh = `SELECT * FROM ${readParquet([added.draft])}`;
  const query =
    added.rows === 0
      ? withOp(selectLast(past, key, lane.output), 'd')
      : `${withOp(selectLast(`SELECT * FROM (${past}) ANTI JOIN (${fresh}) USING (${key.join(', ')})`, key, lane.output), 'd')} UNION ALL BY NAME ${fresh}`;
  const path = draft();
  const rows = await writeEntryFile(bench, query, path);
  return { draft: path, rows, deletes: rows - added.rows };
}
