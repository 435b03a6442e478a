import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { Address } from './addresses.ts';

export interface HttpReply {
  status: number;
  retryAfterMs: number;
  /** Hands each chunk of the body to `take`, and resolves at its end. If `take` throws, the reply is cut off. */
  read(take: (chunk: Buffer) => void): Promise<void>;
}

/** The way to one endpoint. */
export interface Transport {
  post(body: string): Promise<HttpReply>;
  /** Calls back at each new head until the socket ends. Resolves then, with whether any subscription was made. */
  watchHeads(onHead: () => void): Promise<boolean>;
  /** Cuts off whatever is in flight, and refuses more. */
  close(): void;
}

const SILENCE_MS_MAX = 60_000;
/** Below the five seconds after which many servers close an idle connection, perhaps just as it is used. */
const IDLE_MS_MAX = 4000;
const HEADERS = { 'content-type': 'application/json', 'accept-encoding': 'gzip', 'user-agent': 'chainmirror' };
const SUBSCRIBE = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'eth_subscribe', params: ['newHeads'] });

/** A socket is otherwise read 64 kB at a time, and each piece of a reply costs the same, whatever its size. */
const LARGE_READS = {
  onread: {
    buffer: Buffer.allocUnsafe(2 ** 18),
    callback(this: Socket, bytes: number, buffer: Uint8Array): boolean {
      // Copied, as all sockets share the buffer.
      return this.push(Buffer.from(buffer.subarray(0, bytes)));
    },
  },
};

function toReply(response: IncomingMessage): HttpReply {
  // The reader sees a failure of either stream, so the callback has nothing to add.
  const zipped = response.headers['content-encoding'] === 'gzip';
  const body = zipped ? pipeline(response, createGunzip({ chunkSize: 2 ** 16 }), () => undefined) : response;
  const { 'retry-after': retryAfter = '' } = response.headers;
  return {
    status: response.statusCode ?? 0,
    retryAfterMs: (/[a-z]/i.test(retryAfter) ? Date.parse(retryAfter) - Date.now() : Number(retryAfter) * 1000) || 0,
    // Iterating over the stream would copy its chunks once more.
    read: (take) =>
      new Promise((resolve, reject) => {
        body.on('error', reject).on('end', resolve);
        body.on('data', (chunk: Buffer) => {
          try {
            if (!body.destroyed) take(chunk);
          } catch (error) {
            body.destroy(error as Error);
          }
        });
      }),
  };
}

export function httpTransport({ url, headers, socket: announcer }: Address): Transport {
  const { Agent, request } = process.getBuiltinModule(
    url.protocol === 'https:' ? 'node:https' : 'node:http',
  ) as typeof import('node:http');
  const agent = new Agent({ keepAlive: true, timeout: IDLE_MS_MAX, ...LARGE_READS });
  let endSocket = (): void => undefined;
  let closed = false;
  return {
    post: (body) =>
      new Promise((resolve, reject) => {
        if (closed) throw Object.assign(new Error('the connection has been closed'), { code: 'ECANCELED' });
        const sent = request(url, { agent, method: 'POST', headers: { ...HEADERS, ...headers } }, (response) =>
          resolve(toReply(response)),
        );
        sent.setTimeout(SILENCE_MS_MAX, () =>
          sent.destroy(Object.assign(new Error(`no answer for ${SILENCE_MS_MAX / 1000} seconds`), { code: 'ESILENT' })),
        );
        sent.on('error', reject).end(body);
      }),
    async watchHeads(onHead) {
      const { WebSocket } = await import('ws');
      if (closed) return false;
      const socket = new WebSocket(announcer.url, {
        headers: announcer.headers,
        handshakeTimeout: SILENCE_MS_MAX,
      });
      let subscribed = false;
      endSocket = () => socket.terminate();
      socket.on('open', () => socket.send(SUBSCRIBE));
      socket.on('message', (data) => {
        if (String(data).includes('eth_subscription')) onHead();
        else if (String(data).includes('"result"')) subscribed = true;
        else socket.terminate();
      });
      return new Promise((resolve) => socket.on('error', () => undefined).on('close', () => resolve(subscribed)));
    },
    close() {
      closed = true;
      endSocket();
      agent.destroy();
    },
  };
}
