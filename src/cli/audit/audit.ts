import { critical } from '../../base/errors.ts';
import type { AuditOptions, AuditReport } from '../../control/audit/report.ts';
import { openHome } from '../../storage/home.ts';
import { callAt, findServer, isMissing, NoServer, type Target } from '../client.ts';
import { namesFile } from '../pipelines/changing.ts';
import { type Printing, show } from '../terminal/output.ts';
import { describeAudit } from './audit-text.ts';

export interface AuditFlags extends AuditOptions, Printing {
  force?: boolean;
}

/** One line on a terminal, which the next overwrites. */
function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text.slice(0, process.stderr.columns - 1)}`);
}

/** Null if the pipeline is not this server's, and may be one that `run` has run in its home folder. */
async function auditOnServer(target: Target, name: string, options: AuditOptions): Promise<AuditReport | null> {
  let state = await callAt(target, 'startAudit', { name, ...options }).catch((error: Error) => {
    if (target.isLocal && (error instanceof NoServer || isMissing(error))) return null;
    throw error;
  });
  if (!state) return null;
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.once(signal, () => void callAt(target, 'cancelAudit', { name }).finally(() => process.exit(130)));
  while (state.status === 'running') {
    showProgress(state.progress ?? '');
    state = await callAt(target, 'auditStatus', { name, wait: 1 });
  }
  if (state.error) throw critical(state.error.message, { hint: state.error.hint ?? undefined });
  return state.report;
}

export async function audit(typed: string, flags: AuditFlags): Promise<void> {
  const { sink, chain, from, to, repair, list, force } = flags;
  const options = { sink, chain, from, to, repair, list };
  const home = openHome(process.env);
  const which = namesFile(typed) ? { file: typed } : { name: typed.toLowerCase() };
  const target = await findServer(home);
  const work = async (): Promise<AuditReport> =>
    (which.name && target && (await auditOnServer(target, which.name, options))) ||
    (await import('./audit-here.ts')).auditHere(home, which, { options, force, onProgress: showProgress });
  const report = await work().finally(() => showProgress(''));
  await show(flags, report, () => describeAudit(report, Boolean(repair)));
  process.exitCode = report.ok ? 0 : 1;
}
