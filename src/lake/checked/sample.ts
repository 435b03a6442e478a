import { allFinished } from '../../base/changes.ts';
import { numbersFrom } from '../../base/lists.ts';
import { isFault, isRefusal } from '../../chain/endpoints/faults.ts';
import { fetchHeader, fetchHeaders, type Header, type Link, lower } from '../../chain/headers.ts';
import { logTest } from '../../chain/log-filter.ts';
import type { Execution, Log } from '../../chain/proof/assemble.ts';
import { isRollupType, typeOf } from '../../chain/proof/encodings.ts';
import type { Engine } from '../../engine/engine.ts';
import { readParquet } from '../../engine/parquet.ts';
import type { Asking } from '../convert.ts';
import { type Anchored, askAll, forVerification, type Query } from './queries.ts';

/** A range as it was served: its file, the blocks that have logs in it, and its first header. */
export interface Served extends Query {
  path: string;
  blocks: readonly (Link & { timestamp: number | null })[];
  first: Header;
}

/** Headers looked at in each try to find a block with logs. */
const CANDIDATES = 4;

/** A block's proven receipts, which also show how the endpoint numbers logs. */
export async function executionOf({ endpoint, prover, view }: Asking, header: Header): Promise<Execution> {
  const [execution] = (await prover.executionsOf({ endpoint, headers: [header], head: view.head.number })) as [
    Execution,
  ];
  const { logs, receipts } = execution;
  // A quiet rollup may never have logs in two transactions of a block, and its nodes number them as Ethereum's do.
  const isRollup = [...receipts.values()].some((receipt) => isRollupType(typeOf(receipt)));
  const isTelling = isRollup || logs[0]?.transactionHash !== logs.at(-1)?.transactionHash;
  endpoint.learned.numbersLogsByBlock ||= isTelling && !logs.some((log) => log.repeat);
  return execution;
}

/** Holds a loss against the endpoint, unless a reorg explains it. Either way the range is given up. */
export async function distrust({ endpoint, anchor }: Anchored, place: string, loss: string): Promise<never> {
  if ((await fetchHeader(endpoint, anchor.number)).hash !== anchor.hash) {
    throw endpoint.fault('refused', place, 'the chain changed during a sample');
  }
  const fault = endpoint.fault('distrusted', place, loss);
  await endpoint.health.distrust(fault.message);
  throw fault;
}

/** The anchor's hash is the dice, so that a seeded run draws the same blocks. */
const draw = ({ hash }: Header, turn: number, sides: number): number =>
  Number.parseInt(hash.slice(-8 * (turn + 1)).slice(0, 8), 16) % Math.max(1, sides);

const mayHaveLogs = ({ raw }: Header): boolean =>
  raw.transactions.length > 0 && !/^0x0{512}$/.test(String(raw.logsBloom));

/**
 * A block that has some log, and none in the reply. History is pruned from its start, so the blocks before the reply's
 * first are tried first.
 */
async function silentBlock({ endpoint, anchor }: Anchored, served: Served): Promise<Header | undefined> {
  const { from, to, blocks, first } = served;
  const seen = new Set(blocks.map(({ number }) => number));
  if (!seen.has(from) && mayHaveLogs(first)) return first;
  seen.add(from);
  for (const [turn, length] of [(blocks[0]?.number ?? to + 1) - from, to - from + 1].entries()) {
    const step = Math.ceil(length / CANDIDATES);
    const spread = numbersFrom(0, CANDIDATES - 1).map((index) => from + draw(anchor, turn, step) + index * step);
    const unseen = spread.filter((number) => number < from + length && !seen.has(number));
    const found = (await fetchHeaders(endpoint, unseen)).find(mayHaveLogs);
    if (found) return found;
    for (const number of unseen) seen.add(number);
  }
  return undefined;
}

const describe = (log: Log): string => lower([Number(log.logIndex), log.address, log.data, ...log.topics].join());

const servedLogs = (engine: Engine, path: string, block: number): Promise<{ log: string; transaction: string }[]> =>
  engine.all(`
    SELECT concat_ws(',', log_index, address, data, topic0, topic1, topic2, topic3) AS log, transaction_hash AS transaction
    FROM ${readParquet([path])} WHERE block_number = ${block}`);

/** Whether `eth_getLogs` gives a log that is known to be there, which an empty reply does not show. */
async function servesLog(source: Anchored, block: number, { address, topics }: Log): Promise<boolean> {
  const filter = { addresses: [lower(address)], topics: topics.slice(0, 1).map((topic) => [lower(topic)]) };
  try {
    return (await askAll(source, [{ filter, from: block, to: block }])).flat().length > 0;
  } catch (error) {
    if (isRefusal(error)) return true;
    throw error;
  }
}

/** A block of a sample, with its proven receipts. */
interface Drawn extends Execution {
  number: number;
}

async function withReceipts(source: Anchored, served: Served, header: Header): Promise<Drawn> {
  const { endpoint } = source;
  const { number } = header;
  const place = `block ${number}`;
  const heard = served.blocks.find((block) => block.number === number);
  if (heard && (heard.hash !== header.hash || (heard.timestamp ?? header.timestamp) !== header.timestamp)) {
    throw endpoint.fault('refused', place, "its logs disagree with the block's header");
  }
  const execution = await executionOf(source, header).catch((error: unknown) => {
    const isBare = isFault(error, 'refused') && /no receipt/.test(error.detail);
    throw isBare ? endpoint.fault('pruned', place, 'the node has the header, and not all the receipts') : error;
  });
  return { ...execution, number };
}

/** One block that has no logs in the reply, and one that has some, as far as there are any. */
export async function drawSample(given: Anchored, served: Served): Promise<Drawn[]> {
  const source = forVerification(given);
  const heard = served.blocks[draw(source.anchor, 2, served.blocks.length)];
  const drawing = [silentBlock(source, served), heard && fetchHeader(source.endpoint, heard.number)].map(
    async (finding) => {
      const header = await finding;
      return header ? [await withReceipts(source, served, header)] : [];
    },
  );
  return (await allFinished(drawing)).flat();
}

export async function compareWithReceipts(
  given: Anchored,
  engine: Engine,
  served: Served,
  { number, logs, receipts }: Drawn,
): Promise<void> {
  const [source, place] = [forVerification(given), `block ${number}`];
  const heard = served.blocks.some((block) => block.number === number);
  const wanted = new Set(logs.filter(logTest(served.filter)).map(describe));
  const got = heard ? await servedLogs(engine, served.path, number) : [];
  // Some chains have system logs that no receipt holds.
  const alien = got.some(({ log, transaction }) => !wanted.delete(log) && receipts.has(transaction));
  if (alien) await distrust(source, place, 'eth_getLogs gave a log that is not in the receipts');
  if (wanted.size > 0) await distrust(source, place, `eth_getLogs left out ${wanted.size} of the logs in the receipts`);
  const isBeforeAll = number < (served.blocks[0]?.number ?? Number.POSITIVE_INFINITY);
  if (isBeforeAll && logs[0] && !(await servesLog(source, number, logs[0]))) {
    await distrust(source, place, 'eth_getLogs has none of the logs in the receipts');
  }
}
