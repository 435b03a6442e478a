// How SQL asks whether a dynamic table has a value. The set stays in JavaScript, so a check costs the same at any size.
import { randomUUID } from 'node:crypto';
import { BOOLEAN, DOUBLE, VARCHAR } from '@duckdb/node-api';
import { POSITION } from '../../engine/columns.ts';
import type { ScriptFunction } from '../../engine/functions.ts';
import type { FunctionTable } from '../functions/forms.ts';
import { call, cast, column, text } from '../syntax/build.ts';

export const CHECK = 'dynamic_table_check';

export type Lookup = (value: string, block: number) => boolean;

/** The sets that queries can reach, each under a handle that no user's SQL can know. */
export const lookups = new Map<string, Lookup>();

const UNBOUND = randomUUID();

/** Stands in a planned query where the handle of a table's set will. */
export const placeholderOf = (table: string): string => `${UNBOUND} ${table.toLowerCase()}`;

/** Hex is the same in any letter case. */
export function memberForm(value: string): string {
  const lower = value.toLowerCase();
  return lower === value || /^0x[\da-f]+$/.test(lower) ? lower : value;
}

const IS_MEMBER: ScriptFunction = {
  name: '_cm_is_member',
  parameters: [VARCHAR, VARCHAR, DOUBLE],
  returns: BOOLEAN,
  compute: (handle: string, value: string, block: number) => (lookups.get(handle) as Lookup)(memberForm(value), block),
};

export const MEMBERSHIP: FunctionTable = {
  [`${CHECK}(literal, text)`]: (operands, { engine }) => {
    const [{ literal = '' }, value] = operands;
    engine.define(IS_MEMBER);
    const node = call(IS_MEMBER.name, text(placeholderOf(literal)), value.node, cast(column(POSITION.block), 'DOUBLE'));
    return { node, type: BOOLEAN, constant: false };
  },
};
