import { expect, test } from 'vitest';
import { useClusters, withCluster } from '../support/cluster.ts';
import { needs } from '../support/skip.ts';

needs(withCluster).describe('a worker', () => {
  const newCluster = useClusters();

  test('joins and leaves', async () => {
    const worker = await (await newCluster()).startWorker('one');
    expect(await worker.running.stop()).toMatchObject({ code: 0, stderr: expect.stringContaining('has stopped') });
  });
});
