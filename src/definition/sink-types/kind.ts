import type * as z from 'zod';
import type { SqlTransformDefinition } from '../definition.ts';
import type { Making } from '../nodes.ts';

/** Rows wait until there are so many, or so many bytes of them, or the first has waited so long. */
export interface Batching {
  rows?: number;
  /** Of the values, before they are encoded or compressed. */
  bytes?: number;
  waitMs: number;
}

/** When rows are sent. */
export interface Delivery {
  /** How many blocks must follow one before it is sent. */
  confirmations?: number | 'final' | undefined;
  /** Without it, rows are sent as soon as they are made. */
  batching?: Batching | undefined;
}

/** What the keys that every sink takes come to. */
export interface SinkBase extends Delivery {
  name: string;
  from: string;
  /** Null takes the key of its input. */
  primaryKey: string[] | null;
}

/** A type of sink, as a pipeline file knows it. */
export interface SinkKind<Keys extends z.ZodRawShape, Definition extends SinkBase> {
  /** One sentence, for editors. */
  about: string;
  /** Those that it takes beside `COMMON_KEYS`. */
  keys: Keys;
  /** What the destination needs, where the file does not say. */
  defaults?: Delivery;
  /** The result is plain JSON, which is stored and shown: it holds no credential. Its `type` is a name in `kinds.ts`. */
  define(node: z.output<z.ZodObject<Keys>>, base: SinkBase, making: Making): Definition;
  /** A transform that the sink stands for, which its definition then reads. */
  transform?(node: z.output<z.ZodObject<Keys>>, base: SinkBase, making: Making): SqlTransformDefinition;
  /** What names where the rows go. When it changes, the sink is filled again from the start. Null if nothing does. */
  destination(definition: Definition): unknown[] | null;
}

export const sinkKind = <Keys extends z.ZodRawShape, Definition extends SinkBase>(
  kind: SinkKind<Keys, Definition>,
): SinkKind<Keys, Definition> => kind;
