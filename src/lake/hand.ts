import { allFinished } from '../base/changes.ts';
import { type Spool, withDrafts } from '../base/files.ts';
import { sumOf } from '../base/lists.ts';
import type { LogFilter } from '../chain/log-filter.ts';
import type { Engine } from '../engine/engine.ts';
import type { Premade, Recipe } from './chain-service.ts';
import type { Asking, Fetching } from './convert.ts';
import { type BlocksWanted, type FetchedBlocks, fetchBlocks } from './fetch-blocks.ts';
import { fetchLogs, type WhyReceipts } from './fetch-logs.ts';
import { addTraces } from './fetch-traces.ts';
import type { Draft, Lake, StoredDraft } from './lake.ts';
import type { Range } from './ranges.ts';
import type { Piece } from './segment.ts';
import type { TableName } from './tables.ts';

interface WholeBlocksWanted extends BlocksWanted {
  tables: TableName[];
  /** Those of the tables that someone waits for. */
  needed: TableName[];
}

export interface StoredBlocks extends Omit<FetchedBlocks, 'drafts'> {
  drafts: StoredDraft[];
  /** In all the tables, whether stored or not. */
  weight: number;
}

/**
 * Fetches, verifies and stores ranges, in this process or another. It records nothing: only the chain's reader does,
 * so what a hand brings too late is never served.
 */
export interface Hand {
  logs(asking: Asking, filter: LogFilter, range: Range & { rows: number }): Promise<StoredDraft | WhyReceipts>;
  blocks(asking: Asking, wanted: WholeBlocksWanted): Promise<StoredBlocks>;
  /** Runs a pipeline's queries ahead of its step. What fails is left out, for the step to do. */
  transform?(recipe: Recipe, pieces: Piece[][]): Promise<Premade>;
}

/** One range of a backfill. */
export interface Chore<T> extends Range {
  /** It may be begun anew, with another hand. */
  work(hand: Hand): Promise<T>;
  /** This process's. */
  own: Hand;
  /** Aborts when the chain is closed. */
  stop: AbortSignal;
}

/** Where the ranges of a backfill are done, if not simply all at once in this process. */
export interface Crew {
  /** How many it does at once. */
  readonly width: number;
  run<T>(chore: Chore<T>): Promise<T>;
}

/** Ranges that are kept under way for each of a crew's places, so that none stands idle behind a slow one. */
export const RANGES_A_PLACE = 2;

export interface HandParts {
  lake: Lake;
  engine: Engine;
  scratch: string;
  spool: Spool;
}

export function ownHand({ lake, engine, scratch, spool }: HandParts): Hand {
  const fetching = <T>(asking: Asking, work: (parts: Fetching) => Promise<T>): Promise<T> =>
    withDrafts(scratch, (draft) => work({ ...asking, engine, draft, spool }));
  const store = async (draft: Draft): Promise<StoredDraft> => ({ ...draft, stored: await lake.store(draft) });
  const isHeld = async ({ need, from, to }: Draft): Promise<boolean> =>
    (await lake.segmentsFrom(need, from)).some((held) => held.from <= to);

  return {
    logs: (asking, filter, range) =>
      fetching(asking, async (parts) => {
        const outcome = await fetchLogs(parts, filter, range);
        return typeof outcome === 'string' ? outcome : store(outcome);
      }),
    blocks: (asking, { tables, needed, ...wanted }) =>
      fetching(asking, async (parts) => {
        const fetched = await fetchBlocks(
          parts,
          tables.filter((table) => table !== 'traces'),
          wanted,
        );
        if (tables.includes('traces')) await addTraces(parts, fetched);
        const kept: Draft[] = [];
        // What came along unasked is kept too, so that no other pipeline has to fetch these blocks.
        for (const draft of fetched.drafts)
          if (needed.includes(draft.need.table) || !(await isHeld(draft))) kept.push(draft);
        const drafts = await allFinished(kept.map(store));
        return { ...fetched, drafts, weight: sumOf(fetched.drafts, ({ weight }) => weight) };
      }),
  };
}
