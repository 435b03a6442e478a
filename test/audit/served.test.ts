import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { query, realPostgres } from '../support/postgres.ts';
import { tableSink, twoSinks, useServers } from '../support/served.ts';
import { needs } from '../support/skip.ts';
import { auditing, faults } from './support.ts';

/** The last blocks may have no rows, so a table can be right before its position is at the head. */
const atHead = (server, chain, name) =>
  server.until(async () => {
    const blocks = (await server.call('pipelineState', { name })).map(({ block }) => block);
    expect(new Set(blocks)).toEqual(new Set([chain.head]));
  });

needs(realPostgres).describe('through the server, in Postgres', () => {
  const serve = useServers();

  test('rows deleted, changed and added by hand are found and mended, beside a writer and through reorgs', async () => {
    const { chain, space, server, url } = await serve(1);
    const audit = auditing(space);
    await server.apply(twoSinks('p'));
    await server.mirrors('p');
    await atHead(server, chain, 'p');
    const transfers = chain.transfers();
    const [gone, altered] = transfers;
    await query(
      url,
      `DELETE FROM p_every WHERE id = '${gone.id}'; UPDATE p_every SET amount = amount - 1 WHERE id = '${altered.id}';
      INSERT INTO p_every VALUES ('by hand', 1); INSERT INTO p_latest VALUES ('nobody', 1)`,
    );

    const found = await audit('p');
    expect(found.code).toBe(1);
    expect(found.every).toMatchObject({
      ...{ outcome: 'faulty', found: faults(1, 1, 1), same: transfers.length - 2 },
      blocks: [{ chain: 'base', from: 0, to: chain.head, levels: expect.arrayContaining(['checked']) }],
    });
    const amounts = { name: 'amount', table: `${BigInt(altered.amount) - 1n}`, pipeline: altered.amount };
    expect(found.every.differences).toEqual([
      { kind: 'changed', key: { id: altered.id }, block: altered.block.number, columns: [amounts] },
      { kind: 'missing', key: { id: gone.id }, block: gone.block.number, columns: [] },
      { kind: 'extra', key: { id: 'by hand' }, block: null, columns: [] },
    ]);
    expect(found.latest.found).toEqual(faults(0, 0, 1));

    async function churn() {
      for (const depth of [0, 3, 0, 5]) {
        if (depth > 0) chain.reorg(depth);
        else chain.mine(2);
        await atHead(server, chain, 'p');
      }
    }
    const [mended] = await Promise.all([audit('p', '--repair'), churn()]);
    expect(mended).toMatchObject({
      code: 0,
      every: { outcome: 'repaired', found: faults(1, 1, 1), remaining: faults() },
      latest: { outcome: 'repaired', found: faults(0, 0, 1) },
    });
    await server.mirrors('p');
  });

  test('in a shared table, the rows of other pipelines are no fault, and stay', async () => {
    const { chain, space, server, url } = await serve(2);
    const [token] = chain.transfers().map(({ address }) => address);
    for (const [name, test] of Object.entries({ one: '=', two: '<>' })) {
      const whole = twoSinks(name, `SELECT id, block_number FROM transfers WHERE address ${test} '${token}'`);
      await server.apply({
        ...whole,
        transforms: { each: whole.transforms.each },
        sinks: { out: tableSink('each', 't') },
      });
    }
    const rows = async () => (await query(url, 'SELECT id FROM t')).length;
    for (const name of ['one', 'two']) await atHead(server, chain, name);
    await query(url, `DELETE FROM t WHERE id = '${chain.transfers()[0].id}'`);

    const { code, out } = await auditing(space)('one', '--repair');
    const others = chain.transfers().filter(({ address }) => address !== token).length;
    expect([code, out]).toMatchObject([0, { outcome: 'repaired', found: faults(1), unverifiable: others }]);
    expect(out.notes.join()).toContain('sink out of pipeline two');
    expect(await rows()).toBe(chain.transfers().length);
  });

  test('an audit can be cancelled, and the pipeline goes on', async () => {
    const { chain, space, server, url } = await serve(3);
    await server.apply(twoSinks('p'));
    await server.mirrors('p');
    await expect(server.call('auditStatus', { name: 'p' })).rejects.toThrow('has had no audit');
    await query(url, 'DELETE FROM p_every');
    // The repair waits for this lock, so the audit cannot end by itself.
    const release = await server.hang('p');
    await server.call('startAudit', { name: 'p', repair: true });
    await expect(server.call('startAudit', { name: 'p' })).rejects.toThrow('being audited already');
    expect(await server.call('cancelAudit', { name: 'p' })).toMatchObject({
      ...{ status: 'failed', error: { message: expect.stringContaining('cancelled') } },
    });
    expect(existsSync(join(space.home, 'pipelines', 'p', 'audit'))).toBe(false);
    await release();
    await server.call('startAudit', { name: 'p', repair: true });
    await server.until(async () =>
      expect((await server.call('auditStatus', { name: 'p', wait: 5 })).report.ok).toBe(true),
    );
    chain.mine(5);
    await server.mirrors('p');
  });
});
