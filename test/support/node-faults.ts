import { TRANSFER } from './model-chain.ts';

// What real providers do wrong, as tampers for `serveChain` and `transportTo` of model-node.ts.

const widthOf = ({ fromBlock, toBlock }) => Number(toBlock) - Number(fromBlock) + 1;
const hex = (number) => `0x${number.toString(16)}`;
export const errorReply = (id, code, message, data) => ({ jsonrpc: '2.0', id, error: { code, message, data } });

/**
 * A tamper out of a change to single calls. `change` gets a call and a way to its honest result, with the same or other
 * parameters. It answers nothing, `{ result }`, or `{ error: [code, message, data], status, headers, id }`.
 */
export const eachCall = (change) => (request, honest) => {
  const reply = {};
  const answers = [request].flat().map((call) => {
    let answer = null;
    const resultOf = (params = call.params) => {
      answer = honest({ ...call, params });
      return answer.result;
    };
    const changed = change(call, resultOf);
    if (!changed) return answer ?? honest(call);
    const { error, result, id = call.id, ...http } = changed;
    Object.assign(reply, http);
    return error ? errorReply(id, ...error) : { jsonrpc: '2.0', id, result };
  });
  return { ...reply, json: Array.isArray(request) ? answers : answers[0] };
};

/** `change` gets the filter of each `eth_getLogs`, and a way to the honest logs of that or another. */
export const onLogs = (change) =>
  eachCall(({ method, params: [filter] }, resultOf) =>
    method === 'eth_getLogs' ? change(filter, (other = filter) => resultOf([other])) : undefined,
  );

export const rangeCap = (blocks, refusal) =>
  onLogs((filter) => (widthOf(filter) > blocks ? refusal(Number(filter.fromBlock), widthOf(filter)) : undefined));

export const resultCap = (logs, refusal) =>
  onLogs((filter, honest) => (honest().length > logs ? refusal(Number(filter.fromBlock), widthOf(filter)) : undefined));

export const addressCap = (addresses, ...error) =>
  onLogs(({ address = [] }) => (address.length > addresses ? { error } : undefined));

/** One request in so many meets a tamper. */
export function oneIn(period, tamper) {
  let requests = 0;
  return (request, honest) => (++requests % period === 0 ? tamper(request, honest) : { json: honest() });
}

/** Every call of a request gets the same error. */
export const refusing = (refusal) => eachCall(() => refusal);

const onBatch = (change) => (request, honest) => ({
  json: Array.isArray(request) ? change(request, honest) : honest(),
});

/** A backend that has no block above `head()`, and leaves their logs out without a word. */
export const behind = (head) =>
  eachCall(({ method, params: [first, ...rest] }, resultOf) => {
    if (method === 'eth_getLogs') return { result: resultOf().filter((log) => Number(log.blockNumber) <= head()) };
    if (first === 'latest') return { result: resultOf([hex(head()), ...rest]) };
    if (method.startsWith('eth_getBlock') && Number(first) > head()) return { result: null };
  });

/** Keeps every header, and no receipt or log below a block. With no `error`, it does not say so. */
export const pruned = (below, error = undefined) =>
  eachCall(({ method, params: [first] }, resultOf) => {
    if (method === 'eth_getBlockReceipts' && Number(first) < below) return error ? { error } : { result: null };
    if (method !== 'eth_getLogs' || Number(first.fromBlock) >= below) return undefined;
    return error ? { error } : { result: resultOf().filter((log) => Number(log.blockNumber) >= below) };
  });

/** `eth_getLogs` leaves out the logs that `isLost` picks, while receipts have them. */
export const losing = (isLost) => onLogs((_, honest) => ({ result: honest().filter((log) => !isLost(log)) }));

const says = (...error) => ({ error });

/**
 * Faults through which a lone endpoint still gives every row, by what happens. Each makes its tamper for a model chain
 * of a few hundred blocks.
 */
