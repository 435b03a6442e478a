import { allFinished } from '../base/changes.ts';
import type { Endpoint } from './endpoints/endpoint.ts';
import { isFault } from './endpoints/faults.ts';
import { type Header, toHex } from './headers.ts';
import { type Body, transactionHashes } from './proof/assemble.ts';
import { exceptionsAt } from './proof/chain-rules.ts';

/** A block without transactions can still hold a system's logs, and its bloom then shows it. */
const isBlank = ({ raw }: Header): boolean => raw.transactions.length === 0 && /^0x0+$/.test(String(raw.logsBloom));

async function askForReceipts(endpoint: Endpoint, headers: readonly Header[]): Promise<unknown[]> {
  if (!endpoint.lacks('eth_getBlockReceipts')) {
    try {
      const calls = headers.map(({ number }) => [toHex(number)]);
      return await endpoint.callEachUnparsed('eth_getBlockReceipts', calls);
    } catch (error) {
      if (!isFault(error, 'unsupported') && !isFault(error, 'oversized')) throw error;
    }
  }
  const oneByOne = (header: Header): Promise<unknown[]> =>
    endpoint.callEach(
      'eth_getTransactionReceipt',
      transactionHashes(header).map((hash) => [hash]),
    );
  return allFinished(headers.map(oneByOne));
}

/** An endpoint without the method has no such logs to give by any route. */
async function askForLogs(endpoint: Endpoint, headers: readonly Header[]): Promise<unknown[]> {
  if (endpoint.lacks('eth_getLogs')) return [];
  const calls = headers.map(({ hash }) => [{ blockHash: hash }]);
  const replies = await endpoint.callEachUnparsed('eth_getLogs', calls).catch((error: unknown) => {
    if (isFault(error, 'unsupported')) return [];
    throw error;
  });
  const lacking = headers[replies.indexOf(null as never)];
  if (lacking) throw endpoint.fault('refused', `block ${lacking.number}`, 'the node does not have its logs');
  return replies;
}

async function askFor(
  headers: readonly Header[],
  ask: (headers: readonly Header[]) => Promise<unknown[]>,
): Promise<Map<Header, unknown>> {
  const replies = await ask(headers);
  return new Map(headers.map((header, index) => [header, replies[index]]));
}

/** All that the node has of some blocks beside their headers. Nothing in it has been looked at yet. */
export async function fetchBodies(endpoint: Endpoint, chainId: number, headers: readonly Header[]): Promise<Body[]> {
  const mayHaveStrays = ({ number }: Header): boolean =>
    exceptionsAt(chainId, number).some(({ strayLogsEvery }) => strayLogsEvery && number % strayLogsEvery === 0);
  const [receipts, logs] = await allFinished([
    askFor(
      headers.filter((header) => !isBlank(header)),
      (asked) => askForReceipts(endpoint, asked),
    ),
    askFor(headers.filter(mayHaveStrays), (asked) => askForLogs(endpoint, asked)),
  ]);
  return headers.map((header) => ({ chainId, header, receipts: receipts?.get(header), allLogs: logs?.get(header) }));
}
