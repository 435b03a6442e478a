import { hash } from 'node:crypto';
import {
  GetQueueAttributesCommand,
  SendMessageBatchCommand,
  type SendMessageBatchRequestEntry,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { critical, messageOf } from '../../base/errors.ts';
import { count } from '../../base/units.ts';
import type { SqsSinkDefinition } from '../../definition/sink-types/aws.ts';
import { AwsCalls, awsErrorName, clientSettings, unless } from '../../storage/stores/aws.ts';
import { parseAwsSecret } from '../common/aws.ts';
import {
  inParallel,
  jsonObject,
  type Message,
  packed,
  readMessages,
  refusal,
  stopAtRefusal,
  writeMessages,
} from '../common/messages.ts';
import { type Leftover, Resender } from '../common/resender.ts';
import { removeRowFile } from '../common/row-file.ts';
import { fromSecret } from '../common/secret.ts';
import type { Batch, Refused, Sink, SinkContext } from '../sink.ts';

const MESSAGE_BYTES = 2 ** 20;
/** The limit of older servers. A larger message goes alone. */
const REQUEST = { count: 10, bytes: 2 ** 18 };
/** What goes around a row: its operation, and the attribute. */
const OVERHEAD_BYTES = 64;
const IN_FLIGHT = 32;

const TOO_LARGE = /BatchRequestTooLong|must be shorter|too (long|large)|HTTP 413/i;

const sizeOf = ({ body }: Message): number => body.length + OVERHEAD_BYTES;

/** SQS refuses these two characters, which JSON can spell otherwise. */
const bodyOf = ({ op, body }: Message): string =>
  `{"op":"${op}","body":${body}}`.replace(/[\ufffe\uffff]/g, (found) => `\\u${found.charCodeAt(0).toString(16)}`);

export class SqsSink implements Sink<string | null> {
  readonly #definition: SqsSinkDefinition;
  readonly #context: SinkContext;
  readonly #client: SQSClient;
  readonly #calls = new AwsCalls();
  readonly #resender = new Resender(this.#calls.signal);
  readonly #queue: string;

  constructor(definition: SqsSinkDefinition, context: SinkContext) {
    const { secretName, queueUrl } = definition;
    const access = fromSecret(secretName, () => parseAwsSecret(context.secret(secretName), 'sqs'));
    const { origin, hostname, pathname } = new URL(queueUrl);
    const region = definition.region ?? /^sqs\.([a-z\d-]+)\.amazonaws\./.exec(hostname)?.[1] ?? access.region;
    const endpoint = definition.endpoint ?? access.endpoint ?? origin;
    this.#definition = definition;
    this.#context = context;
    this.#client = new SQSClient(clientSettings({ ...access, region, endpoint }));
    this.#queue = pathname.slice(pathname.lastIndexOf('/') + 1);
  }

  /** Credentials that may only send are enough. */
  async open(): Promise<'unkept'> {
    const command = new GetQueueAttributesCommand({
      QueueUrl: this.#definition.queueUrl,
      AttributeNames: ['QueueArn'],
    });
    const finding = this.#calls.make(`find the queue ${this.#queue}`, (options) => this.#client.send(command, options));
    await unless(/AccessDenied/, finding).catch((error) => {
      if (awsErrorName(error) !== 'QueueDoesNotExist') throw error;
      throw critical(`There is no queue ${this.#queue}.`, { hint: 'Create it, or correct queue_url.', cause: error });
    });
    return 'unkept';
  }

  encode(batch: Batch): Promise<string | null> {
    return writeMessages(this.#context, batch, jsonObject);
  }

  async write(batch: Batch, path: string | null): Promise<Refused[]> {
    const refused: Refused[] = [];
    await inParallel(packed(readMessages(path), sizeOf, REQUEST), IN_FLIGHT, async (pack) => {
      await this.#send(batch, pack, refused);
      if (this.#definition.failOnError) stopAtRefusal(refused);
    });
    return refused;
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#calls.close();
    this.#client.destroy();
  }

  async #send(batch: Batch, pack: Message[], refused: Refused[]): Promise<void> {
    const tooLarge: Message[] = [];
    await this.#resender.untilTaken(pack, (messages) => this.#request(batch, messages, tooLarge));
    for (const message of tooLarge) {
      if (pack.length > 1) await this.#send(batch, [message], refused);
      else if (message.bareBody)
        await this.#send(batch, [{ ...message, body: message.bareBody, bareBody: null }], refused);
      else
        refused.push(
          refusal(message, `Its message takes ${count(sizeOf(message))} bytes, which is too large for the queue.`),
        );
    }
  }

  /** Adds to `tooLarge` each message that may be so. */
  async #request(batch: Batch, messages: Message[], tooLarge: Message[]): Promise<Leftover<Message>> {
    const doing = `send to the queue ${this.#queue}`;
    const Entries = messages.map((message, at) => this.#entryOf(batch, message, at));
    const command = new SendMessageBatchCommand({ QueueUrl: this.#definition.queueUrl, Entries });
    const reply = messages.some(({ body }) => body.length > MESSAGE_BYTES)
      ? null
      : await this.#calls
          .make(doing, (options) => this.#client.send(command, options))
          .catch((error) => (TOO_LARGE.test(messageOf(error)) ? null : Promise.reject(error)));
    const taken = new Set(reply?.Successful?.map(({ Id }) => Number(Id)));
    const outcome: Leftover<Message> = { left: [], why: `Cannot ${doing}: the reply leaves out a message.` };
    for (const [at, message] of messages.entries()) {
      if (taken.has(at)) continue;
      const failure = reply?.Failed?.find(({ Id }) => Number(Id) === at);
      if (failure) outcome.why = `Cannot ${doing}: ${failure.Code}: ${failure.Message}`;
      if (!reply || TOO_LARGE.test(failure?.Message ?? '')) tooLarge.push(message);
      else if (failure?.SenderFault && !/Thrott/.test(failure.Code ?? '')) throw critical(outcome.why);
      else outcome.left.push(message);
    }
    return outcome;
  }

  #entryOf({ id, version }: Batch, message: Message, at: number): SendMessageBatchRequestEntry {
    const group = this.#queue.endsWith('.fifo') ? hash('sha256', message.identity) : null;
    return {
      Id: String(at),
      MessageBody: bodyOf(message),
      MessageAttributes: { version: { DataType: 'Number', StringValue: String(version) } },
      ...(group && { MessageGroupId: group, MessageDeduplicationId: id + group }),
    };
  }
}
