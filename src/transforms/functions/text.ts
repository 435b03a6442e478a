import { VARCHAR } from '@duckdb/node-api';
import { call } from '../build.ts';
import { toText } from '../exact.ts';
import { hexOf } from '../hex.ts';
import type { Expression } from '../tree.ts';
import { derive } from '../value.ts';
import type { FunctionTable } from './forms.ts';

/** Halves the list at each level, so that a long one nests little. */
function joined(parts: Expression[]): Expression {
  const half = Math.ceil(parts.length / 2);
  return parts.length === 1
    ? (parts[0] as Expression)
    : call('||', joined(parts.slice(0, half)), joined(parts.slice(half)));
}

export const TEXT: FunctionTable = {
  'concat(any...)': (parts) => ({
    ...derive(VARCHAR, parts, joined(parts.map((part) => toText(part).node))),
    hex: hexOf(parts),
  }),
  'split_index(text, text, int)': (operands) => ({
    ...derive(VARCHAR, operands, call('_cm_split_index', ...operands.map(({ node }) => node))),
    hex: operands[0]?.hex,
  }),
};
