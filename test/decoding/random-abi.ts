import { encodeAbiParameters, keccak256, toEventSelector } from 'viem';

const TEXTS = ['', 'plain', 'Ünï 名 😀', 'a,"b"]\\', "it's\n\u0000", 'x'.repeat(32), '0xAB'];

export function randomParameter(random, index, depth = 0) {
  const name = `p${index}`;
  const shape = depth < 3 ? random.int(0, 9) : 9;
  if (shape === 0) return { name, type: 'tuple', components: randomParameters(random, 1, depth + 1) };
  if (shape <= 2) {
    const item = randomParameter(random, index, depth + 1);
    return { ...item, type: `${item.type}[${shape === 1 ? '' : random.int(1, 3)}]` };
  }
  const bits = random.pick([8, 24, 56, 64, 72, 128, 136, 160, 256, 256]);
  const types = [
    'address',
    'bool',
    'string',
    'bytes',
    `bytes${random.int(1, 32)}`,
    `uint${bits}`,
    `int${bits}`,
    `int${bits}`,
  ];
  return { name, type: random.pick(types) };
}

export const randomParameters = (random, least, depth = 0) =>
  Array.from({ length: random.int(least, depth > 0 ? 3 : 6) }, (_, index) => randomParameter(random, index, depth));

const itemOf = (parameter) => {
  const [, type, length] = /^(.*)\[(\d*)\]$/.exec(parameter.type) ?? [];
  return type && { item: { ...parameter, type }, length };
};

export function randomValue(random, parameter) {
  const { type, components } = parameter;
  const array = itemOf(parameter);
  if (array)
    return Array.from({ length: Number(array.length || random.int(0, 3)) }, () => randomValue(random, array.item));
  if (components) return Object.fromEntries(components.map((field) => [field.name, randomValue(random, field)]));
  if (type === 'bool') return random.int(0, 1) === 1;
  if (type === 'string') return random.pick(TEXTS);
  if (!type.includes('int'))
    return `0x${random.hex(type === 'address' ? 20 : Number(type.slice(5) || random.int(0, 70)))}`;
  const bits = Number(/\d+/.exec(type)[0]);
  const edge = 2n ** BigInt(random.pick([bits - 1, 127, 128, 64]));
  const raw = random.pick([0n, edge, edge - 1n, BigInt(`0x${random.hex(random.int(1, 32))}`)]) * random.pick([1n, -1n]);
  return (type.startsWith('u') ? BigInt.asUintN : BigInt.asIntN)(bits, raw);
}

export const isHashed = ({ indexed, type }) => indexed && /^(string|bytes)$|^tuple|\]$/.test(type);

export function randomEvent(random, name) {
  let left = 3;
  const inputs = randomParameters(random, 0).map((input) => ({
    ...input,
    indexed: random.int(0, 2) === 0 && left-- > 0,
  }));
  return { type: 'event', name, inputs };
}

export function randomLog(random, event) {
  const others = event.inputs.filter(({ indexed }) => !indexed);
  const topicOf = (input) =>
    isHashed(input) ? keccak256(`0x${random.hex(4)}`) : encodeAbiParameters([input], [randomValue(random, input)]);
  return {
    topics: [toEventSelector(event), ...event.inputs.filter(({ indexed }) => indexed).map(topicOf)],
    data: encodeAbiParameters(
      others,
      others.map((input) => randomValue(random, input)),
    ),
  };
}

/** A value that viem has decoded, as Goldsky writes it. */
export function asText(parameter, value, isInner = false) {
  if (isHashed(parameter)) return value;
  const array = itemOf(parameter);
  if (array) return `[${value.map((item) => asText(array.item, item, true))}]`;
  if (parameter.components) return `(${parameter.components.map((field) => asText(field, value[field.name], true))})`;
  if (parameter.type === 'string') return isInner ? JSON.stringify(value) : value;
  return String(value).toLowerCase();
}

/** The same with its structure kept, and each number as its digits. */
export const asPlain = (value) =>
  JSON.parse(
    JSON.stringify(value, (_, inner) => {
      if (typeof inner === 'bigint' || typeof inner === 'number') return String(inner);
      return typeof inner === 'string' && /^0x\w{40}$/.test(inner) ? inner.toLowerCase() : inner;
    }),
  );
