import { abandonable } from '../../base/changes.ts';
import { isTransient, transient } from '../../base/errors.ts';
import { Spool } from '../../base/files.ts';
import { sumOf } from '../../base/lists.ts';
import { backoffMs } from '../../base/retry.ts';
import type { Link } from '../../chain/headers.ts';
import type { Engine } from '../../engine/engine.ts';
import { readParquet, writeParquet } from '../../engine/parquet.ts';
import type { Chain } from '../chain-service.ts';
import type { Fetching } from '../convert.ts';
import { fetchBlocks } from '../fetch-blocks.ts';
import { fetchLogs } from '../fetch-logs.ts';
import { addTraces } from '../fetch-traces.ts';
import type { Draft, Lake } from '../lake.ts';
import { describeRange, type Range } from '../ranges.ts';
import { type Level, mergeLinks, type Need } from '../segment.ts';
import { selectNothing } from '../tables.ts';
import type { Workshop } from './workshop.ts';

/** What reading again works with. Files at the paths of `draft` last until the segment has been dealt with. */
export interface Rereading extends Workshop {
  engine: Engine;
  lake: Lake;
  chain: Chain;
  /** What its calls are counted as. */
  purpose: 'check' | 'repair';
  draft(): string;
  /** Throws if it would cost too much to read from receipts what a distrusted endpoint has served. */
  affordReceipts(endpoint: string): void;
}

export interface Wanted extends Range {
  need: Need;
  /** From headers and receipts, and not by `eth_getLogs`. */
  wholeBlocks: boolean;
  /** About how many rows a block of it has. */
  rowsABlock?: number;
  /** Another endpoint than this one reads it, if there is another. */
  avoid?: string;
}

const TRIES_MAX = 4;
const WHOLE_BLOCKS = { rowsMax: 80_000, itemsABlock: 400 };
const WEAKEST_FIRST: readonly Level[] = ['checked', 'linked', 'proven'];

export const selectDrafts = ({ table }: Need, drafts: readonly Draft[]): string => {
  const paths = drafts.flatMap(({ rows, path }) => (rows > 0 ? path : []));
  return paths.length > 0 ? `SELECT * FROM ${readParquet(paths)}` : selectNothing(table);
};

async function fromWholeBlocks(fetching: Fetching, need: Need, range: Range): Promise<Draft> {
  const { table, filter } = need;
  const wanted = { ...range, ...WHOLE_BLOCKS, filter };
  const fetched = await fetchBlocks(fetching, [table === 'traces' ? 'transactions' : table], wanted);
  if (table === 'traces') await addTraces(fetching, fetched);
  return fetched.drafts.at(-1) as Draft;
}

/** As much of the start of a range as one request or one group of blocks gives. */
async function readStart(
  { affordReceipts }: Rereading,
  fetching: Fetching,
  { need, wholeBlocks, rowsABlock = 0, from, to }: Wanted,
): Promise<Draft> {
  if (wholeBlocks) return fromWholeBlocks(fetching, need, { from, to });
  const outcome = await fetchLogs(fetching, need.filter, { from, to, rows: rowsABlock * (to - from + 1) });
  if (typeof outcome === 'object') return outcome;
  if (outcome === 'the endpoint is distrusted') affordReceipts(fetching.endpoint.label);
  return fromWholeBlocks(fetching, need, { from, to: outcome === 'one block is too much' ? from : to });
}

async function persist(rereading: Rereading, wanted: Wanted): Promise<Draft> {
  const { lake, chain, engine, scratch, signal, purpose, draft } = rereading;
  const spool = new Spool(scratch);
  for (let tries = 1; ; tries++) {
    // A reading from the same endpoint is worth more than none.
    const errand = { purpose, ...(tries <= TRIES_MAX / 2 && wanted.avoid && { avoid: wanted.avoid }) };
    try {
      const reading = chain.fetching(errand, (parts) =>
        readStart(rereading, { ...parts, engine, draft, spool }, wanted),
      );
      return await abandonable(
        reading.finally(() => spool.clear()),
        signal,
      );
    } catch (error) {
      if (!isTransient(error) || signal.aborted || tries === TRIES_MAX) throw error;
      await lake.clock.sleep(backoffMs(tries, lake.clock), signal);
    }
  }
}

/** Reads a range from the node, whatever the lake holds of it, into one file. */
export async function reread(rereading: Rereading, wanted: Wanted): Promise<Draft> {
  const drafts: Draft[] = [];
  for (let { from } = wanted; from <= wanted.to; from = (drafts.at(-1) as Draft).to + 1) {
    drafts.push(await rereading.paced(() => persist(rereading, { ...wanted, from })));
  }
  const [first, ...rest] = drafts as [Draft, ...Draft[]];
  if (rest.length === 0) return first;
  const links = mergeLinks(drafts.flatMap((one): Link[] => one.links));
  if (!links) throw transient(`The chain changed while ${describeRange(wanted.from, wanted.to)} were read.`);
  const path = rereading.draft();
  const rows = await writeParquet(rereading.engine, selectDrafts(wanted.need, drafts), path);
  const level = WEAKEST_FIRST.find((weak) => drafts.some((one) => one.level === weak)) as Level;
  return { ...first, to: wanted.to, links, level, rows, weight: sumOf(drafts, ({ weight }) => weight), path };
}
