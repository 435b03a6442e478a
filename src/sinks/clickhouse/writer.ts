import type { ClickHouseSinkDefinition } from '../../definition/sink-types/clickhouse.ts';
import { removeRowFile, writeRowFile } from '../common/row-file.ts';
import { keysIn, type Text, type Texts, where, withKeys } from '../remote/texts.ts';
import type { SinkContext } from '../sink.ts';
import { type Connection, identifier } from './connection.ts';
import type { Table } from './table.ts';

/** Rows as a Parquet file of text columns, which the server converts. */
export interface Load {
  texts: Texts;
  path: string;
}

export interface Stamp {
  version: bigint;
  /** The same for a second try at the same rows. */
  token?: string | undefined;
  /** No key that is marked `i` can be in the table. */
  isFresh: boolean;
}

/** Puts rows into a table: with a version and a mark for deletes where it has those, or else after deleting their keys. */
export class Writer {
  readonly #connection: Connection;
  readonly #context: SinkContext;
  readonly #table: Table;
  readonly #options: string;

  constructor(connection: Connection, context: SinkContext, table: Table, { compression }: ClickHouseSinkDefinition) {
    this.#connection = connection;
    this.#context = context;
    this.#table = table;
    const codec = compression === 'none' ? 'uncompressed' : (compression ?? 'snappy');
    this.#options = `FORMAT parquet, COMPRESSION ${codec}, DICTIONARY_SIZE_LIMIT 0, WRITE_BLOOM_FILTER false`;
  }

  async encode(texts: Texts, hasDeletes = true): Promise<Load> {
    const appended = this.#table.versioning ? withKeys(texts, this.#context.key) : where(texts, "op <> 'd'");
    return { texts, path: await writeRowFile(this.#context, (hasDeletes ? appended : texts).query, this.#options) };
  }

  async write({ texts, path }: Load, { version, token, isFresh }: Stamp): Promise<void> {
    const table = this.#table;
    const { versioning } = table;
    if (!versioning) await this.#delete(isFresh ? where(texts, "op <> 'i'") : texts);
    const names = [...texts.names, ...(versioning ? [versioning.version, versioning.deleted] : [])];
    const values = texts.names.map((name, at) => table.codec(name).fromText(`c${at}`));
    if (versioning) values.push(versioning.fromNumber(version), "op = 'd'");
    const structure = ['op String', ...texts.names.map((_, at) => `c${at} Nullable(String)`)].join(', ');
    await this.#connection.run(
      `INSERT INTO ${table.name} (${names.map(identifier).join(', ')})
      SELECT ${values.join(', ')} FROM input('${structure}') FORMAT Parquet`,
      { file: path, token },
    );
  }

  async writeAll(parts: readonly Texts[], version: bigint): Promise<void> {
    for (const texts of parts) {
      const load = await this.encode(texts);
      await this.write(load, { version, isFresh: false }).finally(() => removeRowFile(load.path));
    }
  }

  /** A delete is a mutation, which is dear, so only the keys that are there get one. */
  async #delete(texts: Texts): Promise<void> {
    const table = this.#table;
    for await (const keys of keysIn(this.#context, texts)) {
      let held: Text[][] = [];
      for await (const page of table.select(this.#context.key, { keys }, '1', table.name)) held = held.concat(page);
      if (held.length > 0) await this.#connection.run(`DELETE FROM ${table.name} WHERE ${table.hasKeyIn(held)}`);
    }
  }
}
