import { expect, test } from 'vitest';
import { withCredentials, withoutCredentials } from '../../src/control/masking.ts';

const kept = {
  description: 'see https://me:hush@node.invalid/x',
  transforms: { named: { sql: "SELECT 'https://a@b' AS link FROM logs" } },
};

test("a shown definition hides a URL's user and password, and leaves SQL as written", () => {
  expect(withoutCredentials(kept)).toEqual({ ...kept, description: 'see https://***@node.invalid/x' });
});

test('a shown text stands for the kept one, and an edited one for itself', () => {
  const shown = withoutCredentials(kept);
  expect(withCredentials(shown, kept)).toEqual(kept);
  expect(withCredentials({ ...shown, description: 'new' }, kept)).toEqual({ ...kept, description: 'new' });
});
