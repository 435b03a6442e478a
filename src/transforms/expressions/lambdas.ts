import { BOOLEAN, LIST } from '@duckdb/node-api';
import { HIDDEN_PREFIX } from '../../engine/columns.ts';
import { expand } from '../functions/template.ts';
import { Refusal } from '../refusal.ts';
import { sameName } from '../relations/relation.ts';
import { call, column, lambda } from '../syntax/build.ts';
import { argumentsOf, type Call, type Expression } from '../syntax/tree.ts';
import { checkCondition, fieldOf, type Scope } from './scope.ts';
import { itemTypeOf } from './types.ts';
import { derive, type Value } from './value.ts';

type Purpose = 'transform' | 'filter' | 'any_match';

/** Each goes by its own name, or with `array_` or `list_` before it. */
const LAMBDA_FUNCTIONS: readonly Purpose[] = ['transform', 'filter', 'any_match'];

const purposeOf = (name: string): Purpose | undefined =>
  LAMBDA_FUNCTIONS.find((purpose) => purpose === name.replace(/^(array|list)_/, ''));

export const takesLambda = (name: string, node: Call): boolean =>
  node.class === 'FUNCTION' && purposeOf(name) !== undefined && node.arguments.length === 2;

export async function applyLambda(
  name: string,
  node: Call,
  outer: Scope,
  rewrite: (node: Expression, scope: Scope) => Promise<Value>,
): Promise<Value> {
  const [written, step] = argumentsOf(node) as [Expression, Expression];
  const list = await rewrite(written, outer);
  const type = itemTypeOf(list.type);
  if (!type || step.class !== 'LAMBDA' || step.lhs.class !== 'COLUMN_REF') {
    throw new Refusal(`The arguments do not fit ${name}(list, item -> expression).`, 'See docs/functions.md.');
  }
  const typed = step.lhs.column_names.join('.');
  const parameter = `${HIDDEN_PREFIX}lambda_${typed.toLowerCase()}`;
  const item: Value = { node: column(parameter), type, constant: false, hex: list.hex };
  const scope: Scope = {
    ...outer,
    column(reference) {
      const [first = '', ...members] = reference.column_names;
      return sameName(first, typed) ? fieldOf(item, members, outer.binder) : outer.column(reference);
    },
    computed: () => undefined,
  };
  const purpose = purposeOf(name);
  const body = await rewrite(step.expr, scope);
  if (purpose !== 'transform') checkCondition(body, step.expr);
  const applied = (builtin: string) => call(builtin, list.node, lambda([parameter], body.node));
  if (purpose === 'filter') return { ...derive(list.type, [list, body], applied('list_filter')), hex: list.hex };
  const results = applied('list_transform');
  if (purpose === 'transform') return { ...derive(LIST(body.type), [list, body], results), hex: body.hex };
  const someHolds = 'CASE WHEN list_contains(a, true) THEN true WHEN list_count(a) = len(a) THEN false END';
  return expand(someHolds, [derive(LIST(BOOLEAN), [list, body], results)], outer.binder);
}
