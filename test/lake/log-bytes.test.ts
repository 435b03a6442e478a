import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { asJsonLines } from '../../src/chain/endpoints/reply.ts';
import { openEngine } from '../../src/engine/engine.ts';
import { convert } from '../../src/lake/convert.ts';
import { workspace } from '../support/program.ts';
import { readRecordings } from '../support/recordings.ts';
import { needs, referenceDir } from '../support/skip.ts';

const MERGE = 15_537_394;

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).test(
  'a real log takes the bytes that docs/clusters.md reckons with',
  async () => {
    const recent = readRecordings(referenceDir, 'chain').filter(
      ({ chainId, block }) => Number(chainId) === 1 && Number(block.number) > MERGE,
    );
    const logs = recent.flatMap(({ block, receipts }) =>
      receipts.flatMap((receipt) => receipt.logs.map((log) => ({ ...log, blockTimestamp: block.timestamp }))),
    );
    const { folder } = workspace();
    const engine = await openEngine({ folders: [folder] });
    onTestFinished(() => engine.close());
    writeFileSync(join(folder, 'logs'), asJsonLines(logs));
    const { path, rows } = await convert(
      { engine, draft: () => join(folder, 'segment') },
      'logs',
      join(folder, 'logs'),
      'all',
    );
    const replies = recent
      .flatMap(({ block, receipts }) => [
        { ...block, transactions: block.transactions.map(({ hash }) => hash) },
        receipts,
      ])
      .map((reply) => JSON.stringify(reply));
    const aLog = (sizes) => sizes.reduce((sum, size) => sum + size) / rows;

    const measured = {
      segment: aLog([statSync(path).size]),
      replies: aLog(replies.map(({ length }) => length)),
      zipped: aLog(replies.map((reply) => gzipSync(reply).length)),
    };
    expect([recent.length, rows]).toEqual([11, 3887]);
    for (const [what, bytes] of Object.entries({ segment: 55, replies: 1150, zipped: 123 }))
      expect(measured[what] / bytes, what).toBeCloseTo(1, 1);
  },
);
