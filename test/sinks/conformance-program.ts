import { randomBytes } from 'node:crypto';
import { watch } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';
import { sorted } from './conformance-values.ts';
import { columnsOf } from './rig.ts';

/** More than any request that holds no rows. */
const ROWS_BYTES = 1200;
/** More than a compressor looks back. */
const NOISE_BYTES = 70_000;

/** The part of the conformance suite that runs the built program. */
export function programConformance({ destination, place, prepare, held }) {
  test('after kill -9 during a write, and a reorg meanwhile, comes to hold the rows of the chain', async () => {
    const chain = new ModelChain(7, 'conformance').mine(30);
    const proxy = destination.port && !destination.down ? await startTcpProxy(destination.port()) : null;
    const port = proxy?.port ?? destination.port?.();
    const space = workspace({
      CHAINMIRROR_RPC_MODEL: await serveChain(chain),
      CHAINMIRROR_SECRET_OUT: destination.secret?.(port) ?? '',
    });
    const file = space.write({
      name: 'pipe',
      sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest' } },
      transforms: { rows: { sql: 'SELECT id, recipient, amount FROM transfers' } },
      sinks: {
        out: { ...destination.keys(place(), port), from: 'rows', confirmations: 0, batch_flush_interval: '0s' },
      },
    });
    await prepare({ columns: columnsOf({ id: 'text', recipient: 'text', amount: 'wide' }), key: ['id'] });
    const matchesChain = (running) =>
      eventually(running, async () =>
        expect(await held()).toEqual(
          sorted(chain.transfers().map(({ id, recipient, amount }) => [id, recipient, amount])),
        ),
      );

    const first = space.start('run', file);
    await matchesChain(first);
    const kill = () => void first.stop('SIGKILL');
    if (proxy) {
      let sent = 0;
      proxy.onSend = ({ length }) => {
        sent += length;
        if (sent > ROWS_BYTES) kill();
      };
    } else {
      // With no wire to listen on, the nearest sign is a scratch file that the sink has encoded.
      const watcher = watch(
        join(space.home, 'pipelines', 'pipe', 'scratch'),
        (_, name) => name?.startsWith('rows-') && kill(),
      );
      onTestFinished(() => watcher.close());
    }
    chain.mine(60);
    // A sink that gives neither sign is killed once it is done.
    await Promise.race([first.ended, matchesChain(first).then(kill, () => undefined)]);
    expect((await first.ended).code, first.stderr).toBeNull();
    if (proxy) proxy.onSend = () => undefined;

    chain.reorg(12);
    const second = space.start('run', file);
    await matchesChain(second);
    expect((await second.stop()).stderr).not.toMatch(/error/i);
  });

  if (!destination.oversized) return;
  test('deletes the earlier total of a group whose new one is refused', async () => {
    const chain = new ModelChain(7, 'totals').mine(100);
    const space = workspace({
      CHAINMIRROR_RPC_MODEL: await serveChain(chain),
      CHAINMIRROR_SECRET_OUT: destination.secret?.(destination.port?.()) ?? '',
    });
    const { id } = chain.transfers().find(({ block }) => block.number > 10);
    const noise = randomBytes(NOISE_BYTES / 2).toString('hex');
    const large = `concat(${Array(Math.ceil(destination.oversized / NOISE_BYTES)).fill('noise')})`;
    const sql = `SELECT 'all' AS id, max(CASE id WHEN '${id}' THEN ${large} ELSE '!' END) AS note FROM noisy`;
    const fileUpTo = (end_block) =>
      space.write({
        name: 'pipe',
        sources: { transfers: { dataset_name: 'model.erc20_transfers', start_at: 'earliest', end_block } },
        transforms: {
          noisy: { sql: `SELECT id, '${noise}' AS noise FROM transfers` },
          totals: { sql, primary_key: 'id' },
        },
        sinks: { out: { ...destination.keys(place(), destination.port?.()), from: 'totals' } },
      });
    await prepare({ columns: columnsOf({ id: 'text', note: 'text' }), key: ['id'] });
    expect(await space.run('run', fileUpTo(10))).toMatchObject({ code: 0 });
    expect(await held()).toEqual([['all', '!']]);
    expect((await space.run('run', fileUpTo(30))).stderr).toMatch(/Set aside 1 row.*(large|bytes|size|413)/i);
    expect(await held()).toEqual([]);
  });
}
