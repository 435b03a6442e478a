import { mkdirSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { httpTransport } from '../../src/chain/endpoints/transport.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { ChainNode } from '../../src/chain/node.ts';
import { apply } from '../../src/control/apply/apply.ts';
import { estimateChain, questionAbout } from '../../src/control/apply/estimate.ts';
import { checkedPlan } from '../../src/control/planning.ts';
import { openStore } from '../../src/control/store.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { LocalChain } from '../../src/lake/local-chain.ts';
import { openHome } from '../../src/storage/home.ts';
import { localFiles } from '../../src/storage/shared/shared-files.ts';
import { longChain } from '../support/long-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { logsPipeline } from '../support/scene.ts';

/** The endpoint goes by `address`, while its transport leads to a node on loopback. */
async function chainAt(address, length) {
  const local = new URL(await serveChain(longChain(length)));
  const { env } = workspace({ CHAINMIRROR_SECRET_DATABASE: 'postgres://unused', CHAINMIRROR_RPC_BASE: address });
  const home = openHome(env);
  const folders = { lake: home.lake, scratch: home.server.scratch };
  mkdirSync(folders.scratch);
  const [store, engine] = await Promise.all([openStore(home, env), openEngine({ folders: [home.root] })]);
  const { catalog } = store;
  const connect = (given) => httpTransport({ ...given, url: local });
  // These blocks' hashes are made up, and cannot be proven.
  const settings = { verify: 'linked', headIntervalMs: null };
  const node = new ChainNode(chainNamed('base'), [new URL(address)], systemClock, connect, settings);
  const chain = new LocalChain({ node, catalog, engine, clock: systemClock, folders, files: localFiles });
  onTestFinished(async () => {
    await chain.close();
    engine.close();
    await catalog.destroy();
  });
  return { chain, store, engine };
}

async function estimateOf(address, length, source) {
  const { chain, engine } = await chainAt(address, length);
  const { sources } = await checkedPlan(toDefinition(logsPipeline(source), { cwd: '/' }), engine);
  return estimateChain(chain, [{ ...sources[0], next: 0 }]);
}

const BLOCKS = { dataset_name: 'base.raw_blocks' };

test('over a million calls to a remote endpoint need a yes', async () => {
  const estimate = await estimateOf('https://node.invalid/key', 1_200_000, BLOCKS);
  expect(estimate).toMatchObject({ blocks: 1_200_000, remote: true });
  expect(questionAbout([estimate])).toContain('1,200,000 calls');
});

test('fewer need none, unless several chains add up to more', async () => {
  const estimate = await estimateOf('https://node.invalid', 1_200_000, { ...BLOCKS, end_block: 599_999 });
  expect(estimate).toMatchObject({ calls: 600_000, calls_a_month: 0 });
  expect(questionAbout([estimate])).toBeNull();
  expect(questionAbout([estimate, estimate])).not.toBeNull();
});

test("the user's own node needs none", async () => {
  const estimate = await estimateOf('http://localhost:8545', 1_200_000, BLOCKS);
  expect(estimate.calls).toBeGreaterThan(1_000_000);
  expect(questionAbout([estimate])).toBeNull();
});

test.each(['ACTIVE', 'INACTIVE'])(
  'apply of a dear pipeline that is %s stores nothing without the yes',
  async (status) => {
    const { chain, store, engine } = await chainAt('https://node.invalid', 1_200_000);
    const handled = [];
    const supervisor = { find: () => undefined, inTurn: (work) => work(), handle: (_, event) => handled.push(event) };
    const chains = { get: async () => chain, estimate: (_, stretches) => estimateChain(chain, stretches) };
    const control = { store, engine, supervisor, chains };
    const application = { definition: logsPipeline(BLOCKS), status };
    expect(await apply(control, application)).toMatchObject({ outcome: 'needs confirmation', request: null });
    expect(handled).toEqual([]);
    expect(await apply(control, { ...application, force: true })).toMatchObject({ outcome: 'created' });
    expect(handled).toMatchObject([{ request: { status } }]);
  },
);
