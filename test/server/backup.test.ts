import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect, test } from 'vitest';
import { query, realPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { twoSinks, useServers } from '../support/served.ts';
import { needs } from '../support/skip.ts';

const refusal = (pattern) => ({ code: 1, stderr: expect.stringMatching(pattern) });

needs(realPostgres).describe('a backup of a running server', () => {
  const newServer = useServers();

  test.for([
    ['over the same home', [], ['--force']],
    ['into a new home, without the lake', ['--without-lake'], []],
  ])('is restored %s, with one pipeline ahead of it and one not', async ([, backupFlags, restoreFlags]) => {
    const { chain, server, space } = await newServer(1);
    const names = ['ahead', 'waiting'];
    for (const name of names) await server.apply(twoSinks(name));
    await server.mirrors(...names);
    // This one has entries in its outbox, and gets no further.
    const release = await server.hang('waiting');
    const mining = setInterval(() => chain.mine(), 50);
    const backup = await space.run('backup', 'saved', ...backupFlags).finally(() => clearInterval(mining));
    expect(backup).toMatchObject({ code: 0 });
    expect(await space.run('restore', 'saved', '--force')).toMatchObject(refusal(/in use/));
    chain.reorg(40, 100);
    await server.mirrors('ahead');
    await server.running.stop('SIGKILL');
    await release();

    chain.mine(5);
    if (restoreFlags.length === 0) rmSync(space.home, { recursive: true });
    expect(await space.run('restore', 'saved', ...restoreFlags)).toMatchObject({ code: 0 });
    await server.start();
    await server.mirrors(...names);
    chain.reorg(30);
    await server.mirrors(...names);
  });

  test('ends a pipeline whose rows since the backup are off the chain, and names the way on', async () => {
    const { chain, server, space, url } = await newServer(2);
    await server.apply(twoSinks('ahead'));
    await server.mirrors('ahead');
    await space.run('backup', 'saved');
    chain.mine(20);
    await server.mirrors('ahead');
    await server.running.stop();
    chain.reorg(10);
    await space.run('restore', 'saved', '--force');
    await server.start();
    const errors = [{ hint: expect.stringMatching(/or drop them.*--from-snapshot none/) }];
    await server.reaches('ahead', { status: 'INACTIVE', errors });
    await query(url, 'DROP TABLE ahead_every, ahead_latest');
    await server.call('resumePipeline', { name: 'ahead', from_snapshot: 'none' });
    await server.mirrors('ahead');
  });
});

function makeNewer(path) {
  const database = new DatabaseSync(path);
  database.exec('UPDATE format SET version = version + 1');
  database.close();
}

test('a newer catalog is refused, and no faulty backup takes the place of a home', async () => {
  const space = workspace();
  const restore = () => space.run('restore', 'saved', '--force');
  expect(await space.run('backup', 'saved')).toMatchObject({ code: 0 });
  expect(await space.run('backup', space.write('', 'file'))).toMatchObject(refusal(/Give a new folder/));
  expect(await space.run('backup', 'home/..inside')).toMatchObject(refusal(/inside the home/));

  makeNewer(join(space.folder, 'saved/catalog.db'));
  expect(await restore()).toMatchObject(refusal(/Upgrade Chainmirror/));
  rmSync(join(space.folder, 'saved/catalog.db'));
  expect(await restore()).toMatchObject(refusal(/not a finished backup/));
  space.write('{', 'saved/backup.json');
  expect(await restore()).toMatchObject(refusal(/not a finished backup/));
  expect(existsSync(join(space.home, 'catalog.db'))).toBe(true);

  makeNewer(join(space.home, 'catalog.db'));
  expect(await space.run('server', 'start', '--foreground', '--port', '0')).toMatchObject(
    refusal(/Upgrade Chainmirror/),
  );
});
