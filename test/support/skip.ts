import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, test } from 'vitest';

/** The path of an installed program, looked for in `folders` and then on PATH. */
export function findProgram(name: string, folders: readonly string[] = []): string | undefined {
  const everywhere = [...folders, ...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  return everywhere.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export const referenceDir = process.env.CHAINMIRROR_REFERENCE_DIR || undefined;

/**
 * A `test` and a `describe` that run only if everything named is there. Otherwise they are skipped, and their
 * titles say what is missing. A skipped `describe` is one test, and its body never runs.
 *
 *     needs({ pgbouncer: findProgram('pgbouncer') }).test('writes through a pooler', async () => {});
 */
export function needs(things: Record<string, unknown>) {
  const missing = Object.keys(things).filter((name) => !things[name]);
  const skip = (title: string) => test.skip(`${title} (needs ${missing.join(' and ')})`);
  return {
    test: (title: string, body: () => unknown, timeoutMs?: number) =>
      missing.length > 0 ? skip(title) : test(title, body, timeoutMs),
    describe: (title: string, body: () => void) => (missing.length > 0 ? skip(title) : describe(title, body)),
  };
}
