import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LogLimits } from '../../src/chain/endpoints/log-limits.ts';
import { Sampling } from '../../src/chain/endpoints/sampling.ts';
import { DEPTHS } from '../../src/chain/heads.ts';
import { askForReplay, listAside } from '../../src/pipeline/set-aside/set-aside.ts';
import { ModelChain } from '../support/model-chain.ts';
import { onLogs } from '../support/node-faults.ts';
import { Crash, Simulator, source, transform } from './simulator.ts';

const SETTLING_AT_ONCE = { depths: { ...DEPTHS, finalMin: 4, settling: 0 } };

function setUp(tuning = {}) {
  const chain = new ModelChain(7, 'rebuild').mine(300);
  const sim = new Simulator({ model: chain }, tuning);
  onTestFinished(() => sim.close());
  const parts = (columns = 'id, amount') => ({
    sources: [source('erc20', 'model', 'erc20_transfers')],
    transforms: [
      transform('each', ['id'], `SELECT ${columns} FROM erc20`),
      transform('received', ['recipient'], `SELECT recipient, ${columns} FROM erc20`),
    ],
    sinks: [sim.sqliteSink('transfers', 'each'), sim.sqliteSink('latest', 'received')],
  });
  const held = (table) => sim.query(`SELECT id, amount FROM ${table} ORDER BY id`);
  const inOrder = (rows) => rows.map(({ id, amount }) => ({ id, amount })).sort((a, b) => (a.id < b.id ? -1 : 1));
  const expectRight = (keeps = () => true) => {
    const transfers = chain.transfers().filter(keeps);
    expect(held('transfers')).toEqual(inOrder(transfers));
    expect(held('latest')).toEqual(inOrder([...new Map(transfers.map((one) => [one.recipient, one])).values()]));
  };
  const aside = () => sim.withCatalog((catalog) => listAside(catalog, 'sim', { limit: 1000, offset: 0 }));
  const replay = () => sim.withCatalog((catalog) => askForReplay(catalog, 'sim'));
  return { chain, sim, parts, held, expectRight, aside, replay };
}

/** The last transfers of those recipients that have had several, and none lately. */
function lastOfRareHolders(chain) {
  const all = chain.transfers();
  return all
    .filter(
      (one) =>
        one === all.findLast(({ recipient }) => recipient === one.recipient) &&
        one !== all.find(({ recipient }) => recipient === one.recipient) &&
        one.block.number < 250,
    )
    .filter((one, index, rare) => one.block !== rare[index - 1]?.block);
}

/** Runs through a node that loses one log, alters another and makes up a third. Samples, which might see that, are off. */
async function misled({ chain, sim, parts, expectRight }) {
  const sampling = vi.spyOn(Sampling.prototype, 'isDue').mockReturnValue(false);
  // So are the second looks at a reply that may have been cut off.
  const cutOff = vi.spyOn(LogLimits.prototype, 'maybeCutOff').mockReturnValue(false);
  const [lost, altered, doubled] = lastOfRareHolders(chain);
  const is = (transfer, log) => log.blockHash === transfer.block.hash && Number(log.logIndex) === transfer.logIndex;
  sim.tampers.model = onLogs((_, honest) => ({
    result: honest().flatMap((log) => {
      if (is(altered, log)) return { ...log, data: `0x${'0'.repeat(63)}7` };
      return is(lost, log) ? [] : is(doubled, log) ? [log, { ...log, logIndex: '0x63' }] : log;
    }),
  }));
  await sim.catchUp(parts()).finally(() => [sampling.mockRestore(), cutOff.mockRestore()]);
  expect(expectRight).toThrow();
  sim.tampers = {};
}

describe.each([
  ['near the head', {}],
  ['once settled', SETTLING_AT_ONCE],
])('%s', (_name, tuning) => {
  test('a repair of the lake reaches every sink, with the rows of those blocks alone', async () => {
    const scene = setUp(tuning);
    const { chain, sim, parts, expectRight } = scene;
    await misled(scene);
    expect(await sim.check()).not.toEqual([]);
    await sim.tidy();
    sim.sent.clear();
    await sim.catchUp(parts());
    expectRight();
    expect(sim.sent.get('transfers')).toBeLessThan(25);

    sim.sent.clear();
    await sim.catchUp(parts());
    expect([...sim.sent.values()]).toEqual([]);
    chain.reorg(290);
    await sim.catchUp(parts());
    expectRight();
  });

  test('a repair is made with the SQL that was in force, whenever a crash interrupts it', async () => {
    const scene = setUp(tuning);
    const { sim, parts, expectRight } = scene;
    await misled(scene);
    await sim.check();
    for (let [crashAt, outcome] = [3, 'crashed']; outcome === 'crashed'; crashAt += 37) {
      let points = 0;
      sim.onPoint = () => {
        if (++points === crashAt) throw new Crash();
      };
      outcome = await sim.catchUp(parts('id, amount + 1 AS amount'));
    }
    expectRight();
  });

  test('rows that the SQL fails on are set aside, go with a reorg, and are sent by a replay', async () => {
    const { chain, sim, parts, expectRight, aside, replay } = setUp(tuning);
    const odd = [...lastOfRareHolders(chain).slice(0, 3), ...chain.transfers().slice(-2)];
    const failing = `id, CASE WHEN id IN (${odd.map(({ id }) => `'${id}'`)}) THEN CAST(id AS INT) ELSE amount END AS amount`;
    const isSound = ({ id }) => !odd.some((one) => one.id === id);
    const listed = async () => (await aside()).filter(({ sink }) => sink === 'latest').map(({ block }) => block);
    await sim.catchUp(parts(failing));
    expectRight(isSound);
    expect(await listed()).toEqual(odd.map(({ block }) => block.number));

    chain.reorg(300 - odd[2].block.number);
    await sim.catchUp(parts(failing));
    expectRight(isSound);
    expect(await listed()).toEqual(odd.slice(0, 2).map(({ block }) => block.number));

    await replay();
    await sim.catchUp(parts(failing));
    expect(await aside()).toMatchObject(Array(4).fill({ replay: 0 }));
    await replay();
    await sim.catchUp(parts());
    expectRight();
    expect(await aside()).toEqual([]);
    chain.reorg(290);
    await sim.catchUp(parts());
    expectRight();
  });
});

