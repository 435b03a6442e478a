import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { isTransient } from '../../src/base/errors.ts';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { logTest } from '../../src/chain/log-filter.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { Feed } from '../../src/lake/feed.ts';
import { LocalChain } from '../../src/lake/local-chain.ts';
import { CHECK_LIMITS, checkLake } from '../../src/lake/upkeep/check-lake.ts';
import { localFiles } from '../../src/storage/shared/shared-files.ts';
import { TOKENS, TRANSFER } from '../support/model-chain.ts';
import { transportTo } from '../support/model-node.ts';

export const FILTER = { addresses: TOKENS, topics: [[TRANSFER]] };
const FAILURES_MAX = 12;

/** Time passes only when something sleeps, or a test moves it. */
export function skippingClock(time = Date.UTC(2027, 0, 15)) {
  const clock = {
    time,
    now: () => clock.time,
    random: () => 0.5,
    async sleep(ms, signal) {
      const due = clock.time + ms;
      // What needs no waiting gets done first.
      for (let turn = 0; turn < 5; turn++) await setImmediate();
      if (!signal?.aborted) clock.time = Math.max(clock.time, due);
    },
  };
  return clock;
}

/**
 * A chain's node in this process. Each endpoint is `{ tamper, options, chain }`, all optional, and gets `sent`: the calls
 * that reached it, each with its time. They are labelled `http://a.invalid`, `http://b.invalid`, and so on.
 */
export function nodeOf(chain, endpoints, clock = skippingClock()) {
  const urls = endpoints.map(({ options = '' }, index) => new URL(`http://${'abc'[index]}.invalid/key#${options}`));
  const connect = ({ url }) => {
    const endpoint = Object.assign(endpoints['abc'.indexOf(url.hostname[0])], { sent: [] });
    return transportTo(endpoint.chain ?? chain, (request, honest) => {
      endpoint.sent.push(...[request].flat().map((call) => ({ ...call, at: clock.time })));
      return endpoint.tamper?.(request, honest) ?? { json: honest() };
    });
  };
  return { node: new ChainNode(chainNamed('model'), urls, clock, connect), clock };
}

export const callsTo = ({ sent }, method) => sent.filter((call) => call.method === method);

/** The real lake and fetcher over such a node. */
export async function rigOf(chain, endpoints, crewFor = () => undefined) {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-rig-'));
  const folders = { lake: join(folder, 'lake'), scratch: join(folder, 'scratch') };
  mkdirSync(folders.scratch);
  const [engine, catalog] = await Promise.all([openEngine({ folders: [folder] }), openCatalog(join(folder, 'db'))]);
  const { node, clock } = nodeOf(chain, endpoints);
  const local = new LocalChain({
    node,
    catalog,
    engine,
    clock,
    crew: crewFor(node, catalog),
    folders,
    files: localFiles,
  });
  onTestFinished(async () => {
    await local.close();
    engine.close();
    await catalog.destroy();
    rmSync(folder, { recursive: true });
  });
  const failures = [];

  async function logsIn({ file, blocks: [from, to] = [0, chain.head] }) {
    const rows = await engine.all(`
      SELECT block_number::INT AS block, log_index::INT AS index, address, topic0, data
      FROM '${join(folders.lake, file)}' WHERE block_number BETWEEN ${from} AND ${to}`);
    return rows.filter(({ address, topic0 }) => logTest(FILTER)({ address, topics: [topic0] }));
  }

  /** Reads a range as a pipeline does, trying again after a transient error until too many have come in a row. */
  async function read(start, to) {
    const logs = [];
    for (let [from, inARow] = [start, 0]; from <= to; ) {
      const feed = new Feed(local, [{ table: 'logs', filter: FILTER }], 1000);
      try {
        for (; from <= to; inARow = 0) {
          const slice = await feed.next(from, to);
          logs.push(...(await Promise.all(slice.pieces[0].map(logsIn))).flat());
          from = slice.to + 1;
        }
      } catch (error) {
        if (!isTransient(error) || ++inARow === FAILURES_MAX) throw error;
        failures.push(error);
      } finally {
        await feed.close();
      }
    }
    return logs
      .sort((a, b) => a.block - b.block || a.index - b.index)
      .map(({ block, index, data }) => [block, index, data]);
  }

  async function expectWhole(from = 0, to = chain.head - 32) {
    const wanted = chain.logs(chain.blocks.slice(from, to + 1)).filter(logTest(FILTER));
    expect(await read(from, to)).toEqual(wanted.map(({ block, logIndex, data }) => [block.number, logIndex, data]));
  }
  /** Checks the lake and repairs it, as when that is due. */
  async function check(limits = {}) {
    const workshop = { lendEngine: async () => engine, scratch: folders.scratch, paced: (step) => step() };
    const parts = { ...workshop, engine, lake: await local.lake(), chain: async () => local };
    const options = { deep: false, repair: true, automatic: true };
    return checkLake({ ...parts, signal: new AbortController().signal }, options, { ...CHECK_LIMITS, ...limits });
  }
  return { node, clock, local, catalog, folders, failures, read, expectWhole, check };
}
