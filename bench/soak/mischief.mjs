// What the soak does to its chain, its node and its database, a draw for each beat.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const BEAT_MS = 500;
const FINALITY = 64;
/** The mean seconds between two of a kind. */
const EVERY = { reorg: 10, deepReorg: 300, nodeFault: 30, sinkRestart: 120 };
const FAULT_BEATS = 10;

const OUTAGES = {
  'connections are cut': () => () => ({ drop: true }),
  'a gateway answers with a page': () => () => ({ status: 502, body: '<html>Bad gateway</html>' }),
  'replies end early': () => (_, honest) => ({ body: JSON.stringify(honest()).slice(0, -7) }),
};

/** Serves a model chain. `tamper`, while there is one, is as in test/support/model-node.ts. */
export async function startNode(chain) {
  const server = createServer(async (incoming, response) => {
    const request = await json(incoming).catch(() => undefined);
    if (!request) return response.writeHead(405).end();
    const honest = (other = request) => chain.answer(other);
    const reply = node.tamper?.(request, honest) ?? { json: honest() };
    chain.calls.length = 0;
    if (reply.drop) return response.destroy();
    response.writeHead(reply.status ?? 200, reply.headers).end(reply.body ?? JSON.stringify(reply.json));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const node = {
    url: `http://127.0.0.1:${server.address().port}`,
    tamper: undefined,
    close: () => server.close().closeAllConnections(),
  };
  return node;
}

export function createMischief({ chain, node, postgres, random, blocksASecond, faults }) {
  const kinds = Object.values({ ...faults, ...OUTAGES });
  const done = Object.fromEntries(Object.keys(EVERY).map((kind) => [kind, 0]));
  const isDue = (kind) => random.chance(BEAT_MS / 1000 / EVERY[kind]) && ++done[kind];
  let [beatsOfFault, restarts] = [0, Promise.resolve()];
  chain.finality = FINALITY;

  async function restartSink(downMs) {
    await postgres.stop();
    await new Promise((resolve) => setTimeout(resolve, downMs));
    await postgres.start();
  }

  return {
    done,
    beat() {
      chain.mine(random.int(0, Math.round((2 * blocksASecond * BEAT_MS) / 1000)));
      if (isDue('reorg')) chain.reorg(random.int(1, 12));
      if (isDue('deepReorg')) chain.reorg(random.int(FINALITY + 1, 3 * FINALITY));
      if (--beatsOfFault === 0) node.tamper = undefined;
      if (isDue('nodeFault')) [node.tamper, beatsOfFault] = [random.pick(kinds)(chain), FAULT_BEATS];
      if (isDue('sinkRestart')) {
        const downMs = random.int(0, 5000);
        restarts = restarts.then(() => restartSink(downMs));
      }
    },
    end() {
      node.tamper = undefined;
      return restarts;
    },
  };
}