test('a row that one sink refuses reaches the others, and leaves the list when a reorg takes it', async () => {
  const { chain, sim, parts, held, expectRight, aside } = setUp();
  const odd = chain.transfers().at(-20);
  sim.query(`CREATE TABLE transfers (id TEXT PRIMARY KEY CHECK (id <> '${odd.id}'), amount TEXT)`);
  await sim.catchUp({ ...parts(), sinks: [...parts().sinks, sim.sqliteSink('copy', 'each')] });
  expect(held('transfers')).toEqual(held('copy').filter(({ id }) => id !== odd.id));
  expect(held('copy')).toHaveLength(chain.transfers().length);
  expect(await aside()).toMatchObject([{ sink: 'transfers', stage: 'sink', block: odd.block.number }]);
  chain.reorg(300 - odd.block.number);
  await sim.catchUp(parts());
  expectRight();
  expect(await aside()).toEqual([]);
});

test('a sink that refuses many rows stops the pipeline, and nothing is lost', async () => {
  const { sim, parts, expectRight, replay } = setUp();
  sim.query('CREATE TABLE transfers (id TEXT PRIMARY KEY, amount TEXT)');
  sim.query("CREATE TRIGGER shut BEFORE INSERT ON transfers BEGIN SELECT RAISE(ABORT, 'shut'); END");
  await expect(sim.catchUp(parts())).rejects.toThrow(/Sink transfers: It refuses more than 100 rows .*shut/);
  sim.query('DROP TRIGGER shut');
  await replay();
  await sim.catchUp(parts());
  expectRight();
});

test('in a join, only the log that fails is set aside, and not its transaction', async () => {
  const { chain, sim, aside } = setUp();
  const all = chain.transfers();
  const odd = all.find((one, index) => one.transactionHash === all[index + 1].transactionHash);
  const sql = `SELECT e.id, CAST(CASE WHEN e.id = '${odd.id}' THEN t.hash ELSE '1' END AS INT) AS n
    FROM erc20 e JOIN txs t ON t.hash = e.transaction_hash`;
  await sim.catchUp({
    sources: [source('erc20', 'model', 'erc20_transfers'), source('txs', 'model', 'receipt_transactions')],
    transforms: [transform('joined', ['id'], sql)],
    sinks: [sim.sqliteSink('out', 'joined')],
  });
  expect(sim.query('SELECT id FROM out')).toHaveLength(all.length - 1);
  expect((await aside()).map(({ row }) => JSON.parse(row).log_index)).toEqual([odd.logIndex]);
});

describe('a lake that has been tidied', () => {
  async function followed() {
    const scene = setUp(SETTLING_AT_ONCE);
    await scene.sim.catchUp(scene.parts());
    let blocks = 60;
    const isOver = ({ chains: [{ atHead, delivered } = {}] }) => {
      if (!atHead || delivered < scene.chain.head) return false;
      if (blocks-- > 0) scene.chain.mine(1);
      return blocks < 0;
    };
    await scene.sim.run(scene.parts(), { isOver });
    return scene;
  }

  test('still undoes a deep reorg, and the record of the blocks that were followed one by one is joined', async () => {
    const { chain, sim, parts, expectRight } = await followed();
    await sim.tidy();
    const live = await sim.withCatalog((catalog) =>
      catalog.selectFrom('entries').selectAll().where('standing_to', '>=', 300).where('parcel', 'is', null).execute(),
    );
    expect(live.length).toBeLessThanOrEqual(4);
    chain.reorg(50);
    await sim.catchUp(parts());
    expectRight();
  });

  test('stops at a reorg of blocks that have been evicted, and says so', async () => {
    const { chain, sim, parts } = await followed();
    await sim.tidy({ evicting: true });
    chain.reorg(200);
    await expect(sim.catchUp(parts())).rejects.toThrow(/has replaced blocks .* the lake no longer has blocks \d+ to/);
  });
});

test('a reorg to a shorter chain, below the hashes that were kept, is reported, and undone once the chain has grown', async () => {
  const { chain, sim, parts, expectRight } = setUp(SETTLING_AT_ONCE);
  await sim.catchUp(parts());
  chain.reorg(40, 2);
  const isOver = ({ chains: [own] }) => own?.atHead || sim.logs.some((line) => line.startsWith('Suspected rollback'));
  await sim.run(parts(), { isOver });
  expect(sim.logs.join('\n')).toMatch(/^(Suspected rollback|Reorg)/m);
  chain.mine(40);
  await sim.catchUp(parts());
  expectRight();
});
