import { expect, onTestFinished, test } from 'vitest';
import { DEPTHS } from '../../src/chain/heads.ts';
import { Crash, Simulator, source, transform } from '../pipeline/simulator.ts';
import { ModelChain, TOKENS } from '../support/model-chain.ts';
import { seeded } from '../support/random.ts';
import { Raw, serveHandler } from './rig.ts';

const [FIRST_SEED, SEEDS] = (process.env.CHAINMIRROR_SEEDS ?? '1,3').split(',').map(Number);
const LIVES = 8;
const TEXT = { type: { kind: 'text' }, notNull: false };

const handlerOf = (name, from, url, more) => ({
  ...{ name, type: 'handler', from, url, primaryKey: ['id'], headers: {}, secretName: null, payloadColumns: null },
  ...{ schemaOverride: { tag: TEXT }, oneRowPerRequest: false, payloadVersion: 0, batchSize: 20, timeoutMs: 60_000 },
  ...more,
});

/** Transfers of the first token add the ending of their amount to a table, against which those of the second are checked. */
function pipelineOf(sim, url, digits) {
  const ending = `right(CAST(amount AS STRING), ${digits})`;
  const checked = (not) =>
    `SELECT id, id AS original, recipient FROM checked WHERE ${not} dynamic_table_check('endings', ${ending})`;
  return {
    sources: TOKENS.slice(0, 2).map((token, index) =>
      source(['adding', 'checked'][index], 'left', 'erc20_transfers', { filter: `address = '${token}'` }),
    ),
    transforms: [
      { name: 'endings', type: 'dynamic_table', postgres: null, sql: `SELECT ${ending} AS value FROM adding` },
      transform('inside', ['id'], checked('')),
      transform('outside', ['id'], checked('NOT')),
      handlerOf('renamed', 'inside', url),
      transform('per_holder', ['recipient'], 'SELECT recipient, upper(tag) AS tag FROM renamed'),
      handlerOf('merged', 'outside', url, { payloadColumns: ['original'] }),
    ],
    sinks: ['inside', 'renamed', 'per_holder', 'merged'].map((from) => sim.sqliteSink(`${from}_rows`, from)),
  };
}

/** Worked out from the chain alone. */
function expected(chain, digits) {
  const [adding, checked] = TOKENS.map((token) => chain.transfers().filter(({ address }) => address === token));
  const isMember = ({ amount, block }) =>
    adding.some((added) => added.block.number <= block.number && added.amount.slice(-digits) === amount.slice(-digits));
  return { inside: checked.filter(isMember), outside: checked.filter((one) => !isMember(one)) };
}

/** Leaves some of the logs out, which only a second reading finds. */
const lossy = (random) => (request, honest) => {
  const lose = (reply, { method }) =>
    method === 'eth_getLogs' && reply.result
      ? { ...reply, result: reply.result.filter(() => !random.chance(0.02)) }
      : reply;
  const json = honest();
  return { json: Array.isArray(json) ? json.map((reply, index) => lose(reply, request[index])) : lose(json, request) };
};

