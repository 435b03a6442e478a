// The tests' servers, for the jobs of sinks.mjs. Each runs under a process of its own, and takes no time from a client.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { ROOT } from '../scripts/checkout.js';

/** The tests' helpers are TypeScript, which Node 20 cannot run as it is. */
export async function compiled(contents) {
  const { outputFiles } = await build({
    ...{ bundle: true, packages: 'external', platform: 'node', format: 'esm', write: false },
    stdin: { contents, resolveDir: `${ROOT}/test/support` },
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(`${ROOT}/test/support/`)) },
  });
  return outputFiles[0].text;
}

/** `code` is a module among the tests' helpers that declares `address` and `close`. */
export async function startServer(code) {
  const program = await compiled(`${code};
    console.log(address);
    process.stdin.resume().on('end', () => close().then(() => process.exit()));`);
  const child = spawn(process.execPath, ['--input-type=module', '-e', program], { cwd: ROOT });
  const [said, ended] = [child.stderr.toArray(), once(child, 'exit')];
  for await (const address of createInterface(child.stdout)) {
    return { address, close: () => child.stdin.end() && ended };
  }
  const cause = /^\w*Error.*/m.exec((await said).join(''))?.[0];
  throw new Error(`Its server did not start. Install it as for the tests, or give an address. ${cause}`);
}
