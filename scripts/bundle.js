import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ROOT } from './checkout.js';
import { workflowBundle } from './workflows.js';

const DIST = join(ROOT, 'dist');
const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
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

/** Makes a folder of dist hold these files, and the licences of what is in them. */
function publish(folder, outputs, { inputs }, mode) {
  const notice = { path: join(folder, 'THIRD-PARTY-NOTICES.txt'), contents: Buffer.from(notices(Object.keys(inputs))) };
  const files = new Map([...outputs, notice].map(({ path, contents }) => [path, contents]));
  // A file that has not changed is left alone, as a running program may be about to load it.
  for (const [path, contents] of files) {
    mkdirSync(dirname(path), { recursive: true });
    if (!existsSync(path) || !readFileSync(path).equals(contents)) writeFileSync(path, contents, { mode });
  }
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile() && !files.has(path)) rmSync(path);
  }
}

/** Bundles the source with its JavaScript libraries, as hundreds of small files would double the time to start. */
async function bundleProgram(esbuild) {
  const { outputFiles, metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: {
      main: 'src/cli/main.ts',
      'script-thread': 'src/pipeline/stages/script-thread.ts',
      'trial-process': 'src/control/drafts/trial-process.ts',
      'console-process': 'src/control/lake-sql/console-process.ts',
      'lines-thread': 'src/lake/lines-thread.ts',
    },
    outdir: join(DIST, 'cli'),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    external: [...Object.keys({ ...dependencies, ...peerDependencies }), ...OPTIONAL],
    // The plain entry reads its WebAssembly from a file beside it.
    alias: { '@platformatic/wasm-utils': '@platformatic/wasm-utils/bundled' },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
    metafile: true,
    write: false,
  });
  const path = join(DIST, 'cli', 'workflows.cjs');
  const workflows = { path, contents: Buffer.from(await workflowBundle(esbuild, path)) };
  publish(join(DIST, 'cli'), [...outputFiles, workflows], metafile, 0o755);
}

/** Each asset's name holds its hash, so that browsers may keep it for good. */
async function bundleDashboard(esbuild) {
  const folder = join(DIST, 'web');
  const { outputFiles, metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: ['web/main.tsx'],
    outdir: join(folder, 'assets'),
    publicPath: '/assets',
    entryNames: '[name]-[hash]',
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox125', 'safari17.5'],
    loader: { '.woff2': 'file', '.svg': 'file' },
    metafile: true,
    write: false,
  });
  // The main style sheet holds those of the pages too.
  const assets = outputFiles.filter(({ path }) => !path.endsWith('.css') || basename(path).startsWith('main-'));
  const addresses = new Map(
    assets.map(({ path }) => [basename(path).replace(/-\w+\./, '.'), `/assets/${basename(path)}`]),
  );
  const page = readFileSync(join(ROOT, 'web/index.html'), 'utf8').replace(/%(\w+\.\w+)%/g, (_, name) =>
    addresses.get(name),
  );
  publish(folder, [...assets, { path: join(folder, 'index.html'), contents: Buffer.from(page) }], metafile, 0o644);
}

export async function build() {
  const esbuild = await import('esbuild');
  await Promise.all([bundleProgram(esbuild), bundleDashboard(esbuild)]);
  await esbuild.stop();
}
