import { allFinished } from '../base/changes.ts';
import { critical } from '../base/errors.ts';
import { groupBy } from '../base/lists.ts';
import { inOrderOfChoice, lacksAll } from './endpoints/choice.ts';
import type { Connection } from './endpoints/connection.ts';
import type { Endpoint } from './endpoints/endpoint.ts';
import { isFault, isRefusal, RpcFault } from './endpoints/faults.ts';
import { type Link, lower, type Raw, toHex } from './headers.ts';
import { type Frame, flatten, isObject, Misfit, NOBODY, nest, ownFrame, type Traced } from './trace-frames.ts';

export interface TracedBlock extends Link {
  transactions: Traced[];
}

/** One way to ask for traces. A frame is undefined where the node gave none. */
interface Method {
  name: string;
  params(block: Link): unknown[];
  frames(reply: Raw[], block: TracedBlock): (Frame | undefined)[];
  /** Whether its reply can only be of the block with that hash. */
  pinsHash: boolean;
  alone(endpoint: Endpoint, transaction: Traced, block: Link): Promise<Frame | undefined>;
}

const TRACER = { tracer: 'callTracer' };

function listOf(reply: unknown): Raw[] {
  if (Array.isArray(reply) && reply.every(isObject)) return reply;
  throw new Misfit('the reply is not a list of traces');
}

/** Polygon's state sync is listed as a transaction by some clients, and traced by some. */
const isStateSync = ({ from, to }: Frame | Traced): boolean => from === NOBODY && to === NOBODY;

function inOrder(frames: Map<string, Frame | undefined>, { transactions }: TracedBlock): (Frame | undefined)[] {
  const own = new Set(transactions.map(({ hash }) => hash));
  const [stranger] = [...frames].find(([hash, frame]) => !own.has(hash) && !isStateSync(frame ?? {})) ?? [];
  const lacking = transactions.find(({ hash }) => !frames.has(hash));
  if (stranger) throw new Misfit(`there is a trace of transaction ${stranger}, which is not in the block`);
  if (lacking) throw new Misfit(`there is no trace of transaction ${lacking.hash}`);
  return transactions.map(({ hash }) => frames.get(hash));
}

const CALL_TRACER: Pick<Method, 'frames' | 'alone'> = {
  frames(reply, block) {
    // Older clients name no transaction.
    const frames = reply.map(({ txHash, result }, index): [string, Frame | undefined] => [
      lower(txHash ?? block.transactions[index]?.hash ?? `number ${index}`),
      isObject(result) ? result : undefined,
    ]);
    if (new Map(frames).size < frames.length) throw new Misfit('a transaction is traced twice');
    return inOrder(new Map(frames), block);
  },
  async alone(endpoint, { hash }) {
    // Geth's own limit is five seconds.
    const reply = await endpoint.call('debug_traceTransaction', [hash, { ...TRACER, timeout: '50s' }]);
    return isObject(reply) ? reply : undefined;
  },
};

/** Block rewards belong to no transaction, and `callTracer` has none. */
function nestEach(reply: Raw[], block: Link): Map<string, Frame | undefined> {
  const traces = reply.filter(({ type }) => type !== 'reward');
  if (traces.some(({ blockHash }) => lower(blockHash) !== block.hash)) {
    throw new Misfit(`a trace is not from block ${block.hash}`);
  }
  const groups = groupBy(traces, ({ transactionHash }) => lower(transactionHash));
  return new Map([...groups].map(([hash, own]) => [hash, nest(own)]));
}

/** In the order to try for final blocks. A block that may yet be replaced has them the other way round. */
const METHODS: readonly Method[] = [
  {
    ...CALL_TRACER,
    name: 'debug_traceBlockByNumber',
    params: ({ number }) => [toHex(number), TRACER],
    pinsHash: false,
  },
  {
    name: 'trace_block',
    params: ({ number }) => [toHex(number)],
    frames: (reply, block) => inOrder(nestEach(reply, block), block),
    pinsHash: true,
    alone: async (endpoint, { hash }, block) =>
      nestEach(listOf(await endpoint.call('trace_transaction', [hash])), block).get(hash),
  },
  { ...CALL_TRACER, name: 'debug_traceBlockByHash', params: ({ hash }) => [hash, TRACER], pinsHash: true },
];

