import * as z from 'zod';
import { ADMIN_OPERATIONS } from './admin-operations.ts';
import { ALERT_OPERATIONS } from './alert-operations.ts';
import { AUDIT_OPERATIONS } from './audit-operations.ts';
import { CHAIN_OPERATIONS } from './chain-operations.ts';
import { CHECK_OPERATIONS } from './check-operations.ts';
import { type Operation, operation, serverOf, time, toTime } from './operation.ts';
import { PIPELINE_OPERATIONS } from './pipeline-operations.ts';
import type { OperationName } from './routes.ts';
import { SECRET_OPERATIONS } from './secret-operations.ts';
import { SESSION_OPERATIONS } from './session-operations.ts';
import { SET_ASIDE_OPERATIONS } from './set-aside-operations.ts';
import { WATCH_OPERATIONS } from './watch-operations.ts';

export const OPERATIONS = {
  serverStatus: operation(
    'Read how the server stands',
    {},
    z.object({ url: z.string(), pid: z.number(), started_at: time, home: z.string(), pipelines: z.number() }),
    async (_, context) => {
      const { url, startedAt, supervisor } = serverOf(context);
      return {
        url,
        pid: process.pid,
        started_at: toTime(startedAt),
        home: context.store.home.root,
        pipelines: supervisor.all().length,
      };
    },
  ),
  stopServer: operation(
    'Drain the pipelines and exit. They come back at the next start',
    {},
    z.object({ pid: z.number() }),
    async (_, context) => {
      serverOf(context).stop();
      return { pid: process.pid };
    },
  ),
  ...PIPELINE_OPERATIONS,
  ...WATCH_OPERATIONS,
  ...AUDIT_OPERATIONS,
  ...SET_ASIDE_OPERATIONS,
  ...SECRET_OPERATIONS,
  ...CHAIN_OPERATIONS,
  ...CHECK_OPERATIONS,
  ...ADMIN_OPERATIONS,
  ...ALERT_OPERATIONS,
  ...SESSION_OPERATIONS,
} satisfies Record<OperationName, Operation>;

export type InputOf<Name extends OperationName> = z.input<(typeof OPERATIONS)[Name]['input']>;
export type OutputOf<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]['output']>;
