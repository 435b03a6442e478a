import { BatchWriteItemCommand, type WriteRequest } from '@aws-sdk/client-dynamodb';
import { messageOf, transient } from '../../base/errors.ts';
import type { DynamodbSinkDefinition } from '../../definition/sink-types/aws.ts';
import type { Column } from '../../engine/columns.ts';
import { awsErrorName } from '../../storage/stores/aws.ts';
import {
  inParallel,
  jsonTexts,
  type Message,
  packed,
  readMessages,
  refusal,
  stopAtRefusal,
  writeMessages,
} from '../common/messages.ts';
import { tableReplaced } from '../common/position.ts';
import { type Leftover, Resender } from '../common/resender.ts';
import { removeRowFile } from '../common/row-file.ts';
import type { Batch, Refused, Sighting, Sink, SinkContext } from '../sink.ts';
import { type Declared, itemOf, keyOf } from './items.ts';
import { incarnationOf, Table } from './table.ts';

/** A request may take 16 MB. The JSON of any item that fits is under these bytes. */
const REQUEST = { count: 25, bytes: 4 * 2 ** 20 };

const THROTTLED = /ThroughputExceeded|Throttling|RequestLimitExceeded/;

const bared = (message: Message): Message => (message.bareBody ? { ...message, body: message.bareBody } : message);

/** Why DynamoDB can never take some item of a request, if that is what an error says. */
export function itemFaultIn(error: unknown): string | null {
  if (awsErrorName(error) !== 'ValidationException') return null;
  const said = messageOf((error as Error).cause);
  return /size|empty|nesting/i.test(said) ? `DynamoDB refuses it: ${said}` : null;
}

export class DynamodbSink implements Sink<string | null> {
  sighting: Sighting | undefined;
  readonly #definition: DynamodbSinkDefinition;
  readonly #context: SinkContext;
  readonly #table: Table;
  readonly #resender: Resender;
  #declared: Declared = new Map();

  constructor(definition: DynamodbSinkDefinition, context: SinkContext) {
    this.#definition = definition;
    this.#context = context;
    this.#table = new Table(definition, context);
    this.#resender = new Resender(this.#table.calls.signal);
  }

  /** A table that had to be created holds nothing of what was sent before. */
  async open(): Promise<null | 'unkept'> {
    const { found, isNew } = await this.#table.prepare();
    this.#declared = this.#table.fit(found);
    const hasRows = this.#context.holdsTotals === true && (await this.#table.hasItems());
    this.sighting = { incarnation: incarnationOf(found), hasRows };
    return isNew ? null : 'unkept';
  }

  encode(batch: Batch): Promise<string | null> {
    return writeMessages(this.#context, batch, jsonTexts);
  }

  async write({ columns }: Batch, path: string | null): Promise<Refused[]> {
    if (!path) return [];
    if (incarnationOf(await this.#table.describe()) !== this.sighting?.incarnation) throw tableReplaced();
    const { requestsInFlight, failOnError } = this.#definition;
    const refused: Refused[] = [];
    const packs = packed(readMessages(path), (message) => bared(message).body.length, REQUEST);
    await inParallel(packs, requestsInFlight, async (pack) => {
      await this.#send(columns, pack.map(bared), refused);
      if (failOnError) stopAtRefusal(refused);
    });
    return refused;
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#table.close();
  }

  /** One bad item fails its whole request, so then each goes alone. A key that is refused has no item to delete. */
  async #send(columns: readonly Column[], pack: Message[], refused: Refused[]): Promise<void> {
    const fault = await this.#faultOf(columns, pack);
    if (fault === null) return;
    for (const message of pack) {
      if (pack.length > 1) await this.#send(columns, [message], refused);
      else if (message.op !== 'd') refused.push(refusal(message, fault));
    }
  }

  /** Writes a pack, or answers why it cannot. */
  async #faultOf(columns: readonly Column[], pack: Message[]): Promise<string | null> {
    if (pack.some(({ body }) => body.length > REQUEST.bytes)) return 'It is too large: an item takes 400 KB.';
    const requests: WriteRequest[] = [];
    for (const message of pack) {
      const item = itemOf(message, columns, this.#declared);
      const empty = [...this.#declared.keys()].find((name) => (item[name]?.S ?? item[name]?.B)?.length === 0);
      if (empty) return `Its ${empty} is empty, which a key in DynamoDB cannot be.`;
      const Key = message.op === 'd' && keyOf(item, this.#context.key, this.#declared);
      requests.push(Key ? { DeleteRequest: { Key } } : { PutRequest: { Item: item } });
    }
    try {
      await this.#resender.untilTaken(requests, (waiting) => this.#request(waiting));
      return null;
    } catch (error) {
      return itemFaultIn(error) ?? Promise.reject(error);
    }
  }

  async #request(requests: WriteRequest[]): Promise<Leftover<WriteRequest>> {
    const { name, client, calls } = this.#table;
    const command = new BatchWriteItemCommand({ RequestItems: { [name]: requests } });
    const why = `The table ${name} is short of write capacity.`;
    try {
      const { UnprocessedItems } = await calls.make(`write to the table ${name}`, (options) =>
        client.send(command, options),
      );
      return { left: Object.values(UnprocessedItems ?? {}).flat(), why };
    } catch (error) {
      const named = awsErrorName(error) ?? '';
      if (THROTTLED.test(named)) return { left: requests, why };
      throw named === 'ResourceNotFoundException' ? transient(`The table ${name} has gone.`, { cause: error }) : error;
    }
  }
}
