import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { halvesOf, requestsIn } from '../../src/sinks/webhook/payloads.ts';
import { useRig } from './rig.ts';

const rig = useRig();

test('requests, and their halves, have every row once and in order, however the file is read', () => {
  const sizes = fc.array(fc.oneof(fc.nat(20), fc.nat(400_000)), { minLength: 1, maxLength: 30, size: 'max' });
  const limits = fc.record({ rows: fc.integer({ min: 1, max: 12 }), bytes: fc.nat(3_000_000) });
  const singly = (request) => (request.ends.length === 1 ? [request] : halvesOf(request).flatMap(singly));
  const numbersIn = ({ array }) => JSON.parse(array).map(([number]) => number);
  const property = fc.property(sizes, limits, (lengths, most) => {
    const path = join(rig.folder, 'rows');
    writeFileSync(path, lengths.map((length, number) => `[${number},"é${'x'.repeat(length)}"]\n`).join(''));
    const requests = [...requestsIn(path, most)];
    expect(requests.flatMap(numbersIn)).toEqual([...lengths.keys()]);
    expect(requests.flatMap(singly).map((one) => [one.first, ...numbersIn(one)])).toEqual(
      lengths.map((_, number) => [number, number]),
    );
    for (const { ends, array } of requests.filter(({ ends }) => ends.length > 1))
      expect([ends.length <= most.rows, array.length <= most.bytes + 2]).toEqual([true, true]);
  });
  fc.assert(property, { seed: 1, numRuns: 15 });
});
