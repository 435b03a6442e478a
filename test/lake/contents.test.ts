import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openEngine } from '../../src/engine/engine.ts';
import { writeParquet } from '../../src/engine/parquet.ts';
import { selectHeld } from '../../src/lake/contents.ts';
import { log, selectRaw, TOKEN, word } from '../transforms/support.ts';

test('a log with five topics is read once, though a filter on its fourth and another both hold it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-contents-'));
  const engine = await openEngine({ folders: [folder] });
  onTestFinished(() => {
    engine.close();
    rmSync(folder, { recursive: true });
  });
  const row = log(1, 0, 1n, { topic3: `${word(3)},${word(4)}` });
  await writeParquet(engine, selectRaw('logs', [row]), join(folder, 'logs.parquet'));
  const holdings = [
    { addresses: null, topics: [null, null, null, [word(3)]] },
    { addresses: [TOKEN], topics: [] },
  ].map((filter) => ({
    table: 'logs',
    filter,
    ranges: [{ from: 1, to: 1 }],
    segments: [{ from: 1, to: 1, fetchedTo: 1, file: 'logs.parquet' }],
  }));
  expect(await engine.all(`SELECT topic3 FROM (${selectHeld(folder, holdings, 'logs')})`)).toEqual([
    { topic3: row.topic3 },
  ]);
});
