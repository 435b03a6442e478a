// What a dynamic table held at each block, as pure functions of its facts.
import type { Tables } from '../../catalog/schema.ts';

export type Fact = Omit<Tables['members'], 'lane' | 'chain'>;

/** The generation in which every change so far has been made. */
export const PRESENT = Number.POSITIVE_INFINITY;

export const standsIn = ({ born, died }: Fact, generation: number): boolean =>
  born <= generation && (died === 0 || died > generation);

export const isFilled = ({ kind }: Pick<Fact, 'kind'>): boolean => kind === 'filled';

/** Whether one value was in the outside table when a block was read. */
export function isListed(facts: readonly Fact[], block: number): boolean {
  let latest: Fact | undefined;
  for (const fact of facts)
    if (!isFilled(fact) && fact.block <= block && fact.block >= (latest?.block ?? 0)) latest = fact;
  return latest?.kind === 'added';
}

export const isMember = (facts: readonly Fact[], block: number): boolean =>
  facts.some((fact) => isFilled(fact) && fact.block <= block) || isListed(facts, block);

export type News = Pick<Fact, 'value' | 'block' | 'kind'>;

/** What it takes to put `wanted` in the place of `held`. */
export function difference(held: readonly Fact[], wanted: News[]): { going: Fact[]; coming: News[] } {
  if (held.length === 0) return { going: [], coming: wanted };
  const textOf = ({ kind, block, value }: News): string => `${kind} ${block} ${value}`;
  const [had, wants] = [new Set(held.map(textOf)), new Set(wanted.map(textOf))];
  return {
    going: held.filter((fact) => !wants.has(textOf(fact))),
    coming: wanted.filter((news) => !had.has(textOf(news))),
  };
}
