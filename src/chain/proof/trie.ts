import { keccak } from './keccak.ts';
import { hashOf, type Rlp } from './rlp.ts';

type WriteItem = (rlp: Rlp, index: number) => void;

interface Entry {
  /** The RLP of the index, in hex. */
  key: string;
  index: number;
}

const HASH_BYTES = 32;

function keyOf(index: number): string {
  const plain = index.toString(16);
  const digits = plain.length % 2 ? `0${plain}` : plain;
  if (index === 0) return '80';
  return index < 0x80 ? digits : (0x80 + digits.length / 2).toString(16) + digits;
}

const packPath = (digits: string, isLeaf: boolean): string =>
  `0x${(isLeaf ? 2 : 0) + (digits.length % 2)}${digits.length % 2 ? '' : '0'}${digits}`;

/** `entries` are in the order of their keys, and share the first `depth` digits. */
function writeNode(rlp: Rlp, entries: readonly Entry[], depth: number, writeItem: WriteItem): void {
  const mark = rlp.size;
  const [first, last] = [entries[0], entries.at(-1)] as [Entry, Entry];
  let shared = depth;
  while (shared < first.key.length && first.key[shared] === last.key[shared]) shared++;
  if (first === last) {
    writeItem(rlp, first.index);
    rlp.string(mark);
    rlp.bytes(packPath(first.key.slice(depth), true));
  } else if (shared > depth) {
    writeChild(rlp, entries, shared, writeItem);
    rlp.bytes(packPath(first.key.slice(depth, shared), false));
  } else {
    rlp.quantity(0);
    let end = entries.length;
    for (const digit of 'fedcba9876543210') {
      let start = end;
      while (start > 0 && entries[start - 1]?.key[depth] === digit) start--;
      if (start === end) rlp.quantity(0);
      else writeChild(rlp, entries.slice(start, end), depth + 1, writeItem);
      end = start;
    }
  }
  rlp.list(mark);
}

/** A node is written where its parent wants it, and then gives way to its hash unless it is shorter than one. */
function writeChild(rlp: Rlp, entries: readonly Entry[], depth: number, writeItem: WriteItem): void {
  const mark = rlp.size;
  writeNode(rlp, entries, depth, writeItem);
  if (rlp.size - mark < HASH_BYTES) return;
  const hash = keccak(rlp.since(mark));
  rlp.size = mark;
  rlp.raw(hash);
  rlp.string(mark);
}

/** The root of the Merkle Patricia trie of a block's transactions or receipts; null if one cannot be encoded. */
export function listRoot(length: number, writeItem: WriteItem): string | null {
  const entries = Array.from({ length }, (_, index) => ({ key: keyOf(index), index }));
  entries.sort((a, b) => (a.key < b.key ? -1 : 1));
  return hashOf((rlp) => (length > 0 ? writeNode(rlp, entries, 0, writeItem) : rlp.quantity(0)));
}
