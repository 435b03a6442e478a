import type { Rulebook } from '../../chain/proof/rulebook.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Range } from '../ranges.ts';
import type { Need, Segment } from '../segment.ts';

/** Some segments of one collection, in order. No two share a block, and their files are intact. */
interface Batch {
  engine: Engine;
  chainId: number;
  /** The chain's named exceptions, and the rules that have been learned of it. */
  rules: Rulebook;
  need: Need;
  segments: readonly Segment[];
  /** A query for their rows. */
  rows: string;
  /** A query for the lake's rows of `blocks` in and between them. A block may be missing, or be there twice. */
  blocks(): Promise<string>;
}

export interface Finding extends Range {
  /** What is wrong, as a clause. */
  detail: string;
}

/** Something that holds for the rows of any chain, unless the chain's rules excuse it. */
export interface Check {
  name: string;
  find(batch: Batch): Promise<Finding[]>;
}
