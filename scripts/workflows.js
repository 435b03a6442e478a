import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './checkout.js';

const ENTRY = join(ROOT, 'src/cluster/workflows.ts');

/** The workflows, bundled for Temporal's sandbox. That takes seconds, so the file at `path` is used while it is current. */
export async function workflowBundle(esbuild, path) {
  const { outputFiles } = await esbuild.build({
    entryPoints: [ENTRY],
    bundle: true,
    packages: 'external',
    write: false,
  });
  const { version } = JSON.parse(readFileSync(join(ROOT, 'node_modules/@temporalio/worker/package.json'), 'utf8'));
  const stamp = `\n// ${createHash('sha256').update(version).update(outputFiles[0].text).digest('hex')}\n`;
  const before = existsSync(path) ? readFileSync(path, 'utf8') : '';
  if (before.includes(stamp)) return before;
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({ workflowsPath: ENTRY, logger: new DefaultLogger('ERROR') });
  // The source map has to stay the last line.
  return code.replace(/\n(?=\/\/# sourceMappingURL=data:[^\n]*\n?$)/, stamp);
}
