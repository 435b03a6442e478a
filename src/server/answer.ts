// A call and its answer are plain data, so that one server can pass them to another.
import { explained, MirrorError, messageOf } from '../base/errors.ts';
import type { Caller } from '../control/access/sessions.ts';
import { Declined } from '../control/declined.ts';
import { DefinitionError } from '../definition/problem.ts';
import { type Context, type Operation, perform } from './operation.ts';
import { OPERATIONS } from './operations.ts';
import type { ErrorBody, OperationName } from './routes.ts';

export interface Call {
  name: OperationName | 'metrics';
  given: unknown;
  caller: Caller;
}

export interface Answer {
  status: number;
  type: string;
  body: string;
}

const json = (status: number, data: unknown): Answer => ({
  status,
  type: 'application/json',
  body: JSON.stringify(data),
});

export function failure(thrown: unknown): Answer {
  const error = explained(thrown);
  const known = error instanceof MirrorError ? error : undefined;
  const body: ErrorBody = {
    error: {
      message: messageOf(error),
      hint: known?.hint,
      problems: error instanceof DefinitionError ? error.problems : undefined,
    },
  };
  if (error instanceof Declined) return json(error.reason === 'missing' ? 404 : 409, body);
  return json(known ? (known.kind === 'critical' ? 400 : 503) : 500, body);
}

export async function answer({ name, given, caller }: Call, context: Context): Promise<Answer> {
  try {
    return json(200, await perform(OPERATIONS[name as OperationName] as Operation, given, { ...context, caller }));
  } catch (error) {
    return failure(error);
  }
}
