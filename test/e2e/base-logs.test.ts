import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withAnvil } from '../support/anvil.ts';
import { useScenes } from '../support/scene.ts';
import { needs, referenceDir } from '../support/skip.ts';

/** The file as Goldsky's page prints it: from the line after its name to the next blank one. */
function baseLogsYaml() {
  const page = readFileSync(join(referenceDir, 'spec/operating-pipelines.txt'), 'utf8');
  return /^base-logs\.yaml\n(.+?\n)\n/ms.exec(page)[1];
}

needs({ ...withAnvil, CHAINMIRROR_REFERENCE_DIR: referenceDir }).describe("Goldsky's base-logs.yaml", () => {
  const newScene = useScenes();

  test('backfills, follows the head, and resumes after Ctrl-C and after kill -9', async () => {
    const { chain, space, database, matchesChain } = await newScene();
    space.env.CHAINMIRROR_SECRET_GOLDSKY_SECRET = database.url;
    const file = space.write(baseLogsYaml(), 'base-logs.yaml');
    const caughtUp = (running) => matchesChain(running, 'base_logs');
    /** A row that is written again gets another `xmin`. */
    const versions = () => database.query('SELECT id, xmin::text FROM base_logs');

    await chain.mine(300);
    const first = space.start('run', file);
    await caughtUp(first);
    await chain.mine(3);
    await caughtUp(first);
    const interrupted = await first.stop('SIGINT');
    expect(interrupted.code).toBe(0);
    expect(interrupted.stderr).toContain('base at block 304. Run again to go on.');

    const beforeResuming = await versions();
    await chain.mine(20);
    const second = space.start('run', file);
    await caughtUp(second);
    await chain.mine(5);
    await second.stop('SIGKILL');

    await chain.mine(20);
    const third = space.start('run', file);
    await caughtUp(third);
    expect((await third.stop()).code).toBe(0);
    expect(await versions()).toEqual(expect.arrayContaining(beforeResuming));

    const lake = await space.run('sql', 'SELECT * FROM base.logs ORDER BY block_number, log_index', '-o', 'json');
    expect(JSON.parse(lake.stdout)).toEqual(await chain.logs());
  });
});
