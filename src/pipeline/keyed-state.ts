import { writeFile } from 'node:fs/promises';
import { type ExpressionBuilder, sql } from 'kysely';
import { chunked } from '../base/lists.ts';
import type { Catalog, Tables } from '../catalog/schema.ts';
import { POSITION } from '../engine/columns.ts';
import type { Engine } from '../engine/engine.ts';
import { quoteName, quoteText } from '../engine/quote.ts';
import { OP } from '../sinks/sink.ts';
import {
  type Candidate,
  type Change,
  changesOnArrival,
  changesOnRemoval,
  latestByKey,
  SETTLED_SLOT,
} from './candidates.ts';
import type { Track } from './checkpoint.ts';
import type { Lane } from './lane.ts';
import type { NewEntry } from './outbox.ts';
import { castColumns, selectLast, storedColumns, writeEntryFile } from './queries.ts';

export interface KeyedWork {
  catalog: Catalog;
  engine: Engine;
  draft(): string;
}

export type Made = Pick<NewEntry, 'draft' | 'rows' | 'deletes' | 'alongside'>;

const ROWS_A_STATEMENT = 1000;

/** Spelled out, so that the database can tell that its partial index applies. */
const IS_UNSETTLED = sql<boolean>`slot >= 0`;

function selectCandidates(lane: Lane, track: Track, query: string): string {
  const asText = (name: string): string => `${quoteName(name)}::VARCHAR`;
  const { time, block, transaction, item, branch } = POSITION;
  const slot = `CASE WHEN ${block} > ${track.settled} THEN ${block} ELSE ${SETTLED_SLOT} END`;
  const fields = storedColumns(lane.output).map(({ name }) => `${quoteText(name)}: ${asText(name)}`);
  return `
    SELECT to_json([${lane.output.key.map(asText).join(', ')}])::VARCHAR AS key, ${quoteText(track.chain)} AS chain,
      (${slot})::DOUBLE AS slot, ${block}::DOUBLE AS block, to_json({${fields.join(', ')}})::VARCHAR AS row,
      printf('%012x%014x%012x%08x%016x%04x', ${time}, ${track.chainId}, ${block}, ${transaction} + 1, ${item} + 1, ${branch}) AS rank
    FROM (${selectLast(query, [...lane.output.key.map(quoteName), slot])})`;
}

async function heldFor(db: Catalog, lane: Lane, candidates: readonly { key: string }[]): Promise<Candidate[]> {
  const held: Candidate[][] = [];
  for (const keys of chunked([...new Set(candidates.map(({ key }) => key))], ROWS_A_STATEMENT)) {
    held.push(
      await db.selectFrom('keyed_rows').selectAll().where('lane', '=', lane.id).where('key', 'in', keys).execute(),
    );
  }
  return held.flat();
}

async function keep(db: Catalog, lane: Lane, candidates: readonly Candidate[]): Promise<void> {
  for (const group of chunked(candidates, ROWS_A_STATEMENT)) {
    await db
      .insertInto('keyed_rows')
      .values(group.map((candidate) => ({ ...candidate, lane: lane.id })))
      .onConflict((conflict) =>
        conflict
          .columns(['lane', 'key', 'chain', 'slot'])
          .doUpdateSet(({ ref }) => ({
            block: ref('excluded.block'),
            rank: ref('excluded.rank'),
            row: ref('excluded.row'),
          }))
          .whereRef('excluded.rank', '>=', 'keyed_rows.rank'),
      )
      .execute();
  }
}

/** Of each key's rows in settled blocks, keeps only the latest. */
async function settle(db: Catalog, lane: Lane, { chain, settled }: Track): Promise<void> {
  const due = await db
    .deleteFrom('keyed_rows')
    .where((is) => is.and({ lane: lane.id, chain }))
    .where(IS_UNSETTLED)
    .where('slot', '<=', settled)
    .returningAll()
    .execute();
  await keep(
    db,
    lane,
    [...latestByKey(due).values()].map((candidate) => ({ ...candidate, slot: SETTLED_SLOT })),
  );
}

async function writeChanges({ engine, draft }: KeyedWork, lane: Lane, changes: readonly Change[]): Promise<Made> {
  const made = { draft: draft(), rows: changes.length, deletes: changes.filter(({ op }) => op === 'd').length };
  if (changes.length === 0) return made;
  const json = draft();
  await writeFile(json, changes.map(({ op, row }) => `{"${OP}":"${op}",${row.slice(1)}\n`).join(''));
  const columns = storedColumns(lane.output);
  const types = [OP, ...columns.map(({ name }) => name)].map((name) => `${quoteText(name)}: 'VARCHAR'`);
  const query = `SELECT ${castColumns(columns)}, ${OP} FROM read_json(${quoteText(json)},
    format = 'newline_delimited', columns = {${types.join(', ')}}, hive_partitioning = false)`;
  await writeEntryFile(engine, query, made.draft);
  return made;
}

/** The entry for new rows of a key that several blocks can write. `track` is as it will be after them. */
export async function addKeyed(work: KeyedWork, lane: Lane, track: Track, query: string | null): Promise<Made> {
  const arriving = query ? await work.engine.all<Candidate>(selectCandidates(lane, track, query)) : [];
  const changes = changesOnArrival(await heldFor(work.catalog, lane, arriving), arriving);
  return {
    ...(await writeChanges(work, lane, changes)),
    async alongside(db) {
      await keep(db, lane, arriving);
      await settle(db, lane, track);
    },
  };
}

/** The entry that takes back such a key's rows above a block. */
export async function retractKeyed(work: KeyedWork, lane: Lane, { chain, settled }: Track, cut: number): Promise<Made> {
  const above = (is: ExpressionBuilder<Tables, 'keyed_rows'>) =>
    is.and([
      is.and({ lane: lane.id, chain }),
      ...(cut < settled ? [is('block', '>', cut)] : [IS_UNSETTLED, is('slot', '>', cut)]),
    ]);
  const affected = await work.catalog.selectFrom('keyed_rows').select('key').where(above).execute();
  const held = await heldFor(work.catalog, lane, affected);
  const changes = changesOnRemoval(held, (candidate) => candidate.chain === chain && candidate.block > cut);
  return {
    ...(await writeChanges(work, lane, changes)),
    async alongside(db) {
      await db.deleteFrom('keyed_rows').where(above).execute();
    },
  };
}
