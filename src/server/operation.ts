import * as z from 'zod';
import { critical } from '../base/errors.ts';
import type { WorkerView } from '../cluster/worker-view.ts';
import type { Caller } from '../control/access/sessions.ts';
import type { AuditJobs } from '../control/audit/jobs.ts';
import type { Drafts } from '../control/drafts/drafts.ts';
import type { Control } from '../control/lifecycle/requests.ts';
import type { Store } from '../control/store.ts';
import type { Upkeep } from '../control/upkeep/upkeep.ts';

/** The process that answers, which in a cluster need not be the one that leads. */
export interface Self {
  url: string;
  startedAt: number;
  stop(): void;
  cluster: { isLeading(): boolean; workers(): Promise<WorkerView[]> } | null;
}

/** With no server running, only the store is there. */
export interface Context {
  store: Store;
  caller?: Caller;
  self?: Self;
  server?: Control & { upkeep: Upkeep; audits: AuditJobs; drafts: Drafts };
}

export interface Operation<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodType = z.ZodType> {
  summary: string;
  input: Input;
  output: Output;
  handle(input: z.output<Input>, context: Context): Promise<z.output<Output>>;
}

export const operation = <Shape extends z.ZodRawShape, Output extends z.ZodType>(
  summary: string,
  input: Shape,
  output: Output,
  handle: (input: z.output<z.ZodObject<Shape>>, context: Context) => Promise<z.output<Output>>,
): Operation<z.ZodObject<Shape>, Output> => ({
  summary,
  input: z.strictObject(input) as z.ZodObject<Shape>,
  output,
  handle,
});

export function perform({ input, handle }: Operation, given: unknown, context: Context): Promise<unknown> {
  const parsed = input.safeParse(given);
  if (parsed.success) return handle(parsed.data, context);
  const causes = parsed.error.issues.map(({ path, message }) => [...path, message].join(': '));
  throw critical(`The request does not fit. ${causes.join('; ')}.`, {
    hint: "See the command's --help, or /api/v1/openapi.json.",
  });
}

export const serverOf = ({ server }: Context): NonNullable<Context['server']> =>
  server as NonNullable<Context['server']>;

export const text = z.string().min(1).max(100_000);
export const name = text;
export const named = z.object({ name: z.string() });
export const whole = z.coerce.number<number | string>().int().nonnegative();
export const yesOrNo = z.union([z.boolean(), z.stringbool()]);
export const time = z.iso.datetime();
export const toTime = (epochMs: number): string => new Date(epochMs).toISOString();
