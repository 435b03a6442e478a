import { appendFile } from 'node:fs/promises';
import { allFinished } from '../base/changes.ts';
import { groupBy } from '../base/lists.ts';
import { areCanonical } from '../chain/headers.ts';
import type { Traced } from '../chain/trace-frames.ts';
import { type TracedBlock, traceBlock } from '../chain/traces.ts';
import { readParquet } from '../engine/parquet.ts';
import { append } from './block-lines.ts';
import { convert, type Fetching } from './convert.ts';
import type { Draft } from './lake.ts';
import { describeRange } from './ranges.ts';

type Block = TracedBlock & { timestamp: number };

/** Traces of about so many transactions are in memory at once, for each range being fetched. */
const TRANSACTIONS_A_GROUP = 500;

async function blocksIn({ engine }: Fetching, { path, rows }: Draft): Promise<Block[]> {
  if (rows === 0) return [];
  const transactions = await engine.all<Traced & { block: Omit<Block, 'transactions'> }>(`
    SELECT {number: block_number::DOUBLE, hash: block_hash, timestamp: block_timestamp::DOUBLE} AS block,
      hash, transaction_index::DOUBLE AS index, transaction_type AS type, from_address AS "from", to_address AS "to",
      value, gas, gas_used AS "gasUsed", CASE WHEN nullif(root, '0x') IS NULL THEN TRY_CAST(status AS INT) = 1 END AS succeeded
    FROM ${readParquet([path])} ORDER BY block_number, transaction_index`);
  return [...groupBy(transactions, ({ block }) => block.number).values()].map((own) => ({
    ...(own[0] as (typeof own)[number]).block,
    transactions: own,
  }));
}

/** The first block goes alone, and shows which method the endpoint has. */
function inGroups(blocks: readonly Block[]): Block[][] {
  let before = 0;
  const groupOf = ({ transactions }: Block): number => {
    const group = Math.ceil(before / TRANSACTIONS_A_GROUP);
    before += transactions.length;
    return group;
  };
  return [...groupBy(blocks, groupOf).values()];
}

/** Adds a draft of traces to whole blocks that have just been verified. */
export async function addTraces(fetching: Fetching, fetched: { drafts: Draft[]; items: number }): Promise<void> {
  const { endpoint, view } = fetching;
  const connections = fetching.prover.node.endpoints;
  const transactions = fetched.drafts.find(({ need }) => need.table === 'transactions') as Draft;
  const place = describeRange(transactions.from, transactions.to);
  const json = fetching.draft();
  await appendFile(json, '');
  let unpinned: Block | undefined;
  for (const group of inGroups(await blocksIn(fetching, transactions))) {
    const traced = group.map(async (block) => ({
      block,
      ...(await traceBlock(endpoint, block, { isFinal: block.number <= view.final, connections })),
    }));
    for (const { block, rows, isPinned } of await allFinished(traced)) {
      const stamp = `{"blockNumber":${block.number},"blockHash":"${block.hash}","blockTimestamp":${block.timestamp},`;
      append(json, rows, (row) => stamp + JSON.stringify(row).slice(1));
      if (!isPinned && block.number > view.final) unpinned = block;
    }
  }
  if (unpinned && !(await areCanonical(endpoint, [unpinned]))[0]) {
    throw endpoint.fault('refused', place, 'the chain changed during tracing');
  }
  const converted = await convert(fetching, 'traces', json, place);
  fetched.drafts.push({ ...transactions, ...converted, need: { ...transactions.need, table: 'traces' } });
  fetched.items += converted.rows;
}
