import type * as z from 'zod';
import type { Operation } from './operation.ts';
import { ADMIN_OPERATIONS } from './operations/admin.ts';
import { ALERT_OPERATIONS } from './operations/alert.ts';
import { AUDIT_OPERATIONS } from './operations/audit.ts';
import { CHAIN_OPERATIONS } from './operations/chain.ts';
import { CHECK_OPERATIONS } from './operations/check.ts';
import { DRAFT_OPERATIONS } from './operations/draft.ts';
import { LAKE_OPERATIONS } from './operations/lake.ts';
import { PIPELINE_OPERATIONS } from './operations/pipeline.ts';
import { SECRET_OPERATIONS } from './operations/secret.ts';
import { SERVER_OPERATIONS } from './operations/server.ts';
import { SESSION_OPERATIONS } from './operations/session.ts';
import { SET_ASIDE_OPERATIONS } from './operations/set-aside.ts';
import { WATCH_OPERATIONS } from './operations/watch.ts';
import type { OperationName } from './routes.ts';

export const OPERATIONS = {
  ...SERVER_OPERATIONS,
  ...PIPELINE_OPERATIONS,
  ...WATCH_OPERATIONS,
  ...DRAFT_OPERATIONS,
  ...AUDIT_OPERATIONS,
  ...SET_ASIDE_OPERATIONS,
  ...SECRET_OPERATIONS,
  ...CHAIN_OPERATIONS,
  ...LAKE_OPERATIONS,
  ...CHECK_OPERATIONS,
  ...ADMIN_OPERATIONS,
  ...ALERT_OPERATIONS,
  ...SESSION_OPERATIONS,
} satisfies Record<OperationName, Operation>;

export type InputOf<Name extends OperationName> = z.input<(typeof OPERATIONS)[Name]['input']>;
export type OutputOf<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]['output']>;
