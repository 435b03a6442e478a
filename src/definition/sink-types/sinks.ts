import * as z from 'zod';
import type { SqlTransformDefinition } from '../definition.ts';
import type { Making } from '../nodes.ts';
import { COMMON_KEYS, type CommonNode, deliveryOf } from './common-keys.ts';
import type { SinkBase, SinkKind } from './kind.ts';
import * as KINDS from './kinds.ts';

export type SinkDefinition = ReturnType<(typeof KINDS)[keyof typeof KINDS]['define']>;

const kinds = KINDS as unknown as Record<string, SinkKind<z.ZodRawShape, SinkBase>>;
const kindOf = ({ type }: { type: string }) => kinds[type] as SinkKind<z.ZodRawShape, SinkDefinition>;

export const SINK_SCHEMAS = Object.fromEntries(
  Object.entries(kinds).map(([type, { about, keys }]) => [
    type,
    z.strictObject({ type: z.literal(type).describe(about), ...(keys as object), ...COMMON_KEYS }),
  ]),
);

export function toSink(node: CommonNode & { type: string }, making: Making): SinkDefinition {
  const { defaults, define } = kindOf(node);
  const base = { name: making.name, from: making.input(node.from), primaryKey: node.primary_key ?? null };
  return define(node, { ...base, ...deliveryOf(node, defaults) }, making);
}

export function impliedTransform(node: CommonNode & { type: string }, making: Making): SqlTransformDefinition[] {
  const base = { name: making.name, from: making.input(node.from), primaryKey: null };
  const transform = kindOf(node).transform?.(node, base, making);
  return transform ? [transform] : [];
}

/** Stands for where a sink's rows go. */
export function destinationOf(sink: SinkDefinition | undefined): string | null {
  const parts = sink && kindOf(sink).destination(sink);
  return parts ? JSON.stringify(parts) : null;
}
