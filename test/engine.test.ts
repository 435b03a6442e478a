import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { openEngine } from '../src/engine/engine.ts';
import { workspace } from './support/program.ts';

test('a CASE that is NULL for every row of a file can be compared', async () => {
  const { folder } = workspace();
  const engine = await openEngine({ folders: [folder] });
  onTestFinished(engine.close);
  await engine.run(`COPY (SELECT 1 AS block_number FROM range(3)) TO '${folder}/block.parquet'`);
  const named = `SELECT CASE WHEN block_number = 5 THEN 'a' END AS name FROM '${folder}/block.parquet'`;
  expect(await engine.all(`FROM (${named}) WHERE name = 'a' OR name = 'b'`)).toEqual([]);
});

test('the process can exit under a query that waits for a function in JavaScript', () => {
  const { folder, write } = workspace();
  const source = (path) => JSON.stringify(fileURLToPath(new URL(`../src/${path}`, import.meta.url)));
  write(
    `import { exit } from ${source('base/exit.ts')};
    import { openEngine } from ${source('engine/engine.ts')};
    void openEngine({ folders: [] }).then((engine) => {
      engine.define({ name: '_cm_leave', compute: (text) => (setImmediate(exit, 7), text) });
      engine.all('SELECT count(_cm_leave(range::VARCHAR)) FROM range(1e12::BIGINT)').catch(() => undefined);
    });`,
    'leave.js',
  );
  const { outputFiles } = buildSync({
    ...{ entryPoints: [join(folder, 'leave.js')], bundle: true, platform: 'node', write: false },
    external: ['@duckdb/node-bindings'],
  });
  const options = { input: outputFiles[0].text, timeout: 60_000, killSignal: 'SIGKILL' };
  expect(spawnSync(process.execPath, ['-'], options).status).toBe(7);
});
