import type { Engine } from '../../engine/engine.ts';
import { hashAt, type Segment } from '../segment.ts';
import type { Check, Finding } from './check.ts';

interface Block {
  number: number;
  hash: string;
  parent: string;
}

export const blocksIn = (engine: Engine, rows: string): Promise<Block[]> =>
  engine.all(
    `SELECT block_number::DOUBLE AS number, block_hash AS hash, parent_hash AS parent FROM (${rows}) ORDER BY number`,
  );

/** Each block names the one before it, from the link at which its segment begins to the one at which it ends. */
export const parentLinks: Check = {
  name: 'parent links',
  async find({ engine, need, segments, rows }) {
    if (need.table !== 'blocks') return [];
    const blocks = await blocksIn(engine, rows);
    const findings: Finding[] = [];
    let next = 0;
    for (const { from, to, links } of segments) {
      let before = hashAt(links, from - 1);
      for (let block = blocks[next]; block && block.number <= to; block = blocks[++next]) {
        const place = { from: block.number, to: block.number };
        if (block.parent !== before) findings.push({ ...place, detail: 'its parent is not the block before it' });
        else if (block.number === to && block.hash !== hashAt(links, to))
          findings.push({ ...place, detail: 'it is not the block that the next one links to' });
        before = block.hash;
      }
    }
    return findings;
  },
};

/** The segments, of any tables, that give a block another hash than some other segment does. */
export function atOdds(segments: readonly Segment[]): Segment[] {
  const hashes = new Map<number, string | null>();
  for (const { links } of segments) {
    for (const { number, hash } of links)
      hashes.set(number, hashes.has(number) && hashes.get(number) !== hash ? null : hash);
  }
  return segments.filter(({ links }) => links.some(({ number }) => hashes.get(number) === null));
}
