import type { DynamicTableDefinition, HandlerTransformDefinition } from '../../definition/definition.ts';
import type { Column } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import type { BlockQuery } from '../plan.ts';

/** A transform that is more than SQL. The pipeline runs it before any query that reads it. */
export type Stage = Handler | Script | DynamicTable | Throttle;

/** A column of a handler's or a script's rows. */
export interface AnswerColumn extends Column {
  notNull: boolean;
}

/** A stage that gives rows for each row, perhaps others each time. So its first answer is stored. */
interface Answering {
  name: string;
  /** Gives each row's `digest`, the row as a JSON object in `question`, and its position. */
  input: BlockQuery;
  columns: AnswerColumn[];
  /** The same in every version whose stored answers it can use. */
  identity: string;
}

export interface Handler extends Answering {
  kind: 'handler';
  definition: HandlerTransformDefinition;
  /** The only columns that it is sent, if not all. */
  sent: string[] | null;
  /** Key columns that it is not sent, and cannot change. */
  fixed: string[];
  /** One request at a time, in chain order. */
  inOrder: boolean;
  /** In one request. */
  rowsMax: number;
  /** Whether a status such as 404 is tried again, as Mirror does and Turbo does not. */
  retriesAll: boolean;
}

export interface Script extends Answering {
  kind: 'script';
  /** JavaScript, with the lines of the original. */
  code: string;
}

export interface DynamicTable extends Pick<DynamicTableDefinition, 'name' | 'postgres'> {
  kind: 'table';
  /** Gives each `value` that the pipeline adds, and its position. */
  input: BlockQuery | null;
  /** The chains that `input` reads. */
  chains: string[];
}

export interface Throttle {
  kind: 'throttle';
  name: string;
  /** Gives the position of each row. */
  input: BlockQuery;
  rows: number | null;
  intervalMs: number;
}

export const isAnswering = (stage: Stage): stage is Handler | Script => 'identity' in stage;

/**
 * What a query calls a stage's stored answers: `block`, `digest`, `part`, and `row`, which is NULL where the row was
 * dropped, and otherwise JSON that has the text of the nth column under `c<n>`.
 */
export const answersInput = (stage: string): string => quoteName(`_cm_answers:${stage}`);
