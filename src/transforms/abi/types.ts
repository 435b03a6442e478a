import { sumOf } from '../../base/lists.ts';
import { textOf } from '../../base/text.ts';
import { isFields } from '../../definition/check-keys.ts';
import { shown } from '../../definition/redact.ts';
import { Refusal } from '../refusal.ts';

/** A type whose value is one word. `digits` is how many of the word's 64 hex digits it uses. */
export type WordType = { kind: 'address' | 'bool' | 'uint' | 'int' | 'fixed bytes'; digits: number };

export type AbiType = { name: string } & (
  | WordType
  | { kind: 'bytes' }
  | { kind: 'string' }
  | { kind: 'array'; item: AbiType; length: number | null }
  | { kind: 'tuple'; fields: Parameter[] }
);

export interface Parameter {
  /** Empty where the ABI has none. */
  name: string;
  type: AbiType;
  indexed: boolean;
}

/** In hex digits, as are all places in encoded values. */
export const WORD = 64;
const NESTING_MAX = 16;
const PARAMETERS_MAX = 200;
/** No block has room for more. */
const WORDS_MAX = 2 ** 24;

export const signatureOf = (parameters: readonly Parameter[]): string =>
  `(${parameters.map(({ type }) => type.name).join()})`;

export const isWord = (type: AbiType): type is AbiType & WordType => 'digits' in type;

function holds(type: AbiType, test: (inner: AbiType) => boolean): boolean {
  if (test(type)) return true;
  if (type.kind === 'array') return holds(type.item, test);
  return type.kind === 'tuple' && type.fields.some((field) => holds(field.type, test));
}

export const holdsString = (type: AbiType): boolean => holds(type, ({ kind }) => kind === 'string');

export const isDynamic = (type: AbiType): boolean =>
  holds(
    type,
    (inner) => inner.kind === 'bytes' || inner.kind === 'string' || (inner.kind === 'array' && !inner.length),
  );

/** What a value takes in its place: itself, or an offset. */
export function headSize(type: AbiType): number {
  if (isDynamic(type)) return WORD;
  if (type.kind === 'array') return (type.length as number) * headSize(type.item);
  return type.kind === 'tuple' ? sumOf(type.fields, (field) => headSize(field.type)) : WORD;
}

function elementary(name: string): AbiType | undefined {
  if (name === 'bytes' || name === 'string') return { name, kind: name };
  if (name === 'address' || name === 'bool') return { name, kind: name, digits: name === 'bool' ? WORD : 40 };
  if (name === 'function') return { name, kind: 'fixed bytes', digits: 48 };
  const [, kind, size = '256'] = /^(uint|int|bytes)([1-9]\d*)?$/.exec(name) ?? [];
  const digits = kind === 'bytes' ? 2 * Number(size) : Number(size) / 4;
  if (!kind || digits > WORD || digits % 2 !== 0) return undefined;
  return { name: kind + size, kind: kind === 'bytes' ? 'fixed bytes' : (kind as 'uint' | 'int'), digits };
}

function typeOf(written: string, components: unknown, owner: string, depth: number): AbiType {
  if (depth > NESTING_MAX)
    throw new Refusal(`The types of ${owner} nest more than ${NESTING_MAX} deep.`, 'Check the ABI.');
  const [suffix, digits] = /\[([1-9]\d{0,6})?\]$/.exec(written) ?? [];
  if (suffix) {
    const item = typeOf(written.slice(0, -suffix.length), components, owner, depth + 1);
    const type: AbiType = { name: item.name + suffix, kind: 'array', item, length: digits ? Number(digits) : null };
    if (headSize(type) <= WORDS_MAX * WORD) return type;
  }
  const fields = written === 'tuple' ? parametersOf(components, owner, depth + 1) : [];
  const type = fields.length > 0 ? { name: signatureOf(fields), kind: 'tuple' as const, fields } : elementary(written);
  if (type) return type;
  const hint =
    written === 'tuple' ? 'A tuple needs its components.' : "Write it as Solidity's ABI does, such as uint256.";
  throw new Refusal(`${owner} has a parameter of the type ${shown(written)}, which cannot be decoded.`, hint);
}

/** Reads the `inputs`, `outputs` or `components` of the entry named `owner`. */
export function parametersOf(written: unknown, owner: string, depth = 0): Parameter[] {
  const list = written ?? [];
  if (!Array.isArray(list) || !list.every(isFields) || list.length > PARAMETERS_MAX) {
    throw new Refusal(`The parameters of ${owner} are not a list of at most ${PARAMETERS_MAX}.`, 'Check the ABI.');
  }
  return list.map(({ name, type, components, indexed = false }) => {
    if (typeof indexed !== 'boolean') {
      throw new Refusal(
        `A parameter of ${owner} has an "indexed" that is not true or false.`,
        'Write it without quotes.',
      );
    }
    return { name: textOf(name), type: typeOf(textOf(type), components, owner, depth), indexed };
  });
}

/** Names for columns or fields, which differ from each other and from `taken` in any letter case. */
export function distinctNames(parameters: readonly Parameter[], taken: readonly string[] = []): string[] {
  const used = new Set(taken);
  return parameters.map(({ name }, index) => {
    const own = /^[A-Za-z_$][\w$]*$/.test(name) ? name : '';
    let chosen = own === '' || /^(_(cm|gs)_|__proto__$)/i.test(own) ? `param_${own || index + 1}` : own;
    while (used.has(chosen.toLowerCase())) chosen = `param_${chosen}`;
    used.add(chosen.toLowerCase());
    return chosen;
  });
}
