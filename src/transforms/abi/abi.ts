import { keccak256, parseAbi, stringToBytes } from 'viem';
import { textOf } from '../../base/text.ts';
import { isFields } from '../../definition/check-keys.ts';
import { shown } from '../../definition/redact.ts';
import { Refusal } from '../refusal.ts';
import { type Parameter, parametersOf, signatureOf } from './types.ts';

/** An event or a function. */
export interface Entry {
  name: string;
  /** Such as `Transfer(address,address,uint256)`. */
  signature: string;
  /** An event's first topic, or the first four bytes of a function's input. */
  selector: string;
  inputs: Parameter[];
  outputs: Parameter[];
}

type Item = Record<string, unknown>;

const ENTRIES_MAX = 1000;
const SIGNATURE_LENGTH_MAX = 10_000;
const INDEXED_MAX = 3;
const FORMS =
  'An ABI is a JSON list, a compiler\'s or an explorer\'s JSON that holds one, or signatures such as "event Sync(uint112 a, uint112 b)".';

const BETWEEN_SIGNATURES = /\n(?=(?:event|function|error|struct) )|(?<=[);])\n(?!returns)(?=[\w$]+ ?\()/;

/** Signatures are copied from Solidity with their comments. Within JSON, two slashes may be part of a text. */
const withoutComments = (text: string): string =>
  /^\s*[[{"]/.test(text) ? text : text.replace(/\/\/.*|\/\*[\s\S]*?(\*\/|$)/g, '');

/** A signature with no keyword is an event's. A struct that it names may be declared on a line of its own. */
function fromSignatures(lines: readonly string[]): Item[] {
  if (lines.length > ENTRIES_MAX || lines.some((line) => line.length > SIGNATURE_LENGTH_MAX)) {
    throw new Refusal('The ABI has too many signatures, or too long a one.', 'Give it as JSON.');
  }
  const tidy = lines.map((line) =>
    line
      .replace(/\s+/g, ' ')
      .replace(/^ |[ ;]+$|(?<=\() | (?=[),])/g, '')
      .replace(/^(event |function )?([\w$]+) ?\(/, (all, keyword = 'event ', name) =>
        /^(constructor|fallback|receive)$/.test(name) ? all : `${keyword}${name}(`,
      ),
  );
  try {
    return [...(parseAbi(tidy) as readonly Item[])];
  } catch (error) {
    // The library's message would quote a file that may be no ABI at all.
    const isSignature = tidy.every((line) => /^(event|function|error|struct) /.test(line));
    const cause = isSignature
      ? `: ${(error as { shortMessage?: string }).shortMessage ?? 'a signature is malformed.'}`
      : '.';
    throw new Refusal(`The ABI cannot be read${cause}`, FORMS);
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec(String(error))?.[1];
    const line = position && ` in its line ${text.slice(0, Number(position)).split('\n').length}`;
    throw new Refusal(`The ABI is not valid JSON${line ?? ''}.`, 'Check its quotes, commas and brackets.');
  }
}

function itemsIn(value: unknown, wrappings = 0): Item[] {
  if (wrappings > 4) throw new Refusal('This is not an ABI.', FORMS);
  if (typeof value === 'string') {
    const text = withoutComments(value).trim();
    if (/^[[{"]/.test(text)) return itemsIn(parseJson(text), wrappings + 1);
    if (text.startsWith('```'))
      throw new Refusal('The ABI is in a Markdown code fence.', 'Remove the lines that start with ```.');
    if (text === '') throw new Refusal('The ABI is empty.', FORMS);
    return fromSignatures(
      text.replace(/\s+/g, (space) => (/[\r\n]/.test(space) ? '\n' : ' ')).split(BETWEEN_SIGNATURES),
    );
  }
  if (Array.isArray(value) && value.every(isFields)) return value;
  if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return fromSignatures(value);
  if (!isFields(value)) throw new Refusal('This is not an ABI.', FORMS);
  if (textOf(value.status) === '0' && typeof value.result === 'string') {
    const hint = 'Check the address and the key, and that the contract is verified there.';
    throw new Refusal(`The explorer gave no ABI: ${shown(value.result)}.`, hint);
  }
  return 'inputs' in value ? [value] : itemsIn(value.abi ?? value.result, wrappings + 1);
}

const KEPT_KEYS = ['type', 'name', 'anonymous', 'indexed', 'inputs', 'outputs', 'components'];
const kindOf = ({ type }: Item): unknown => type ?? 'function';

/** An ABI in any form, as JSON with only what decoding depends on. */
export function normalized(text: string): string {
  const all = itemsIn(text);
  if (all.some(({ type, name }) => type === 'event' && !name))
    throw new Refusal('An event has no "name".', 'Check the ABI.');
  const items = all.filter((item) => item.name && ['event', 'function'].includes(kindOf(item) as string));
  if (items.length === 0) throw new Refusal('The ABI has no event and no function.', FORMS);
  try {
    return JSON.stringify(items, KEPT_KEYS);
  } catch {
    throw new Refusal('The ABI is nested too deeply.', FORMS);
  }
}

function toEntry(item: Item): Entry {
  const name = textOf(item.name);
  if (!/^[A-Za-z_$][\w$]*$/.test(name)) throw new Refusal(`${shown(name)} cannot be a name in an ABI.`, FORMS);
  const [inputs, outputs] = [parametersOf(item.inputs, name), parametersOf(item.outputs, name)];
  if (inputs.filter(({ indexed }) => indexed).length > INDEXED_MAX) {
    throw new Refusal(`${name} has more than ${INDEXED_MAX} indexed parameters.`, 'Check the ABI.');
  }
  const signature = name + signatureOf(inputs);
  const hash = keccak256(stringToBytes(signature));
  return { name, signature, selector: item.type === 'event' ? hash : hash.slice(0, 10), inputs, outputs };
}

/** An ABI's events or its functions. Anonymous events are left out, since no topic tells their logs from others. */
export function entriesOf(abi: string, kind: 'event' | 'function'): Entry[] {
  const items = itemsIn(abi).filter((item) => kindOf(item) === kind && item.anonymous !== true);
  if (items.length === 0) {
    const hint = 'For a proxy, use the ABI of its implementation. An anonymous event cannot be decoded.';
    throw new Refusal(`The ABI has no ${kind}s.`, kind === 'event' ? hint : FORMS);
  }
  if (items.length > ENTRIES_MAX) {
    throw new Refusal(`The ABI has more than ${ENTRIES_MAX} ${kind}s.`, 'Keep those that you need.');
  }
  // ABIs that were merged repeat entries.
  const layoutOf = ({ signature, inputs }: Entry): string => signature + inputs.map(({ indexed }) => indexed).join();
  const entries = new Map<string, Entry>();
  for (const entry of items.map(toEntry)) entries.set(layoutOf(entry), entries.get(layoutOf(entry)) ?? entry);
  return [...entries.values()];
}
