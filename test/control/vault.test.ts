import { expect, test } from 'vitest';
import { seal, unseal } from '../../src/control/vault.ts';

const LABEL = { kind: 'secret', name: 'DB' };
const STORED = 'v1.BwcHBwcHBwcHBwcH.Pl3g-42Tfe4C.6XvLq1u6evu_bpaH3bVfCA';

test('a stored value opens only whole, under its own key and name', () => {
  expect(unseal('a key', LABEL, STORED)).toBe('pässword');
  expect(unseal('a key', LABEL, seal('a key', LABEL, ''))).toBe('');
  expect(seal('a key', LABEL, 'pässword')).toMatch(/^v1\.[\w-]{16}\.[\w-]{12}\.[\w-]{22}$/);
  expect(unseal('another', LABEL, STORED)).toBeNull();
  expect(unseal('a key', { ...LABEL, name: 'OTHER' }, STORED)).toBeNull();
  expect(unseal('a key', LABEL, STORED.slice(0, -6))).toBeNull();
});
