import { JsonBytes, keyOf } from './json-bytes.ts';
import { unlessUnusual } from './rlp.ts';

const [TRANSACTIONS, HASH] = ['transactions', 'hash'].map(keyOf);

function hashesIn(json: JsonBytes): string[] {
  const hashes: string[] = [];
  for (let more = json.list(); more; more = json.nextItem()) {
    let hash = 'null';
    json.object();
    do {
      if (json.key() === HASH) hash = json.text();
      else json.skip();
    } while (json.nextMember());
    hashes.push(hash);
  }
  return hashes;
}

/** The JSON of a whole block with hashes in place of its transactions, made without parsing those; null if unusual. */
export const outlineOf = (block: Uint8Array): string | null =>
  unlessUnusual(() => {
    const json = new JsonBytes(block);
    json.object();
    do {
      if (json.key() === TRANSACTIONS) {
        const before = json.bytes.toString('latin1', 0, json.at);
        return `${before}[${hashesIn(json)}]${json.bytes.toString('latin1', json.at)}`;
      }
      json.skip();
    } while (json.nextMember());
    return null;
  });
