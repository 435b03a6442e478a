import { describe, expect, test } from 'vitest';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { twoSinks, useServers } from '../support/served.ts';
import { startWebhook } from '../support/server.ts';

const idsOf = (rows) => rows.map(({ id }) => id).sort();

describe('rows that Postgres refuses', () => {
  const serve = useServers();

  test('are set aside, counted, alerted on and listed, and a replay sends them', async () => {
    const { chain, space, server, url } = await serve('refused');
    const webhook = await startWebhook();
    await space.run('alerts', 'add', webhook.url);
    const transfers = chain.mine(300).transfers();
    const [checked, raised] = [transfers[7], transfers[230]];
    await query(
      url,
      `CREATE TABLE odd_every (id text PRIMARY KEY CONSTRAINT picky CHECK (id <> '${checked.id}'), amount numeric);
       CREATE FUNCTION complain() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not this one'; END $$;
       CREATE CONSTRAINT TRIGGER late AFTER INSERT ON odd_every INITIALLY DEFERRED
         FOR EACH ROW WHEN (NEW.id = '${raised.id}') EXECUTE FUNCTION complain()`,
    );
    await server.apply(twoSinks('odd'));
    await server.reaches('odd', { execution_status: 'RUNNING', records_set_aside: 2, waiting_on: 'the next block' });
    const others = transfers.filter((one) => one !== checked && one !== raised);
    await server.until(async () => expect(idsOf(await query(url, 'SELECT id FROM odd_every'))).toEqual(idsOf(others)));
    await server.until(() => expect(webhook.posts.map(({ text }) => text).join()).toContain('has set rows aside'));

    const monitor = await space.run('pipeline', 'monitor', 'odd', '--max-refreshes', '1');
    const [heading, line] = monitor.stdout.split('\n');
    expect(line.slice(heading.indexOf('Set aside'))).toMatch(/^2 /);
    const listed = JSON.parse((await space.run('pipeline', 'set-aside', 'list', 'odd', '-o', 'json')).stdout);
    expect(listed).toMatchObject([
      { sink: 'every', stage: 'sink', block: checked.block.number, cause: expect.stringContaining('picky') },
      { sink: 'every', stage: 'sink', block: raised.block.number, cause: expect.stringContaining('not this one') },
    ]);
    expect(JSON.parse(listed[0].row)).toEqual({ id: checked.id, amount: checked.amount });

    await query(url, 'ALTER TABLE odd_every DROP CONSTRAINT picky; DROP TRIGGER late ON odd_every');
    expect((await space.run('pipeline', 'set-aside', 'replay', 'odd')).stdout).toContain('tries 2 of its rows again');
    await server.mirrors('odd');
    await server.reaches('odd', { records_set_aside: 0 });
  });
});

test('under run, a row that the SQL fails on is named, and replayed with no server once the SQL is mended', async () => {
  const chain = new ModelChain(7, 'failing').mine(80);
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
  const odd = chain.transfers()[12];
  const run = (cast) =>
    space.run(
      'run',
      space.write({
        name: 'casts',
        apiVersion: 3,
        sources: { rows: { type: 'dataset', dataset_name: 'model.erc20_transfers', filter: 'block_number <= 79' } },
        transforms: {
          numbered: {
            primary_key: 'id',
            sql: `SELECT id, ${cast}(CASE WHEN id = '${odd.id}' THEN 'none' ELSE '1' END AS INT) AS n FROM rows`,
          },
        },
        sinks: { out: { type: 'sqlite', from: 'numbered', path: 'out.db', table: 'rows' } },
      }),
    );
  const first = await run('CAST');
  expect(first.code).toBe(0);
  expect(first.stderr).toContain(`Set aside 1 row for sink out, from block ${odd.block.number} of model`);
  expect(first.stderr).toContain('chainmirror pipeline set-aside list casts');
  expect(space.sqlite('SELECT id FROM rows')).toHaveLength(chain.transfers().length - 1);
  const [listed] = JSON.parse((await space.run('pipeline', 'set-aside', 'list', 'pipeline.yaml', '-o', 'json')).stdout);
  expect(JSON.parse(listed.row)).toMatchObject({ block_hash: odd.block.hash, log_index: odd.logIndex });
  expect((await space.run('pipeline', 'set-aside', 'list', 'cast')).stderr).toContain('casts');

  await space.run('pipeline', 'set-aside', 'replay', 'casts');
  expect((await run('TRY_CAST')).stderr).not.toContain('aside');
  expect(idsOf(space.sqlite('SELECT id FROM rows'))).toEqual(idsOf(chain.transfers()));
  expect(space.sqlite('SELECT id FROM rows WHERE n IS NULL')).toEqual([{ id: odd.id }]);
});
