// A message's key, and the partition that it belongs to.
import type { Column } from '../../engine/columns.ts';
import { storedValue } from '../common/messages.ts';
import { asText, isNested } from '../common/values.ts';

const BACKSLASH = 0x5c;
const MURMUR = { seed: 0x9747b28c, factor: 0x5bd1e995 };

/** SQL for the key as a JSON string. Colons join several columns, so those in text are escaped: two keys never meet. */
export function keyLabel(key: readonly string[], columns: readonly Column[]): string {
  const parts = key.map((name) => {
    const column = columns.find((each) => each.name === name) as Column;
    const value = storedValue(column);
    if (column.type.kind !== 'text' && !isNested(column.type)) return asText(value, column.type, true);
    return key.length === 1 ? value : String.raw`replace(replace(${value}, '\', '\\'), ':', '\:')`;
  });
  return `to_json(${parts.join(" || ':' || ")})::VARCHAR`;
}

export const keyIn = (label: Buffer): Buffer =>
  label.includes(BACKSLASH) ? Buffer.from(JSON.parse(label.toString())) : label.subarray(1, -1);

/** As Kafka's Java client chooses it, by MurmurHash2. The client's own takes time in the square of a key's length. */
export function partitionOf(key: Buffer, partitions: number): number {
  const mixed = (value: number): number => Math.imul(value, MURMUR.factor);
  const whole = key.length & ~3;
  let hash = MURMUR.seed ^ key.length;
  for (let at = 0; at < whole; at += 4) {
    const word = mixed(key.readInt32LE(at));
    hash = mixed(hash) ^ mixed(word ^ (word >>> 24));
  }
  if (whole < key.length) hash = mixed(hash ^ key.readUIntLE(whole, key.length - whole));
  hash = mixed(hash ^ (hash >>> 13));
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
