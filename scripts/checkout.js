import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
export const MAIN = join(ROOT, 'dist/cli/main.js');

const readJson = (path) => JSON.parse(readFileSync(join(ROOT, path), 'utf8'));

/** Runs a tool with its output on stderr, which leaves stdout to the program. Exits if it fails. */
function run(command, words, options) {
  const { status, error } = spawnSync(command, words, { cwd: ROOT, stdio: ['ignore', 2, 2], ...options });
  if (error) console.error(error.message);
  if (status !== 0) process.exit(status ?? 1);
}

function isInstalled() {
  const record = 'node_modules/.package-lock.json';
  if (!existsSync(join(ROOT, record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson('package-lock.json').packages).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

/** Installs what the lock file names, unless that is there already. */
export function install() {
  if (isInstalled()) return;
  console.error('Installing dependencies...');
  // Every binary comes prebuilt in its package, so no install script is needed. On Windows, npm is a shell script.
  // npm would warn of two bundled libraries that ask for Node 22. The tests run them on Node 20.
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', [], { shell: true });
}
