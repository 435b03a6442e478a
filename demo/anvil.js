import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** The binary itself, since the `anvil` command is a wrapper that cannot pass on SIGKILL. Null if there is none. */
export function findAnvil() {
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const name = process.platform === 'win32' ? 'anvil.exe' : 'anvil';
  try {
    return createRequire(import.meta.url).resolve(`@foundry-rs/anvil-${platform}/bin/${name}`);
  } catch {
    return null;
  }
}

/** Starts an empty chain on a free loopback port. It mines only when asked to. */
export async function startAnvil({ chainId = 31337 } = {}) {
  const binary = findAnvil();
  if (!binary) throw new Error(`anvil has no build for ${process.platform} on ${process.arch}.`);
  // Without a folder of its own, anvil keeps old states in the user's home.
  const cache = mkdtempSync(join(tmpdir(), 'chainmirror-anvil-'));
  const options = ['--host=127.0.0.1', '--port=0', '--no-mining', `--chain-id=${chainId}`, `--cache-path=${cache}`];
  const child = spawn(binary, options, { stdio: ['ignore', 'pipe', 'inherit'] });
  const kill = () => {
    child.kill('SIGKILL');
    rmSync(cache, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once('exit', kill);
  const ended = once(child, 'exit');
  const url = await new Promise((resolve, reject) => {
    createInterface({ input: child.stdout }).on('line', (line) => {
      if (line.startsWith('Listening on ')) resolve(`http://${line.split(' ').at(-1)}`);
    });
    ended.then(() => reject(new Error('anvil ended before it was ready.')), reject);
  });

  return {
    url,
    async call(method, ...params) {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
      const reply = await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
      const { result, error } = await reply.json();
      if (error) throw new Error(`anvil refused ${method}: ${error.message}`);
      return result;
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await ended;
    },
  };
}
