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