export const NODE_FAULTS = {
  'a range cap with a hex hint, under HTTP 400': () =>
    rangeCap(10, (from) => ({
      status: 400,
      ...says(-32600, `Up to a 10 block range; this block range should work: [${hex(from)}, ${hex(from + 9)}]`),
    })),
  'a cap on the size of the logs': () => resultCap(40, () => says(-32602, 'Log response size exceeded')),
  'a cap on results with a hex hint': () =>
    resultCap(40, (from) =>
      says(-32005, `query returned more than 40 results. Try with this block range [${hex(from)}, ${hex(from + 19)}]`),
    ),
  'a slow query gets the code of the cap on results': () => rangeCap(35, () => says(-32005, 'query timeout exceeded')),
  "a range cap under the code for a caller's mistake": () =>
    rangeCap(30, (_, width) => says(-32602, `range ${width} exceeds limit of 30`)),
  'a range cap under HTTP 413': () =>
    rangeCap(5, () => ({ status: 413, ...says(-32614, 'eth_getLogs is limited to a 5 range') })),
  'a range cap with no number and no id': () =>
    rangeCap(25, () => ({ id: null, ...says(-32600, 'block range is too wide') })),
  'a heavy query looks like an outage': () =>
    rangeCap(25, () => ({ status: 503, ...says(-32011, 'no backend is currently healthy to serve traffic') })),
  'a range cap whose first number is not the cap': () =>
    rangeCap(20, (_, width) => says(-32000, `block range = ${width}, max block range = 20`)),
  'a range cap that is lower than it says': () => rangeCap(12, () => says(-32000, 'exceed maximum block range: 20')),
  'a range cap in words that nobody knows': () => rangeCap(20, () => says(7, 'Zu viele Blöcke')),
  'a cap on results with a decimal hint that is too wide': () =>
    resultCap(40, (from, width) =>
      says(-32602, `query exceeds max results 40, retry with the range ${from}-${from + width - 2}`),
    ),
  'a range cap that only the data states': () =>
    rangeCap(10, (_, width) =>
      says(-32602, 'invalid params', { payload: `range ${width} is bigger than range limit 10` }),
    ),
  'a cap on addresses': () => addressCap(2, -32000, 'exceed max addresses or topics per search position'),
  'a cap on addresses in words that nobody knows': () => addressCap(1, -32602, 'filter not acceptable'),
  'one block is over the cap by itself': () => resultCap(6, () => says(-32000, 'query returned more than 6 results')),
  'a byte cap on logs and on a block’s receipts': () =>
    eachCall(({ method }, resultOf) =>
      /Logs|BlockReceipts/.test(method) &&
      JSON.stringify(resultOf()).length > (method === 'eth_getLogs' ? 20_000 : 4000)
        ? says(-32008, 'Response is too big', 'Exceeded max limit of 157286400')
        : undefined,
    ),

  'a throughput limit under HTTP 429': () =>
    oneIn(7, refusing({ status: 429, ...says(429, 'Your app has exceeded its compute units per second capacity') })),
  'a rate limit on single items under HTTP 200': () =>
    oneIn(
      7,
      eachCall(({ id }) => (id % 2 === 1 ? says(-32007, '25/second request limit reached') : undefined)),
    ),
  "a rate limit wrapped in a relay's own error": () =>
    oneIn(7, refusing(says(-32000, 'upstream said {"code":-32016,"message":"over rate limit"}'))),
  'a rate limit with the code of the cap on results': () =>
    oneIn(
      7,
      refusing(says(-32005, 'daily request count exceeded, request rate limited', { rate: { backoff_seconds: 0 } })),
    ),
  'a rate limit in words that nobody knows': () => oneIn(7, refusing(says(-1, 'Bitte langsamer'))),
  'a large batch is answered with one object': () =>
    onBatch((calls, honest) => (calls.length > 4 ? errorReply(null, -32014, 'maximum 4 calls in 1 batch') : honest())),
  'every batch is refused': () => onBatch(() => errorReply(null, -32601, 'method not found')),
  'a large batch drops the connection': () => (request, honest) =>
    request.length > 4 ? { drop: true } : { json: honest() },
  'only the first call of a large batch gets an answer, an error': () =>
    onBatch((calls, honest) => (calls.length > 4 ? [errorReply(calls[0].id, -32600, 'batch too large')] : honest())),
  'the rest of a batch is refused once the reply is large': () =>
    onBatch((calls, honest) => [
      ...honest(calls.slice(0, 3)),
      ...calls.slice(3).map(({ id }) => errorReply(id, -32003, 'response too large')),
    ]),
  'the rest of a batch is left out': () => onBatch((_, honest) => honest().slice(0, 3)),
  'a batch is answered out of order': () => onBatch((_, honest) => honest().reverse()),

  'some logs are asked of a backend that is behind': (chain) => {
    const lagging = oneIn(
      2,
      behind(() => Math.max(0, chain.head - 200)),
    );
    return (request, honest) =>
      [request].flat().some(({ method }) => method === 'eth_getLogs') ? lagging(request, honest) : { json: honest() };
  },
  'logs are cut off in silence': () => onLogs((_, honest) => ({ result: honest().slice(0, 25) })),
  'the earliest logs are cut off in silence': () => onLogs((_, honest) => ({ result: honest().slice(-25) })),
  'the head goes back and forth': (chain) =>
    oneIn(
      3,
      eachCall(({ params: [tag, full] }, resultOf) =>
        tag === 'latest' ? { result: resultOf([hex(Math.max(0, chain.head - 1)), full]) } : undefined,
      ),
    ),
};

/** Faults that only a sample, a second read or the proven level can find. */
export const SILENT_LOSSES = {
  'one log is missing': (chain) => {
    const lost = chain.transfers()[40];
    return losing((log) => log.blockHash === lost?.block.hash && Number(log.logIndex) === lost.logIndex);
  },
  'every other transfer is missing': () =>
    losing((log) => log.topics[0] === TRANSFER && Number(log.logIndex) % 2 === 0),
  'the log index lacks old history': (chain) => losing((log) => Number(log.blockNumber) < chain.head / 2),
};
