import { rmSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { TOKENS } from '../support/model-chain.ts';
import { query, startPostgres } from '../support/postgres.ts';
import { SUCCESS, stageRig } from './rig.ts';

const postgres = await startPostgres();
afterAll(() => postgres.close());

const [CREATED, SWAP] = ['c1', '5a'].map((byte) => `0x${byte.repeat(32)}`);
const FACTORY = TOKENS[0];
const poolAt = (index) => `0x${(0xabc000 + index).toString(16).padStart(40, '0')}`;
const creation = (index) => ({
  address: FACTORY,
  topics: [CREATED],
  data: `0x${poolAt(index).slice(2).padStart(64, '0')}`,
});
const swap = (index) => ({ address: poolAt(index), topics: [SWAP], data: '0x' });
const idsOf = (rows) => rows.map(({ id }) => id).sort();

/** Adds a block with just these logs. */
function mineLogs(chain, ...logs) {
  const [template] = chain.blocks.flatMap(({ transactions }) => transactions);
  const block = chain.mine().blocks.pop();
  chain.blocks.push(chain.seal({ ...block, transactions: [{ ...template, hash: `0x${chain.random.hex(32)}`, logs }] }));
}

const factory = (table) => ({
  pools: {
    ...{ type: 'dynamic_table', backend_entity_name: 'pools', ...table },
    sql: `SELECT '0x' || upper(substr(data, 27)) AS pool FROM transfers WHERE address = '${FACTORY}' AND topics LIKE '${CREATED}%'`,
  },
  swaps: {
    type: 'sql',
    sql: `SELECT id, address, block_number FROM transfers WHERE topics LIKE '${SWAP}%' AND dynamic_table_check('Pools', address)`,
  },
});

const swapsIn = (rig) => rig.space.sqlite('SELECT address, block_number FROM rows ORDER BY 2, 1').map(Object.values);

test('a child counts from the block of its creation, across a restart, a reorg and a lost home', async () => {
  const url = await postgres.createDatabase();
  const rig = await stageRig('factory', { blocks: 10, env: { CHAINMIRROR_SECRET_DB: url } });
  const { chain, space } = rig;
  mineLogs(chain, swap(1));
  mineLogs(chain, swap(1), creation(1), swap(2));
  chain.mine(200);
  const file = rig.file(factory({ backend_type: 'Postgres', secret_name: 'DB' }), {
    dataset_name: 'model.raw_logs',
    end_block: undefined,
  });
  const reaches = async (swaps, pools) => {
    const running = space.start('run', file);
    await eventually(running, async () => {
      expect(swapsIn(rig)).toEqual(swaps.map(([pool, block]) => [poolAt(pool), block]));
      expect(await query(url, 'SELECT value FROM streamling.pools ORDER BY 1')).toEqual(
        pools.map((pool) => ({ value: poolAt(pool) })),
      );
    });
    await running.stop();
  };
  await reaches([[1, 11]], [1]);
  const asked = chain.calls
    .filter(({ method }) => method === 'eth_getLogs')
    .map(({ params }) => params[0].topics[0]?.toSorted());
  expect(asked).toContainEqual([SWAP, CREATED]);

  mineLogs(chain, creation(2), swap(1), swap(2));
  await reaches(
    [
      [1, 11],
      [1, 212],
      [2, 212],
    ],
    [1, 2],
  );
  chain.blocks.pop();
  mineLogs(chain);
  mineLogs(chain, swap(2), creation(3), swap(3));
  await reaches(
    [
      [1, 11],
      [3, 213],
    ],
    [1, 3],
  );

  rmSync(space.home, { recursive: true });
  mineLogs(chain, swap(1));
  await reaches(
    [
      [1, 11],
      [3, 213],
      [1, 214],
    ],
    [1, 3],
  );
  expect(await space.run('pipeline', 'audit', 'staged')).toEqual(SUCCESS);
  const { stdout } = await space.run('pipeline', 'preview', file, '--blocks', '2', '-o', 'json');
  const totals = Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, total }) => [name, total]));
  expect(totals).toMatchObject({ pools: 1, swaps: 1 });
});

test('an edit of the Postgres table counts from the next block read, and for all history after starting over', async () => {
  const url = await postgres.createDatabase();
  const rig = await stageRig('edited', { env: { CHAINMIRROR_SECRET_DB: url } });
  const transforms = {
    watched: {
      type: 'dynamic_table',
      backend_type: 'Postgres',
      backend_entity_name: 'My "List"',
      secret_name: 'DB',
      schema: 'public',
      column: 'token',
    },
    kept: { type: 'sql', sql: "SELECT id FROM transfers WHERE dynamic_table_check('watched', address)" },
  };
  const table = '"My ""List"""';
  await query(url, `CREATE TABLE ${table} (token text); INSERT INTO ${table} VALUES ('0x${'A1'.repeat(20)} '), (NULL)`);
  expect(await rig.run(transforms)).toEqual(SUCCESS);
  const edited = rig.chain.head;
  await query(url, `UPDATE ${table} SET token = '${TOKENS[1]}'`);
  const all = rig.chain.mine(40).transfers();
  await rig.run(transforms);
  expect(idsOf(rig.rows())).toEqual(
    idsOf(all.filter(({ address, block }) => address === TOKENS[Number(block.number > edited)])),
  );
  expect(await rig.space.run('pipeline', 'audit', 'staged')).toEqual(SUCCESS);
  await rig.run(transforms, '--start-over');
  expect(idsOf(rig.rows())).toEqual(idsOf(all.filter(({ address }) => address === TOKENS[1])));
});
