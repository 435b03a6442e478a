import { expect, onTestFinished, test } from 'vitest';
import { DEPTHS } from '../../src/chain/heads.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { ModelChain } from '../support/model-chain.ts';
import { seeded } from '../support/random.ts';
import { Simulator, source, transform } from './simulator.ts';

const by = (wins, tie) => ({ by: { column: 'score', wins, key: 'update_where' }, tie });
const RULES = { first: { by: null, tie: 'first' }, highest: by('highest', 'last'), lowest: by('lowest', 'first') };

/** Ties, NULLs, both signs, and more digits than a double holds. */
const SCORE = `CASE WHEN amount % 7 > 0 THEN (amount % 23 - 11) * ${10n ** 40n} + amount % 2 END`;
const scoreOf = (amount) => (amount % 7n > 0n ? ((amount % 23n) - 11n) * 10n ** 40n + (amount % 2n) : null);

function replaces({ by: ranking, tie }, next, held) {
  if (!ranking || next === held) return tie === 'last';
  if (next === null || held === null) return held === null;
  return ranking.wins === 'highest' ? next > held : next < held;
}

function expected(chain, rule, flipped) {
  const held = new Map();
  for (const { id, recipient, amount, block } of chain.transfers()) {
    const plain = scoreOf(BigInt(amount));
    const score = plain && block.number > flipped ? -plain : plain;
    if (!held.has(recipient) || replaces(rule, score, held.get(recipient).score)) held.set(recipient, { id, score });
  }
  return [...held.values()].map(({ id }) => id).sort();
}

function setUp(seed) {
  const names = Object.keys(RULES);
  const chain = new ModelChain(7, seed).mine(60);
  chain.finality = 4;
  const sim = new Simulator({ left: chain }, { depths: { ...DEPTHS, finalMin: 4, settling: 3 }, entryRows: 30 });
  onTestFinished(() => sim.close());
  const sinks = names.map((name) => ({ name, type: 'blackhole', from: 'scored', winner: RULES[name] }));
  /** Blocks after `flipped` get the opposite score, and are sent again if `isRestored`. */
  async function holds({ flipped = 1e9, isRestored = false } = {}) {
    const sql = `SELECT id, recipient, (${SCORE}) * CASE WHEN block_number > ${flipped} THEN -1 ELSE 1 END AS score FROM transfers`;
    const parts = {
      sources: [source('transfers', 'left', 'erc20_transfers')],
      transforms: [transform('scored', ['recipient'], sql)],
      sinks,
    };
    const restore = names.map((sink) => ({ sink, chain: 'left', block: flipped }));
    await sim.catchUp(parts, { order: isRestored ? sim.order({ restore }) : null });
    for (const name of names)
      expect([...sim.unkept.get(name).values()].map(({ id }) => id).sort(), name).toEqual(
        expected(chain, RULES[name], flipped),
      );
  }
  return { chain, holds };
}

test.each([1, 2])(
  'seed %i: each rule holds through deep reorgs, and a restore that changes the scores',
  async (seed) => {
    const random = seeded(seed);
    const { chain, holds } = setUp(seed);
    const flipped = random.int(10, 25);
    await holds();
    await holds({ flipped, isRestored: true });
    for (const depth of [2, random.int(20, 50)]) {
      chain.reorg(depth, depth + 1);
      await holds({ flipped });
    }
  },
);

test("DuckDB's sort keys, which the catalog stores as ranks, keep their bytes", async () => {
  const engine = await openEngine({ folders: [] });
  onTestFinished(() => engine.close());
  const terms = ["'-300'::BIGNUM", '1.5::DOUBLE', '2.5', "TIMESTAMP '2024-01-31'", '7::BIGINT', 'NULL::BIGINT'].map(
    (value, index) => `${value}, '${index % 2 ? 'DESC' : 'ASC'} NULLS FIRST'`,
  );
  const [{ rank }] = await engine.all(`SELECT hex(create_sort_key(${terms})) AS rank`);
  expect(rank).toMatchInlineSnapshot(`"027FFFFDFED300024007FFFFFFFFFFFF028019027FF9EFCD70A19FFF02800000000000000701"`);
});