export const TRACE_METHODS: readonly string[] = METHODS.map(({ name }) => name);

const saysLacking = (error: unknown): error is RpcFault =>
  error instanceof RpcFault &&
  (error.fault === 'unsupported' ||
    error.fault === 'denied' ||
    (error.fault === 'refused' && /\b(free|paid|current|your) (tier|plan)\b/i.test(error.detail)));

export interface BlockTraces {
  rows: Raw[];
  /** If not, a reorg during the calls could have gone unseen. */
  isPinned: boolean;
}

async function traceWith(method: Method, endpoint: Endpoint, block: TracedBlock): Promise<BlockTraces> {
  const asked = { ...block, transactions: block.transactions.filter((transaction) => !isStateSync(transaction)) };
  const syncs = new Set(block.transactions.filter(isStateSync).map(({ hash }) => hash));
  const isAsked = ({ txHash, transactionHash }: Raw): boolean => !syncs.has(lower(txHash ?? transactionHash));
  let refusal: unknown;
  const given = await endpoint.call(method.name, method.params(block)).then(
    (reply) => method.frames(listOf(reply).filter(isAsked), asked),
    (error: unknown) => {
      if (saysLacking(error) || !(isRefusal(error) || isFault(error, 'silent'))) throw error;
      refusal = error;
      return [];
    },
  );
  const frames = new Map(asked.transactions.map((transaction, index) => [transaction, given[index]]));
  const left = asked.transactions.filter((transaction) => !frames.get(transaction));
  const askAlone = async (transaction: Traced): Promise<void> => {
    const frame = await method.alone(endpoint, transaction, block).catch((error: unknown) => {
      throw saysLacking(error) ? (refusal ?? new Misfit(`transaction ${transaction.hash} was not traced`)) : error;
    });
    if (!frame) throw new Misfit(`there is no trace of transaction ${transaction.hash}`);
    frames.set(transaction, frame);
  };
  // One goes first, since a node that lacks the block's state refuses them all.
  for (const some of [left.slice(0, 1), left.slice(1)]) await allFinished(some.map(askAlone));

  const rows = block.transactions.flatMap((transaction) => {
    try {
      return flatten(frames.get(transaction) ?? ownFrame(transaction), transaction);
    } catch (error) {
      throw error instanceof Misfit ? new Misfit(`transaction ${transaction.hash}: ${error.message}`) : error;
    }
  });
  return { rows, isPinned: method.pinsHash && left.length === 0 };
}

/** A block's traces, by whichever method the endpoint has. `connections` are all of the chain's. */
export async function traceBlock(
  endpoint: Endpoint,
  block: TracedBlock,
  { isFinal, connections }: { isFinal: boolean; connections: readonly Connection[] },
): Promise<BlockTraces> {
  const all = isFinal ? METHODS : METHODS.toReversed();
  const had = all.filter(({ name }) => !endpoint.lacks(name));
  let said = '';
  // One that has been seen to lack them all is asked again, since the node or the plan may have changed.
  for (const method of had.length > 0 ? had : all) {
    try {
      return await traceWith(method, endpoint, block);
    } catch (error) {
      if (error instanceof Misfit)
        throw endpoint.fault('refused', `${method.name} of block ${block.number}`, error.message);
      if (!saysLacking(error)) throw error;
      endpoint.health.lacks(method.name);
      said ||= error.detail;
    }
  }
  const fault = endpoint.fault(
    'unsupported',
    'traces',
    `the node has neither debug_traceBlockByNumber nor trace_block: ${said}`,
  );
  const able = inOrderOfChoice(connections, { purpose: isFinal ? 'backfill' : 'head' });
  if (!able.every((connection) => lacksAll(connection, TRACE_METHODS))) throw fault;
  throw critical(`No endpoint serves ${fault.message}`, {
    hint: 'Add an endpoint that has the debug or the trace API, or read receipt_transactions, which has top-level calls only.',
  });
}