const idsOf = (rows) => rows.map(({ id }) => id).sort();

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index))(
  'seed %i: after reorgs, crashes, restores and repairs, sinks hold the members of each block and the first accepted answers',
  async (seed) => {
    const random = seeded(seed);
    const chain = new ModelChain(7, seed).mine(random.int(300, 400));
    const depths = seed % 3 ? { ...DEPTHS, finalMin: 4, settling: random.int(0, 40) } : DEPTHS;
    const sim = new Simulator({ left: chain }, { depths, entryRows: random.pick([40, 150]) });
    onTestFinished(() => sim.close());
    if (seed % 3 === 2) sim.roam(seeded(-seed));

    // The handler never gives an answer twice, and may put it in the key. Each tag is listed under its question.
    const [given, accepted, askedAgain] = [new Map(), new Map(), []];
    let [tags, isFlaky] = [0, true];
    const { url } = await serveHandler((rows) => {
      if (isFlaky && random.chance(0.1)) return new Raw(503, 'busy');
      return rows.map(({ id, original, recipient }) => {
        const [question, tag] = [`${id ? 'renamed' : 'merged'} ${original}`, ++tags % 7 === 0 ? null : `t${tags}`];
        if (accepted.has(question)) askedAgain.push(question);
        given.set(question, [...(given.get(question) ?? []), tag]);
        return tag && (id ? { id: `${id} ${tag}`, original, recipient, tag } : { tag });
      });
    });

    let [digits, order, fork, highest] = [2, null, null, 0];
    const parts = () => pipelineOf(sim, url, digits);
    const upset = () => {
      const depth = Math.min(chain.head, random.pick([1, 2, 3, random.int(1, 30), random.int(1, 200)]));
      highest = Math.max(highest, chain.head);
      const kind = random.pick(['mine', 'reorg', 'reorg', 'back']);
      if (kind === 'mine') chain.mine(random.int(1, 12));
      else if (kind === 'reorg') fork = chain.reorg(depth, random.int(1, depth + 1));
      else if (fork) [chain.blocks, fork] = [fork, chain.blocks];
    };

    function tagsIn(handler, inputs) {
      const rows = sim.query(`SELECT original, tag FROM ${handler}_rows`);
      const held = new Map(rows.map(({ original, tag }) => [original, tag]));
      expect(rows.map(({ original }) => original).sort()).toEqual(idsOf(inputs.filter(({ id }) => held.has(id))));
      for (const { id } of inputs) {
        const [question, tag] = [`${handler} ${id}`, held.get(id) ?? null];
        expect(accepted.has(question) ? [accepted.get(question)] : given.get(question), question).toContain(tag);
        accepted.set(question, tag);
      }
      return held;
    }

    async function heal() {
      [sim.onPoint, sim.tampers, isFlaky] = [() => {}, {}, false];
      chain.mine(Math.max(0, highest - chain.head) + 1);
      await sim.catchUp(parts(), { order });
      await sim.check().then(() => sim.catchUp(parts(), { order }));
      const { inside, outside } = expected(chain, digits);
      expect(idsOf(sim.query('SELECT id FROM inside_rows'))).toEqual(idsOf(inside));
      tagsIn('merged', outside);
      const tagOf = tagsIn('renamed', inside);
      const latest = inside
        .filter(({ id }) => tagOf.has(id))
        .map(({ id, recipient }) => [recipient, tagOf.get(id).toUpperCase()]);
      const held = sim
        .query('SELECT recipient, tag FROM per_holder_rows')
        .map(({ recipient, tag }) => [recipient, tag]);
      expect(Object.fromEntries(held)).toEqual(Object.fromEntries(latest));
      expect(askedAgain).toEqual([]);
      isFlaky = true;
    }

    if (seed % 2) {
      // The repair is then carried in among the crashes and reorgs.
      sim.tampers = { left: lossy(random) };
      await sim.catchUp(parts());
      sim.tampers = {};
      await sim.check();
    }
    for (let life = 1; life <= LIVES; life++) {
      const crashAt = random.pick(['', 'catalog', 'engine', 'after engine', 'after sink write']);
      let [crashIn, points] = [random.int(1, crashAt.includes('sink') ? 12 : 300), 0];
      sim.onPoint = (point) => {
        points++;
        if (point.includes(crashAt) && --crashIn === 0) throw new Crash();
        if (point.includes('rpc') && random.chance(0.02)) upset();
      };
      if (life === 5 && seed % 4 < 2) {
        digits = 3;
        order = sim.order({ restore: [] });
      } else if (life > 1 && digits === 2 && random.chance(0.3)) {
        const block = random.int(0, chain.head);
        order = sim.order({ restore: parts().sinks.map(({ name: sink }) => ({ sink, chain: 'left', block })) });
      }
      await sim.run(parts(), { order, isOver: () => points > 1500 });
      for (let events = random.int(0, 2); events > 0; events--) upset();
      if (life % 4 === 0) await heal();
    }
  },
);

test('rows of settled blocks are retracted by the members that they were sent under, also across a crash and a reorg', async () => {
  const chain = new ModelChain(7, 'generations').mine(250);
  const sim = new Simulator({ left: chain }, { depths: { ...DEPTHS, finalMin: 4, settling: 0 }, entryRows: 8 });
  onTestFinished(() => sim.close());
  const parts = (digits) => ({
    ...pipelineOf(sim, 'http://unused.invalid', digits),
    sinks: [sim.sqliteSink('kept', 'inside')],
  });
  await sim.catchUp(parts(1));
  expect(idsOf(sim.query('SELECT id FROM kept'))).toEqual(idsOf(expected(chain, 1).inside));

  const order = sim.order({ restore: [] });
  let writes = 0;
  sim.onPoint = (point) => {
    if (point === 'after sink write' && ++writes === 2) throw new Crash();
  };
  expect(await sim.catchUp(parts(3), { order })).toBe('crashed');
  chain.reorg(60);
  await sim.catchUp(parts(3), { order });
  expect(idsOf(sim.query('SELECT id FROM kept'))).toEqual(idsOf(expected(chain, 3).inside));
});
