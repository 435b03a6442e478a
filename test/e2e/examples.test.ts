import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { workspace } from '../support/program.ts';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));

test.for(readdirSync(EXAMPLES))('examples/%s is valid', async (file) => {
  const result = await workspace().run('pipeline', 'validate', join(EXAMPLES, file));
  expect(result).toEqual({ code: 0, stdout: expect.stringContaining('is valid.'), stderr: '' });
});

test.for([
  ['token-balances.yaml', "Mirror's"],
  ['pools-of-a-factory.yaml', "Turbo's"],
])('validate says that the SQL of examples/%s is read as %s', async ([file, dialect]) => {
  const { stdout } = await workspace().run('pipeline', 'validate', join(EXAMPLES, file));
  expect(stdout).toContain(`its SQL is read as ${dialect}`);
});
