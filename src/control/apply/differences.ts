import { type Definition, SECTIONS } from '../../definition/definition.ts';
import type { Section } from '../../definition/schema.ts';

const SENT_AGAIN = 'The sinks that it feeds get the blocks that they lack, from the lake where it has them';

/** What each kind of change does to the rows. */
const EFFECTS: Record<Section, Partial<Record<'added' | 'changed' | 'removed', string>>> = {
  sources: { added: SENT_AGAIN, changed: SENT_AGAIN },
  transforms: { changed: 'It applies from the present position' },
  sinks: { added: 'It is filled from the start, and the other sinks repeat nothing', removed: 'Its rows stay' },
};

/** What an update changes, a line for each thing. `rebuild` says how to start over, unless it does. */
export function describeChanges(before: Definition, after: Definition, rebuild: string | null): string[] {
  const lines: string[] = [];
  let needsRebuild = before.dialect !== after.dialect;
  if (needsRebuild) lines.push(`Its SQL is now read as ${after.dialect}, from the present position.`);
  for (const section of SECTIONS) {
    const byName = (definition: Definition): Map<string, string> =>
      new Map(definition[section].map((node) => [node.name, JSON.stringify(node)]));
    const [old, now] = [byName(before), byName(after)];
    for (const name of new Set([...now.keys(), ...old.keys()])) {
      if (old.get(name) === now.get(name)) continue;
      const how = old.has(name) ? (now.has(name) ? 'changed' : 'removed') : 'added';
      lines.push(
        [`The ${section.slice(0, -1)} ${name} is ${how}`, EFFECTS[section][how] ?? []].flat().join('. ').concat('.'),
      );
      needsRebuild ||= section === 'transforms' && how === 'changed';
    }
  }
  if (
    Object.entries(after.abis).some(
      ([location, abi]) => Object.hasOwn(before.abis, location) && before.abis[location] !== abi,
    )
  ) {
    lines.push('An ABI is changed. It applies from the present position.');
    needsRebuild = true;
  }
  if (needsRebuild && rebuild) lines.push(`To rebuild earlier rows too: ${rebuild}`);
  if (before.description !== after.description) lines.push('The description is changed.');
  if (before.resourceSize !== after.resourceSize)
    lines.push(`The size goes from ${before.resourceSize} to ${after.resourceSize}.`);
  return lines;
}
