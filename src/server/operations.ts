import type * as z from 'zod';
import { ADMIN_OPERATIONS } from './admin-operations.ts';
import { ALERT_OPERATIONS } from './alert-operations.ts';
import { AUDIT_OPERATIONS } from './audit-operations.ts';
import { CHAIN_OPERATIONS } from './chain-operations.ts';
import { CHECK_OPERATIONS } from './check-operations.ts';
import { DRAFT_OPERATIONS } from './draft-operations.ts';
import { LAKE_OPERATIONS } from './lake-operations.ts';
import type { Operation } from './operation.ts';
import { PIPELINE_OPERATIONS } from './pipeline-operations.ts';
import type { OperationName } from './routes.ts';
import { SECRET_OPERATIONS } from './secret-operations.ts';
import { SERVER_OPERATIONS } from './server-operations.ts';
import { SESSION_OPERATIONS } from './session-operations.ts';
import { SET_ASIDE_OPERATIONS } from './set-aside-operations.ts';
import { WATCH_OPERATIONS } from './watch-operations.ts';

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
