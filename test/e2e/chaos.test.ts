import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { seeded } from '../support/random.ts';
import { useScenes } from '../support/scene.ts';
import { needs } from '../support/skip.ts';

const SEEDS = (process.env.CHAINMIRROR_TEST_SEEDS ?? '1,2').split(',').map(Number);

const toTable = (from, table) => ({ type: 'postgres', from, secret_name: 'DATABASE', schema: 'public', table });
const PIPELINE = {
  name: 'chaos',
  apiVersion: 3,
  sources: { transfers: { type: 'dataset', dataset_name: 'base.erc20_transfers', version: '1.0.0' } },
  transforms: {
    received: { type: 'sql', sql: 'SELECT recipient, amount, block_number FROM transfers', primary_key: 'recipient' },
  },
  sinks: { every: toTable('transfers', 'transfers'), latest: toTable('received', 'latest') },
};

/** Each happens once in a run, in an order and with sizes that the seed decides. */
function mishaps({ chain, postgres, random, program }) {
  const whileDown = async (change) => {
    await program.kill();
    await change();
    program.start();
  };
  const shorterFork = () => {
    const depth = random.int(2, 40);
    return chain.reorg(depth, random.int(1, depth - 1));
  };
  const killSoon = async (change, waitMsMax) => {
    await change();
    await sleep(random.int(0, waitMsMax));
    await whileDown(() => chain.reorg(random.int(1, 20)));
  };
  return {
    'a reorg 1 deep': () => chain.reorg(1),
    'a reorg 300 deep': () => chain.reorg(300),
    'a reorg of any depth': () => chain.reorg(random.int(2, 299)),
    'a shorter fork': shorterFork,
    'A to B to A': () => chain.thereAndBack(random.int(1, 10), program.caughtUp),
    'a deep reorg during downtime': () => whileDown(() => chain.reorg(random.int(65, 300))),
    'a shorter fork during downtime': () => whileDown(shorterFork),
    'kill -9 among new blocks': () => killSoon(() => chain.mine(random.int(1, 30)), 60),
    'kill -9 during a reorg': () => killSoon(() => chain.reorg(random.int(1, 300)), 250),
    'kill -9 during a start': () => killSoon(() => whileDown(() => chain.reorg(random.int(1, 100))), 1200),
    async 'a reorg while Postgres is down'() {
      await postgres.stop();
      await chain.mine(random.int(1, 10));
      await sleep(random.int(100, 400));
      await chain.reorg(random.int(1, 30));
      await postgres.start();
    },
    async 'kill -9 and a reorg while Postgres is down'() {
      await postgres.stop();
      await killSoon(() => chain.mine(random.int(1, 10)), 400);
      await postgres.start();
    },
  };
}

needs(withAnvil).describe('reorgs, crashes and outages', () => {
  const newScene = useScenes();

  test.for(SEEDS)('leave both sinks equal to the chain, seed %i', async (seed) => {
    // With so many recipients, a reorg often takes away the only transfer that one has had.
    const { chain, space, database, postgres } = await newScene({ seed, recipients: 200 });
    const random = seeded(`mishaps ${seed}`);
    const ownRows = [...chain.addresses.slice(0, 100), 'nobody'].map((recipient) => ({
      recipient,
      amount: '7',
      block_number: -1,
    }));
    await database.query(`CREATE TABLE latest (recipient text PRIMARY KEY, amount numeric, block_number bigint)`);
    await database.query('INSERT INTO latest SELECT * FROM json_populate_recordset(NULL::latest, $1)', [
      JSON.stringify(ownRows),
    ]);

    const file = space.write(PIPELINE);
    const history = [];
    let running = null;
    const program = {
      start() {
        running = space.start('run', file);
      },
      async kill() {
        const { code, stderr } = await running.stop('SIGKILL');
        expect(code, `it had ended by itself, after ${history.join(', ')}: ${stderr}`).toBeNull();
      },
      async caughtUp() {
        const transfers = await chain.transfers();
        const rows = [...ownRows, ...transfers].map(({ recipient, amount, block_number }) => [
          recipient,
          { recipient, amount, block_number },
        ]);
        const latest = [...new Map(rows).values()].sort((a, b) => (a.recipient < b.recipient ? -1 : 1));
        const after = `after ${history.join(', ')}`;
        await eventually(running, async () => {
          expect(await database.query('SELECT * FROM transfers ORDER BY block_number, log_index'), after).toEqual(
            transfers,
          );
          expect(await database.query('SELECT * FROM latest ORDER BY recipient COLLATE "C"'), after).toEqual(latest);
        });
      },
    };

    await chain.mine(400);
    program.start();
    await program.caughtUp();
    const left = Object.entries(mishaps({ chain, postgres, random, program }));
    while (left.length > 0) {
      const [[name, happen]] = left.splice(random.int(0, left.length - 1), 1);
      history.push(name);
      await happen();
      // Some overlap with the recovery from the one before.
      if (random.chance(0.7)) await program.caughtUp();
      if (random.chance(0.5)) await chain.mine(random.int(1, 10));
    }
    await chain.mine(1);
    await program.caughtUp();
    expect((await running.stop()).code).toBe(0);
    await program.caughtUp();
  });
});
