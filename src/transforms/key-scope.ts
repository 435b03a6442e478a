import { chainNamed } from '../chain/known-chains.ts';
import type { DatasetColumn } from '../datasets/dataset.ts';
import type { KeyScope } from './plan.ts';
import type { Branch, Origin } from './relation.ts';

const columnOf = (origin: Origin | undefined): DatasetColumn | undefined =>
  origin && 'column' in origin ? origin.column : undefined;

const isUnique = ({ dataset }: Branch, column: DatasetColumn): boolean => dataset.unique.includes(column.name);

const pinsBlock = (branch: Branch, column: DatasetColumn): boolean =>
  isUnique(branch, column) || column.meaning === 'block_number' || column.meaning === 'block_hash';

const holdsBlockHash = ({ dataset }: Branch, column: DatasetColumn): boolean =>
  column.meaning === 'block_hash' || (column.name === 'id' && dataset.idHoldsBlockHash);

/** Equal for two branches that compute the same thing from a row of the chain, in the same wrapping. */
function formOf({ dataset, origins }: Branch, position: number): string | undefined {
  const origin = origins[position];
  if (!origin || 'constant' in origin) return undefined;
  const { name, meaning, sql } = origin.column;
  // A batch's items add to the id of their log, which still begins with its block's hash.
  const computed = `${dataset.table} ${name === 'id' && dataset.idHoldsBlockHash ? name : sql}`;
  const kind = meaning === 'block_number' || meaning === 'block_hash' ? meaning : computed;
  return JSON.stringify([origin.prefix, kind, origin.suffix]);
}

/** Whether two values differ in every row, by their constant parts alone. */
function neverEqual(a: Origin | undefined, b: Origin | undefined): boolean {
  if (!a || !b) return false;
  if ('constant' in a && 'constant' in b) return a.constant !== b.constant;
  const [x, y] = [a, b].map((origin) =>
    'constant' in origin ? { prefix: origin.constant, suffix: origin.constant } : origin,
  ) as [{ prefix: string; suffix: string }, { prefix: string; suffix: string }];
  const startAlike = x.prefix.startsWith(y.prefix) || y.prefix.startsWith(x.prefix);
  return !startAlike || !(x.suffix.endsWith(y.suffix) || y.suffix.endsWith(x.suffix));
}

function scopeWithin(branch: Branch, key: readonly number[]): KeyScope {
  const columns = key.flatMap((position) => columnOf(branch.origins[position]) ?? []);
  if (columns.some((column) => isUnique(branch, column))) return 'row';
  return columns.some((column) => pinsBlock(branch, column)) ? 'block' : 'history';
}

function scopeBetween(a: Branch, b: Branch, key: readonly number[]): KeyScope {
  if (key.some((position) => neverEqual(a.origins[position], b.origins[position]))) return 'row';
  const share = (test: (branch: Branch, column: DatasetColumn) => boolean): boolean =>
    key.some(
      (position) =>
        [a, b].every((branch) => {
          const column = columnOf(branch.origins[position]);
          return column && test(branch, column);
        }) && formOf(a, position) === formOf(b, position),
    );
  if (a.chain === b.chain) return share(pinsBlock) ? 'block' : 'history';
  // A custom chain may be a fork of any other, or the same one under a second name.
  const [first, second] = [chainNamed(a.chain).id, chainNamed(b.chain).id];
  return first !== null && second !== null && first !== second && share(holdsBlockHash) ? 'row' : 'history';
}

/** How far the key, given as positions among the fields, can repeat. Whatever cannot be shown is `history`. */
export function keyScopeOf(branches: readonly Branch[], key: readonly number[]): KeyScope {
  const scopes = new Set(
    branches.flatMap((branch, index) => [
      scopeWithin(branch, key),
      ...branches.slice(0, index).map((earlier) => scopeBetween(earlier, branch, key)),
    ]),
  );
  return (['history', 'block'] as const).find((scope) => scopes.has(scope)) ?? 'row';
}
