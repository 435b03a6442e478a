import type { Problem } from '../definition/problem.ts';
import type { Column } from '../engine/columns.ts';
import type { TableReader } from './audit/table-reader.ts';
import type { Sink, SinkContext } from './sink.ts';

/** The secrets that a type of sink connects with. */
export interface SecretKind {
  /** What Goldsky's JSON may have as its `type`, in any letter case. */
  types: [string, ...string[]];
  /** The schemes of URLs that are for this sink alone, and the `protocol`s of its JSON. */
  schemes?: string[];
  /** A value that is neither JSON nor a URL. */
  plain?: RegExp;
  /** An example, for the hint when the secret is missing. */
  form: string;
  /**
   * Connects, changes nothing, and says in a sentence what it found. Its `MirrorError` tells host, TLS, password and
   * permission apart. It has a deadline of its own.
   */
  trial?(name: string, value: string): Promise<string>;
}

/** A type of sink, as the running program knows it. This is loaded at each start, so it `import()`s all the rest. */
export interface Driver<Definition> {
  /** Does not connect. */
  sink(definition: Definition, context: SinkContext): Promise<Sink>;
  /** For `pipeline audit`, where the destination can be read back. Does not connect. */
  reader?(definition: Definition, context: SinkContext): Promise<TableReader>;
  /** What is sure to fail when these columns go to this sink, found without a network. Paths start at its keys. */
  check?(definition: Definition, columns: readonly Column[]): Iterable<Problem>;
  secret?: SecretKind;
}
