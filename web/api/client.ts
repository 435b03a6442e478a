import type { InputOf, OutputOf } from '../../src/server/operations.ts';
import { type ErrorBody, type OperationName, requestOf } from '../../src/server/routes.ts';
import { connection } from './connection.ts';
import { savedSession } from './session.ts';

export type { InputOf, OperationName, OutputOf };

export class ApiError extends Error {
  /** 0 if the server did not answer. */
  readonly status: number;
  readonly hint: string | undefined;
  readonly problems: unknown;

  constructor(status: number, { message, hint, problems }: ErrorBody['error']) {
    super(message);
    this.status = status;
    this.hint = hint;
    this.problems = problems;
  }
}

export async function call<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  signal?: AbortSignal,
  bearer = savedSession(),
): Promise<OutputOf<Name>> {
  const { method, path, body } = requestOf(name, input);
  let reply: Response;
  let answer: unknown;
  try {
    reply = await fetch(path, {
      method,
      headers: { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' },
      body,
      signal,
    });
    // A proxy in front of a stopped server answers, but not in JSON.
    answer = await reply.json();
  } catch (error) {
    if ((error as Error).name === 'AbortError') throw error;
    if (connection.get() === 'up') connection.set('down');
    throw new ApiError(0, { message: 'Cannot reach the server.', hint: 'See if it runs: chainmirror server status' });
  }
  if (reply.status === 401 && bearer === savedSession()) connection.set('signed out');
  else if (connection.get() === 'down') connection.set('up');
  if (!reply.ok) throw new ApiError(reply.status, (answer as ErrorBody).error);
  return answer as OutputOf<Name>;
}
