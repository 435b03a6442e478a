import { createContext, use, useEffect, useState } from 'react';
import type { Draft } from './draft.ts';
import type { Check, Column, DraftNode, NodeName, Outline, Parts, Problem } from './types.ts';

/** What every part of the builder works on. */
export interface Bench {
  draft: Draft;
  /** The pipeline that the draft was opened from. */
  pipeline: string | undefined;
  parts: Parts;
  outline: Outline;
  check: Check | undefined;
  problems: Problem[];
  /** Whether the problems are those of the present text, and so point at the right characters. */
  isChecked: boolean;
  selected: DraftNode | undefined;
  select(node: NodeName | undefined): void;
  /** Answers the name that the node then has. */
  rename(node: NodeName, to: string): Promise<string>;
  remove(node: NodeName): void;
  /** Chooses the first of them too. */
  add(nodes: readonly { node: NodeName; fields: object }[]): void;
  /** Values are never saved with the draft. */
  variables: Record<string, string>;
  setVariables(values: Record<string, string>): void;
  runPreview(): void;
}

export const BenchContext = createContext<Bench | null>(null);

export const useBench = (): Bench => use(BenchContext) as Bench;

export const columnsOf = ({ check }: Bench, name: string): Column[] =>
  check?.columns.find(({ node }) => node === name)?.columns ?? [];

/** A value, once it has stayed the same for a moment. */
export function useSettled<Value>(value: Value, waitMs: number): Value {
  const [settled, settle] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => settle(value), waitMs);
    return () => clearTimeout(timer);
  }, [value, waitMs]);
  return settled;
}
