/** Whether parsed JSON has lists and objects more than so many levels deep. Writing such data can exhaust the stack. */
export function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const inner of Array.isArray(value) ? value : Object.values(value))
    if (nestsDeeper(inner, levels - 1)) return true;
  return false;
}
