import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';

test('while Postgres is down, also across a restart, the other sink stays live and gets no row twice', async () => {
  const [chain, postgres] = [new ModelChain(7, 'two sinks').mine(40), await startPostgres()];
  onTestFinished(() => postgres.close());
  const [url, proxy] = [await postgres.createDatabase(), await startTcpProxy(postgres.port)];
  const space = workspace({
    CHAINMIRROR_RPC_MODEL: await serveChain(chain),
    CHAINMIRROR_SECRET_DB: url.replace(`:${postgres.port}/`, `:${proxy.port}/`),
  });
  const file = space.write({
    name: 'both',
    sources: { rows: { dataset_name: 'model.erc20_transfers' } },
    sinks: {
      table: { type: 'postgres', from: 'rows', secret_name: 'DB', schema: 'public', table: 'rows' },
      lines: { type: 'print', from: 'rows' },
    },
  });
  const runs = [space.start('run', file)];
  const sortedIds = (rows) => rows.map(({ id }) => id).sort();
  const holdsChain = (read) =>
    eventually(runs.at(-1), async () => expect(sortedIds(await read())).toEqual(sortedIds(chain.transfers())));
  const inTable = () => query(url, 'SELECT id FROM rows');
  const printed = () => runs.flatMap(({ stdout }) => stdout.split('\n').slice(0, -1)).map((line) => JSON.parse(line));

  await holdsChain(inTable);
  proxy.down();
  chain.mine(20);
  await holdsChain(printed);
  await runs[0].stop();
  chain.mine(20);
  runs.push(space.start('run', file));
  await holdsChain(printed);
  await proxy.up();
  await holdsChain(inTable);
  await runs[1].stop();
  expect(sortedIds(printed())).toEqual(sortedIds(chain.transfers()));
});

test('one sink waits for finality and for its flush interval, and the other for nothing', async () => {
  const chain = Object.assign(new ModelChain(7, 'depths').mine(100), { finality: 40 });
  const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
  const sink = { type: 'sqlite', from: 'rows', path: 'out.db' };
  const file = space.write({
    name: 'depths',
    sources: { rows: { dataset_name: 'model.erc20_transfers' } },
    sinks: { head: sink, final: { ...sink, confirmations: 'final', batch_size: '1GB', batch_flush_interval: '300ms' } },
  });
  const running = space.start('run', file);
  const idsIn = (table) => space.sqlite(`SELECT id FROM ${table} ORDER BY block_number, log_index`).map(({ id }) => id);
  const upTo = (last) => chain.transfers().flatMap(({ id, block }) => (block.number <= last ? id : []));
  await eventually(running, () => expect([idsIn('head'), idsIn('final')]).toEqual([upTo(99), upTo(59)]));
});
