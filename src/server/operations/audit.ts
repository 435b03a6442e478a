import * as z from 'zod';
import { inAuditFolder } from '../../control/audit/folder.ts';
import { LISTED_ROWS, OUTCOMES } from '../../control/audit/report.ts';
import { secretsAndVariablesOf } from '../../control/secrets/secrets.ts';
import { name, operation, serverOf, text, whole } from '../operation.ts';

const WAIT_SECONDS_MAX = 60;
const CANCEL_MS_MAX = 10_000;

const value = z.string().nullable();
const faults = z.object({ missing: z.number(), changed: z.number(), extra: z.number() });

const difference = z.object({
  kind: z.enum(['missing', 'changed', 'extra']),
  key: z.record(z.string(), value),
  block: z.number().nullable(),
  columns: z.array(z.object({ name: z.string(), table: value, pipeline: value })),
});

const sinkReport = z.object({
  sink: z.string(),
  table: value,
  outcome: z.enum(OUTCOMES),
  blocks: z.array(z.object({ chain: z.string(), from: z.number(), to: z.number(), levels: z.array(z.string()) })),
  same: z.number(),
  unverifiable: z.number(),
  found: faults,
  remaining: faults,
  differences: z.array(difference),
  notes: z.array(z.string()),
});

const auditState = z.object({
  status: z.enum(['running', 'done', 'failed']),
  progress: value,
  report: z.object({ pipeline: z.string(), ok: z.boolean(), sinks: z.array(sinkReport) }).nullable(),
  error: z.object({ message: z.string(), hint: value }).nullable(),
});

export const AUDIT_OPERATIONS = {
  startAudit: operation(
    "Start to compare a pipeline's tables with the chain",
    {
      name,
      sink: text.optional(),
      chain: text.optional().describe('Whose blocks from and to are, where a sink has several chains.'),
      from: whole.optional(),
      to: whole.optional(),
      repair: z.boolean().optional(),
      list: whole.max(LISTED_ROWS.max).optional().describe('How many rows of each kind are listed.'),
    },
    auditState,
    async ({ name: pipeline, ...options }, context) => {
      const { supervisor, audits } = serverOf(context);
      const { definition } = supervisor.get(pipeline);
      const spec = { definition, options, secrets: await secretsAndVariablesOf(context.store, definition) };
      return audits.start(pipeline, (stop, onProgress) =>
        supervisor.hosts.audit(spec, stop, onProgress).catch(async (error: unknown) => {
          // A process that was killed has left its files, and taking the folder removes them.
          await inAuditFolder(context.store.home, pipeline, async () => undefined);
          throw error;
        }),
      );
    },
  ),

  auditStatus: operation(
    "Read how a pipeline's last audit stands, and its report",
    { name, wait: whole.max(WAIT_SECONDS_MAX).optional().describe('Seconds to wait for its end.') },
    auditState,
    (input, context) => serverOf(context).audits.state(input.name, (input.wait ?? 0) * 1000),
  ),

  cancelAudit: operation('Cancel the audit of a pipeline', { name }, auditState, (input, context) => {
    const { audits } = serverOf(context);
    audits.cancel(input.name);
    return audits.state(input.name, CANCEL_MS_MAX);
  }),
};
