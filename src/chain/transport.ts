import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Pool, WebSocket } from 'undici';

export interface HttpReply {
  status: number;
  retryAfterMs: number;
  body: AsyncIterable<Buffer>;
}

/** The way to one endpoint. */
export interface Transport {
  post(body: string): Promise<HttpReply>;
  /** Calls back at each new head until the socket ends. Resolves then, with whether any subscription was made. */
  watchHeads(onHead: () => void): Promise<boolean>;
  /** Cuts off whatever is in flight. */
  close(): Promise<void>;
}

const SILENCE_MS_MAX = 60_000;
const SUBSCRIBE = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'eth_subscribe', params: ['newHeads'] });

function authorization(url: URL): Record<string, string> {
  if (!url.username && !url.password) return {};
  const credentials = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  return { authorization: `Basic ${Buffer.from(credentials).toString('base64')}` };
}

/** Most nodes take WebSocket connections at their HTTP address, so that is tried when no other is given. */
export function httpTransport(url: URL, socketUrl: URL = url): Transport {
  const pool = new Pool(url.origin, { headersTimeout: SILENCE_MS_MAX, bodyTimeout: SILENCE_MS_MAX });
  const headers = { 'content-type': 'application/json', 'accept-encoding': 'gzip', ...authorization(url) };
  const sockets = new Pool(socketUrl.origin.replace(/^ws/, 'http'), { headersTimeout: SILENCE_MS_MAX });
  let socket: InstanceType<typeof WebSocket> | undefined;
  return {
    async post(body) {
      const reply = await pool.request({ path: url.pathname + url.search, method: 'POST', headers, body });
      const zipped = reply.headers['content-encoding'] === 'gzip';
      return {
        status: reply.statusCode,
        retryAfterMs: Number(reply.headers['retry-after']) * 1000 || 0,
        // The reader sees a failure of either stream, so the callback has nothing to add.
        body: zipped ? pipeline(reply.body, createGunzip(), () => undefined) : reply.body,
      };
    },
    watchHeads: (onHead) =>
      new Promise((resolve) => {
        const address = socketUrl.origin + socketUrl.pathname + socketUrl.search;
        const opened = new WebSocket(address, { dispatcher: sockets, headers: authorization(socketUrl) });
        let subscribed = false;
        socket = opened;
        opened.onopen = () => opened.send(SUBSCRIBE);
        opened.onmessage = ({ data }) => {
          if (String(data).includes('eth_subscription')) onHead();
          else if (String(data).includes('"result"')) subscribed = true;
          else opened.close();
        };
        opened.onerror = opened.onclose = () => resolve(subscribed);
      }),
    async close() {
      socket?.close();
      await Promise.all([pool.destroy(), sockets.destroy()]);
    },
  };
}
