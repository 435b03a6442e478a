import { expect, onTestFinished, test } from 'vitest';
import { DEPTHS } from '../../src/chain/heads.ts';
import { ModelChain, RpcError } from '../support/model-chain.ts';
import { seeded } from '../support/random.ts';
import { Crash, Simulator, source, transform } from './simulator.ts';

/** Each transaction makes one call, whose input tells the block that it ran in from any other. */
function tracesOf(block) {
  if (!block) throw new RpcError(-32000, 'block not found');
  return block.transactions.map(({ hash, fields: { from, to, value } }) => ({
    txHash: hash,
    result: { type: 'CALL', from, to, value, calls: [{ type: 'CALL', from: to, to, input: block.hash }] },
  }));
}

test.each([
  ['debug_traceBlockByNumber', (blocks, number) => blocks[Number(number)]],
  ['debug_traceBlockByHash', (blocks, hash) => blocks.find((block) => block.hash === hash)],
])('traces from %s are those of the chain, after crashes and reorgs amid the calls', async (method, find) => {
  const [random, chain] = [seeded(method), new ModelChain(7, method).mine(100)];
  let reorgsLeft = 0;
  chain.methods[method] = (tag) => {
    if (Number(find(chain.blocks, tag)?.number) > chain.head - 3 && reorgsLeft-- > 0) chain.reorg(random.int(1, 3));
    return tracesOf(find(chain.blocks, tag));
  };
  chain.methods.debug_traceTransaction = (hash) => {
    const block = chain.blocks.find(({ transactions }) => transactions.some((one) => one.hash === hash));
    return tracesOf(block).find(({ txHash }) => txHash === hash).result;
  };
  const sim = new Simulator({ model: chain }, { depths: { ...DEPTHS, finalMin: 4, settling: 10 } });
  onTestFinished(() => sim.close());
  const parts = {
    sources: [source('traces', 'model', 'traces')],
    transforms: [transform('inner_calls', ['id'], "SELECT id, block_hash, input FROM traces WHERE input <> '0x'")],
    sinks: [sim.sqliteSink('calls', 'inner_calls')],
  };

  for (let life = 0; life < 6; life++) {
    let pointsLeft = random.int(100, 900);
    reorgsLeft = 2;
    sim.onPoint = () => {
      if (--pointsLeft === 0) throw new Crash();
    };
    await sim.catchUp(parts);
    chain.reorg(random.int(1, 50));
  }
  [sim.onPoint, reorgsLeft] = [() => {}, 0];
  await sim.catchUp(parts);
  const hashes = chain.blocks.flatMap(({ hash, transactions }) => transactions.map(() => hash)).sort();
  expect(sim.query('SELECT block_hash, input FROM calls ORDER BY 1')).toEqual(
    hashes.map((hash) => ({ block_hash: hash, input: hash })),
  );
});
