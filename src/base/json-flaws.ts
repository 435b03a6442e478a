/**
 * Why parsed JSON from outside cannot be used, as the end of a sentence; null if it can. Writing deep data exhausts the
 * stack. An own `toString` makes `String` and `Number` throw, and a `__proto__` is lost when it is assigned.
 */
export function flawIn(json: unknown, levelsMax: number, banned: 'toString' | '__proto__'): string | null {
  const look = (value: unknown, levels: number): string | null => {
    if (typeof value !== 'object' || value === null) return null;
    if (levels === 0) return `is nested more than ${levelsMax} levels deep`;
    const isList = Array.isArray(value);
    if (!isList && Object.hasOwn(value, banned)) return `has "${banned}" as a key`;
    for (const inner of isList ? value : Object.values(value)) {
      const flaw = look(inner, levels - 1);
      if (flaw) return flaw;
    }
    return null;
  };
  return look(json, levelsMax);
}
