import { chainNamed } from '../chain/known-chains.ts';
import type { DatasetColumn } from '../datasets/dataset.ts';
import type { KeyScope } from './plan.ts';
import type { Branch, Origin } from './relations/relation.ts';

const columnOf = (origin: Origin | undefined): DatasetColumn | undefined =>
  origin && 'column' in origin ? origin.column : undefined;

export const isUnique = ({ dataset }: Branch, column: DatasetColumn): boolean => dataset.unique.includes(column.name);

const pinsBlock = (branch: Branch, column: DatasetColumn): boolean =>
  isUnique(branch, column) || column.meaning === 'block_number' || column.meaning === 'block_hash';

const holdsBlockHash = ({ dataset }: Branch, column: DatasetColumn): boolean =>
  column.meaning === 'block_hash' || (column.name === 'id' && dataset.idHoldsBlockHash);

/** How a value tells its block. Equal for two branches that tell it in the same way; undefined if it does not. */
function blockForm(branch: Branch, position: number): { form: string; isHash: boolean } | undefined {
  const origin = branch.origins[position];
  if (!origin || 'constant' in origin) return undefined;
  const column = 'column' in origin ? origin.column : origin.leading;
  const { name, meaning, sql } = column;
  // A batch's items add to the id of their log, which still begins with its block's hash.
  const computed = `${branch.dataset.table} ${name === 'id' && branch.dataset.idHoldsBlockHash ? name : sql}`;
  const kind = meaning === 'block_number' || meaning === 'block_hash' ? meaning : computed;
  // The hash has a fixed place and length, so what follows it makes no difference.
  if (holdsBlockHash(branch, column)) return { form: JSON.stringify([origin.prefix, kind]), isHash: true };
  if ('leading' in origin || !pinsBlock(branch, column)) return undefined;
  return { form: JSON.stringify([origin.prefix, kind, origin.suffix]), isHash: false };
}

function endsOf(origin: NonNullable<Origin>): { prefix: string; suffix: string } {
  return 'constant' in origin ? { prefix: origin.constant, suffix: origin.constant } : { suffix: '', ...origin };
}

/** Whether two values differ in every row, by their constant parts alone. */
function neverEqual(a: Origin | undefined, b: Origin | undefined): boolean {
  if (!a || !b) return false;
  if ('constant' in a && 'constant' in b) return a.constant !== b.constant;
  const [x, y] = [endsOf(a), endsOf(b)];
  const startAlike = x.prefix.startsWith(y.prefix) || y.prefix.startsWith(x.prefix);
  return !startAlike || !(x.suffix.endsWith(y.suffix) || y.suffix.endsWith(x.suffix));
}

function scopeWithin(branch: Branch, key: readonly number[]): KeyScope {
  const columns = key.flatMap((position) => columnOf(branch.origins[position]) ?? []);
  if (!branch.repeats && columns.some((column) => isUnique(branch, column))) return 'row';
  return key.some((position) => blockForm(branch, position)) ? 'block' : 'history';
}

function scopeBetween(a: Branch, b: Branch, key: readonly number[]): KeyScope {
  if (key.some((position) => neverEqual(a.origins[position], b.origins[position]))) return 'row';
  const shared = key.flatMap((position) => {
    const own = blockForm(a, position);
    return own && own.form === blockForm(b, position)?.form ? [own] : [];
  });
  if (a.chain === b.chain) return shared.length > 0 ? 'block' : 'history';
  // A custom chain may be a fork of any other, or the same one under a second name.
  const [first, second] = [chainNamed(a.chain).id, chainNamed(b.chain).id];
  const areApart = first !== null && second !== null && first !== second;
  return areApart && shared.some(({ isHash }) => isHash) ? 'row' : 'history';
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
