import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from './checkout.js';

const DIST = join(ROOT, 'dist');
const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
/** Native add-ons that `pg` and `ws` use if they happen to be there. */
const OPTIONAL = ['pg-native', 'bufferutil', 'utf-8-validate'];

/** The licence of each package that has code in the bundle. */
function notices(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const sections = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(ROOT, folder, 'package.json'), 'utf8'));
    const file = readdirSync(join(ROOT, folder)).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(ROOT, folder, file), 'utf8') : ''}`;
  });
  return sections.join(`\n${'-'.repeat(80)}\n`);
}

/** Bundles the source with its JavaScript libraries, as hundreds of small files would double the time to start. */
export async function build() {
  const esbuild = await import('esbuild');
  const { outputFiles, metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: {
      main: 'src/cli/main.ts',
      'script-thread': 'src/pipeline/stages/script-thread.ts',
      'lines-thread': 'src/lake/lines-thread.ts',
    },
    outdir: join(DIST, 'cli'),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    external: [...Object.keys(dependencies), ...OPTIONAL],
    // The plain entry reads its WebAssembly from a file beside it.
    alias: { '@platformatic/wasm-utils': '@platformatic/wasm-utils/bundled' },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    metafile: true,
    write: false,
  });
  await esbuild.stop();
  const files = new Map(outputFiles.map(({ path, text }) => [path, text]));
  files.set(join(DIST, 'cli', 'THIRD-PARTY-NOTICES.txt'), notices(Object.keys(metafile.inputs)));
  // A file that has not changed is left alone, as a running program may be about to load it.
  for (const [path, text] of files) {
    mkdirSync(dirname(path), { recursive: true });
    if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text, { mode: 0o755 });
  }
  for (const name of readdirSync(join(DIST, 'cli')))
    if (!files.has(join(DIST, 'cli', name))) rmSync(join(DIST, 'cli', name));
}
