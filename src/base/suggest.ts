import { closest, distance } from 'fastest-levenshtein';

/** The known word that `typed` most likely means, if any is near enough. */
export function suggest(typed: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const lowered = known.map((word) => word.toLowerCase());
  const nearest = closest(typed.toLowerCase(), lowered);
  const allowed = Math.max(1, Math.floor(typed.length / 3));
  return distance(typed.toLowerCase(), nearest) <= allowed ? known[lowered.indexOf(nearest)] : undefined;
}
