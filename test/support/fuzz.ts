/** Seeds from 1, unless CHAINMIRROR_SEEDS gives the first and how many. */
export function seedsOr(usual: number): number[] {
  const [first, count] = (process.env.CHAINMIRROR_SEEDS ?? `1,${usual}`).split(',').map(Number);
  return Array.from({ length: count }, (_, index) => first + index);
}

/** Names that every JavaScript object or list answers to. */
export const BUILT_IN_NAMES = ['toString', 'valueOf', '__proto__', 'constructor', 'length'];

/** Objects that have them as their own keys. */
export const SHADOWING = BUILT_IN_NAMES.flatMap((name) => [{ [name]: 1 }, [{ [name]: { toString: null } }]]);

const ODD_VALUES = [
  ...BUILT_IN_NAMES,
  ...SHADOWING,
  ...[undefined, null, true, false, 0, -1, 1.5, 1e300, [], [null], [[]], {}],
  ...['', '0x', '0x0', '0x1', '0xg', '0X1F', '12', '-0x1', `0x${'f'.repeat(14)}`, `0x${'f'.repeat(65)}`, 'é"\\},{\n'],
];

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

/** A copy of some JSON data in which one value is gone, doubled, odd, that of another place, or under a built-in name. */
export function spoilData(random, data) {
  const copy = JSON.parse(JSON.stringify(data));
  const places = placesIn(copy);
  if (places.length === 0) return random.pick(ODD_VALUES);
  const [[parent, key], [other, otherKey]] = [random.pick(places), random.pick(places)];
  if (Array.isArray(parent) && random.chance(0.5))
    parent.splice(Number(key), 1, ...random.pick([[], [parent[key], parent[key]]]));
  else if (random.chance(0.1))
    Object.defineProperty(parent, random.pick(BUILT_IN_NAMES.slice(0, -1)), { value: parent[key], enumerable: true });
  else parent[key] = structuredClone(random.chance(0.2) ? other[otherKey] : random.pick(ODD_VALUES));
  return JSON.parse(JSON.stringify(copy));
}

/** A text in which a few characters have given way to one of `pieces`. */
export function spoilText(random, text, pieces) {
  const at = random.int(0, text.length);
  return text.slice(0, at) + random.pick(['', ...pieces]) + text.slice(at + random.pick([0, 1, 1, 5, 40]));
}

/** Copies of some JSON data, each with `odd` in another of its places. */
export const withEachPlace = (data, odd) =>
  placesIn(data).map((_, index) => {
    const copy = structuredClone(data);
    const [parent, key] = placesIn(copy)[index];
    parent[key] = odd;
    return copy;
  });
