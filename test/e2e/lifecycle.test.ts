import { rmSync } from 'node:fs';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { pgbouncerProgram, realPostgres, startPgBouncer } from '../support/postgres.ts';
import { logsPipeline, useScenes } from '../support/scene.ts';
import { needs } from '../support/skip.ts';

needs(withAnvil).describe('a pipeline from anvil to Postgres', () => {
  const newScene = useScenes();

  /** A scene in which the pipeline has mirrored some history, and been stopped. */
  async function afterOneRun(pipeline = logsPipeline()) {
    const scene = await newScene();
    await scene.chain.mine(100);
    const file = scene.space.write(pipeline);
    const running = scene.space.start('run', file);
    const { length } = await scene.chain.logs();
    await eventually(running, async () =>
      expect(await scene.database.query('SELECT id FROM logs')).toHaveLength(length),
    );
    expect((await running.stop()).code).toBe(0);
    return { ...scene, start: (...flags) => scene.space.start('run', file, ...flags) };
  }

  test('exits 0 once a bounded range is delivered', async () => {
    const { chain, space, logsIn } = await newScene();
    await chain.mine(30);
    const { code, stderr } = await space.run('run', space.write(logsPipeline({ start_at: 10, end_block: 20 })));
    expect(code, stderr).toBe(0);
    const inRange = (await chain.logs()).filter(({ block_number }) => block_number >= 10 && block_number <= 20);
    expect(await logsIn('logs')).toEqual(inRange);
  });

  needs(realPostgres).test('SIGTERM drains what a slow sink has yet to take', async () => {
    const { chain, space, database, logsIn, matchesChain } = await newScene();
    const pipeline = logsPipeline();
    pipeline.sinks.screen = { type: 'print', from: 'logs' };
    await chain.mine(5);
    const running = space.start('run', space.write(pipeline));
    await matchesChain(running);

    const locker = new pg.Client(database.url);
    await locker.connect();
    onTestFinished(() => locker.end());
    await locker.query('BEGIN; LOCK TABLE logs');
    for (let round = 0; round < 3; round++) {
      await chain.mine(1);
      const { id } = (await chain.logs()).at(-1);
      await eventually(running, () => expect(running.stdout).toContain(id));
    }
    const ended = running.stop('SIGTERM');
    await eventually(running, () => expect(running.stderr).toContain('Stopping once'));
    await locker.query('ROLLBACK');
    expect((await ended).code).toBe(0);
    expect(await logsIn('logs')).toEqual(await chain.logs());
  });

  test('a second run is refused, and the first goes on', async () => {
    const { chain, space, matchesChain } = await newScene();
    await chain.mine(5);
    const file = space.write(logsPipeline());
    const first = space.start('run', file);
    await matchesChain(first);
    const second = await space.run('run', file);
    expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('already running') });
    await chain.mine(5);
    await matchesChain(first);
  });

  test('with its home folder deleted, it resumes from the position in the sink', async () => {
    const { chain, space, database, start, matchesChain } = await afterOneRun();
    const finalRows = () => database.query('SELECT id, xmin::text FROM logs WHERE block_number < 30 ORDER BY id');
    const before = await finalRows();
    rmSync(space.home, { recursive: true });
    await chain.mine(100);
    const running = start();
    await matchesChain(running);
    expect(running.stderr).toContain('holds a position that this home folder has no record of');
    expect(await finalRows()).toEqual(before);

    // This one reaches blocks that were first sent from the lost folder.
    await chain.reorg(110);
    await matchesChain(running);
  });

  test('with its home folder deleted and a reorg since, it stops, says why, and its advice works', async () => {
    const { chain, space, database, start, logsIn, matchesChain } = await afterOneRun();
    const before = await logsIn('logs');
    rmSync(space.home, { recursive: true });
    await chain.reorg(5);
    const { code, stderr } = await start().ended;
    expect(code).toBe(1);
    expect(stderr).toContain('Chain base has replaced blocks that sink database holds rows of');
    expect(await logsIn('logs')).toEqual(before);

    const [, block] = /rows from block (\d+) on.*--start-over/.exec(stderr);
    await database.query(`DELETE FROM logs WHERE block_number >= ${block}`);
    await matchesChain(start('--start-over'));
  });

  test('renamed, and with a reorg since, it stops and names the block and the old name', async () => {
    const { chain, space, start } = await afterOneRun();
    const height = await chain.height();
    await chain.reorg(5);
    space.write({ ...logsPipeline({ end_block: height }), name: 'renamed' });
    const { code, stderr } = await start().ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(`replaced block ${height}, .* from pipeline logs,`)]);
  });

  test('a table that was dropped is filled again', async () => {
    const { chain, database, start, matchesChain } = await afterOneRun();
    await database.query('DROP TABLE logs');
    await chain.mine(5);
    const running = start();
    await matchesChain(running);
    expect(running.stderr).toContain('filled again from the start');
  });

  test('a column that the pipeline gains is added, and filled from then on', async () => {
    const selecting = (columns) => {
      const pipeline = logsPipeline();
      pipeline.transforms = { chosen: { type: 'sql', sql: `SELECT ${columns} FROM logs`, primary_key: 'id' } };
      pipeline.sinks.database.from = 'chosen';
      return pipeline;
    };
    const { chain, space, database, start } = await afterOneRun(selecting('id, block_number, log_index'));
    const before = await chain.height();
    space.write(selecting('id, block_number, log_index, data'));
    await chain.mine(10);
    const expected = (await chain.logs()).map(({ id, block_number, data }) => ({
      id,
      data: block_number > before ? data : null,
    }));
    const rows = () => database.query('SELECT id, data FROM logs ORDER BY block_number, log_index');
    await eventually(start(), async () => expect(await rows()).toEqual(expected));
  });

  needs({ ...realPostgres, PgBouncer: pgbouncerProgram }).test(
    'works through PgBouncer, pooling by transaction',
    async () => {
      const { chain, space, postgres, database, matchesChain } = await newScene();
      const pooler = await startPgBouncer(postgres);
      onTestFinished(pooler.close);
      space.env.CHAINMIRROR_SECRET_DATABASE = pooler.through(database.url);
      const pipeline = logsPipeline();
      pipeline.sinks.twin = { ...pipeline.sinks.database, table: 'twin' };
      const file = space.write(pipeline);
      await chain.mine(100);
      for (const signal of ['SIGKILL', 'SIGTERM']) {
        const running = space.start('run', file);
        for (const change of [() => chain.mine(5), () => chain.reorg(10)]) {
          await change();
          await matchesChain(running, 'logs');
          await matchesChain(running, 'twin');
        }
        await running.stop(signal);
      }
    },
  );
});
