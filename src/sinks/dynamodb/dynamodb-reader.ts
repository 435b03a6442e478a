import { hash } from 'node:crypto';
import { appendFile, writeFile } from 'node:fs/promises';
import { type AttributeValue, DeleteItemCommand, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { withDrafts } from '../../base/files.ts';
import type { DynamodbSinkDefinition } from '../../definition/sink-types/aws.ts';
import { quoteText } from '../../engine/quote.ts';
import { unless } from '../../storage/stores/aws.ts';
import { copiedView } from '../audit/copied-view.ts';
import { type Repair, TAG, type TableReader, type TableView } from '../audit/table-reader.ts';
import { inParallel, jsonTexts, readMessages, writeMessages } from '../common/messages.ts';
import { tableReplaced } from '../common/position.ts';
import { removeRowFile } from '../common/row-file.ts';
import { OP, type SinkContext } from '../sink.ts';
import { itemFaultIn } from './dynamodb-sink.ts';
import { type Declared, type Item, itemOf, keyOf } from './items.ts';
import { Table } from './table.ts';
import { OUR_TEXT, ourText, textsOf } from './texts.ts';

const REPAIRS_AT_ONCE = 16;
/** A condition may take 4 KB. */
const GUARDED_COLUMNS = 100;

type Guard = Pick<
  PutItemCommand['input'],
  'ConditionExpression' | 'ExpressionAttributeNames' | 'ExpressionAttributeValues'
>;

const toLocator = (key: Item): string =>
  JSON.stringify(key, (_, part) => (part?.B instanceof Uint8Array ? { B: [...part.B] } : part));

const fromLocator = (locator: string): Item =>
  JSON.parse(locator, (_, part) => (Array.isArray(part) ? Buffer.from(part) : part));

/** As `hashOf` has it in SQL. */
const hashOf = (texts: (string | null)[]): string =>
  hash('md5', texts.map((text) => (text === null ? '-' : `${Buffer.byteLength(text)}:${text}`)).join(''));

/** Scans the table once for each comparison. The sink stores no position, so the view has none. */
export class DynamodbReader implements TableReader {
  readonly #context: SinkContext;
  readonly #table: Table;

  constructor(definition: DynamodbSinkDefinition, context: SinkContext) {
    this.#context = context;
    this.#table = new Table(definition, context);
  }

  async snapshot<T>(work: (view: TableView | null) => Promise<T>): Promise<T> {
    const { engine, columns, scratch } = this.#context;
    const found = await this.#table.describe();
    if (!found) return work(null);
    const declared = this.#table.fit(found);
    engine.define(OUR_TEXT);
    const facts = { name: this.#table.name, position: null, isCreated: false, otherWriters: [] };
    const guesses = columns.map((column) => ourText(column, declared));
    return withDrafts(scratch, (draft) =>
      work(copiedView(this.#context, { ...facts, guesses, draft, copy: () => this.#scan(declared, draft()) })),
    );
  }

  async repair({ rows, removals, fence }: Repair): Promise<void> {
    const { columns, key } = this.#context;
    const found = await this.#table.describe();
    if (!found) throw tableReplaced();
    const declared = this.#table.fit(found);
    await fence(null);
    for await (const page of removals)
      for (const { locator, row } of page) await this.#change(declared, fromLocator(locator as string), row, null);

    const query = `SELECT * REPLACE ('u' AS ${OP}), ${TAG} AS _cm_tag FROM (${rows})`;
    const path = await writeMessages(this.#context, { query, columns, rows: 1 }, jsonTexts, '_cm_tag');
    try {
      await inParallel(readMessages(path), REPAIRS_AT_ONCE, (message) => {
        const item = itemOf(message, columns, declared);
        return this.#change(declared, keyOf(item, key, declared), message.label.toString(), item);
      });
    } finally {
      await removeRowFile(path);
    }
  }

  async close(): Promise<void> {
    this.#table.close();
  }

  async #scan(declared: Declared, path: string): Promise<string> {
    const { columns, key } = this.#context;
    const lineOf = (item: Item): string =>
      `${JSON.stringify({ texts: textsOf(item, columns, declared), locator: toLocator(keyOf(item, key, declared)) })}\n`;
    await writeFile(path, '');
    for await (const items of this.#table.scan()) await appendFile(path, items.map(lineOf).join(''));
    return `SELECT * FROM read_json(${quoteText(path)}, format = 'newline_delimited',
      columns = {texts: 'VARCHAR[]', locator: 'VARCHAR'}, hive_partitioning = false)`;
  }

  /** Writes or deletes an item that still has the hash `seen`. One that DynamoDB can never take stays missing. */
  async #change(declared: Declared, Key: Item, seen: string, Item: Item | null): Promise<void> {
    const { name: TableName, client, calls } = this.#table;
    const changing = calls.make(`repair the table ${TableName}`, async (options) => {
      const { Item: held } = await client.send(new GetItemCommand({ TableName, Key, ConsistentRead: true }), options);
      if ((held ? hashOf(textsOf(held, this.#context.columns, declared)) : '') !== seen) return;
      const request = { TableName, ...this.#guardOf(Key, held ?? {}) };
      if (Item) await client.send(new PutItemCommand({ ...request, Item }), options);
      else await client.send(new DeleteItemCommand({ ...request, Key }), options);
    });
    await unless(/ConditionalCheckFailed/, changing).catch((error) => itemFaultIn(error) ?? Promise.reject(error));
  }

  /** Fails a write if the item has changed since it was read. */
  #guardOf(key: Item, held: Item): Guard {
    const all = new Set([...Object.keys(key), ...this.#context.columns.map(({ name }) => name)]);
    const names = [...all].slice(0, GUARDED_COLUMNS);
    const values = names.flatMap((name, at) =>
      Object.hasOwn(held, name) ? [[`:${at}`, held[name] as AttributeValue]] : [],
    );
    const tests = names.map((name, at) =>
      Object.hasOwn(held, name) ? `#${at}=:${at}` : `attribute_not_exists(#${at})`,
    );
    return {
      ConditionExpression: tests.join(' AND '),
      ExpressionAttributeNames: Object.fromEntries(names.map((name, at) => [`#${at}`, name])),
      ...(values.length > 0 && { ExpressionAttributeValues: Object.fromEntries(values) }),
    };
  }
}
