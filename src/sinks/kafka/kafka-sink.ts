import { allFinished } from '../../base/changes.ts';
import { critical, transient } from '../../base/errors.ts';
import { groupBy, sumOf } from '../../base/lists.ts';
import { count } from '../../base/units.ts';
import type { KafkaSinkDefinition } from '../../definition/sink-types/kafka.ts';
import type { Column } from '../../engine/columns.ts';
import {
  jsonObject,
  jsonTexts,
  type Message,
  packed,
  readMessages,
  refusal,
  writeMessages,
} from '../common/messages.ts';
import { removeRowFile } from '../common/row-file.ts';
import { type Batch, type Refused, RowRefused, type Sighting, type Sink, type SinkContext } from '../sink.ts';
import { Cluster } from './cluster.ts';
import { isNamed } from './errors.ts';
import { keyIn, keyLabel, partitionOf } from './keys.ts';
import { register } from './registry.ts';
import { type KafkaAccess, parseKafkaSecret } from './secret.ts';

/** Under what a broker takes for one partition by default. */
const REQUEST_BYTES = 1_000_000;
/** So much is shared out among the partitions, while the round before is in flight. More would outlive a scavenge. */
const ROUND = { count: Infinity, bytes: REQUEST_BYTES };
/** A broker hangs up on a request of 100 MiB, without saying why. */
const MESSAGE_BYTES = 64 * 2 ** 20;
/** A record's lengths, offset, time and headers. */
const RECORD_OVERHEAD = 70;

const headersFor = (op: string, version: number): Map<Buffer, Buffer> =>
  new Map([
    [Buffer.from('dbz.op'), Buffer.from(op)],
    [Buffer.from('chainmirror.version'), Buffer.from(`${version}`)],
  ]);

interface KafkaRecord {
  topic: string;
  partition: number;
  key: Buffer;
  /** A tombstone has none. */
  value?: Buffer;
  headers: Map<Buffer, Buffer>;
  message: Message;
}

/** One batch on its way. */
interface Delivery {
  partitions: number;
  headers: Record<Message['op'], Map<Buffer, Buffer>>;
  encode(body: Buffer): Buffer;
  refused: Refused[];
}

const sizeOf = ({ key, value }: KafkaRecord): number => key.length + (value?.length ?? 0) + RECORD_OVERHEAD;

/** Each partition has one request in flight, and a batch ends before the next begins, so a key's changes keep order. */
export class KafkaSink implements Sink<string | null> {
  sighting: Sighting | undefined;
  readonly #definition: KafkaSinkDefinition;
  readonly #context: SinkContext;
  readonly #registry: KafkaAccess['registry'];
  readonly #cluster: Cluster;
  readonly #closing = new AbortController();
  /** By the JSON of their columns. */
  readonly #encoders = new Map<string, Delivery['encode']>();
  /** It falls when the topic turns out to take less. */
  readonly #request = { count: Infinity, bytes: REQUEST_BYTES };

  constructor(definition: KafkaSinkDefinition, context: SinkContext) {
    const access = parseKafkaSecret(definition.secretName, context.secret(definition.secretName));
    this.#definition = definition;
    this.#context = context;
    this.#registry = access.registry;
    this.#cluster = new Cluster(access);
    this.#request.bytes = Math.min(REQUEST_BYTES, definition.messageMaxBytes ?? Infinity);
  }

  /** A topic that had to be created holds nothing of what was sent before. */
  async open(): Promise<null | 'unkept'> {
    await this.#encoderFor(this.#context.columns);
    const isNew = await this.#cluster.ensureTopic(this.#definition);
    this.sighting = { incarnation: (await this.#cluster.describe(this.#definition.topic)).id };
    return isNew ? null : 'unkept';
  }

  encode(batch: Batch): Promise<string | null> {
    const layout = this.#definition.format === 'json' ? jsonObject : jsonTexts;
    return writeMessages(this.#context, batch, layout, keyLabel(this.#context.key, batch.columns));
  }

  async write({ columns, version }: Batch, path: string | null): Promise<Refused[]> {
    if (!path) return [];
    const { topic } = this.#definition;
    const { id, partitions } = await this.#cluster.describe(topic);
    if (id !== this.sighting?.incarnation) throw transient(`The topic ${topic} was deleted and created again.`);
    const headers = { c: headersFor('c', version), u: headersFor('u', version), d: headersFor('d', version) };
    const delivery: Delivery = { partitions, headers, encode: await this.#encoderFor(columns), refused: [] };
    const latest = new Map<number, Promise<void>>();
    let sending: Promise<unknown> | undefined;
    try {
      for (const records of packed(this.#recordsIn(path, delivery), sizeOf, ROUND)) {
        const sends = [...groupBy(records, ({ partition }) => partition)].map(([partition, queue]) => {
          const sent = Promise.resolve(latest.get(partition)).then(() => this.#sendAll(queue, delivery));
          latest.set(partition, sent);
          return sent;
        });
        const earlier = sending;
        sending = allFinished(sends);
        sending.catch(() => undefined);
        await earlier;
      }
    } finally {
      await sending;
    }
    return delivery.refused;
  }

  discard(path: string | null): Promise<void> {
    return removeRowFile(path);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#cluster.close();
  }

  async #encoderFor(columns: readonly Column[]): Promise<Delivery['encode']> {
    const { format, topic, registryUrl } = this.#definition;
    if (format === 'json') return (body) => body;
    const known = this.#encoders.get(JSON.stringify(columns));
    if (known) return known;
    const url = registryUrl ?? this.#registry.url;
    if (!url) {
      const hint = 'Put "schemaRegistryUrl" in the secret, or set data_format: json.';
      throw critical('Avro needs a schema registry, and none is named.', { hint });
    }
    const avro = (await import('./avro.ts')).avroFormat(columns);
    const prefix = await register({ ...this.#registry, url }, topic, avro.schema, this.#closing.signal);
    const encoder = (body: Buffer): Buffer => Buffer.concat([prefix, avro.encode(body)]);
    this.#encoders.set(JSON.stringify(columns), encoder);
    return encoder;
  }

  *#recordsIn(path: string, delivery: Delivery): Generator<KafkaRecord> {
    for (const message of readMessages(path)) {
      const record = this.#recordOf(message, delivery);
      if (record) yield record;
    }
  }

  #recordOf(message: Message, delivery: Delivery): KafkaRecord | null {
    const { topic, upsertMode, messageMaxBytes } = this.#definition;
    const key = keyIn(message.label);
    const partition = partitionOf(key, delivery.partitions);
    const record: KafkaRecord = { topic, partition, key, headers: delivery.headers[message.op], message };
    try {
      if (!upsertMode || message.op !== 'd') record.value = delivery.encode(message.body);
    } catch (error) {
      if (!(error instanceof RowRefused)) throw error;
      return this.#inPlaceOf(message, error.message, delivery);
    }
    const most = Math.min(messageMaxBytes ?? Infinity, MESSAGE_BYTES);
    if (sizeOf(record) <= most) return record;
    const cause = `Its message takes ${count(sizeOf(record))} bytes, and the limit is ${count(most)}.`;
    return this.#inPlaceOf(message, cause, delivery);
  }

  /** A delete that cannot be sent goes as its key alone. */
  #inPlaceOf(message: Message, cause: string, delivery: Delivery): KafkaRecord | null {
    if (message.bareBody) return this.#recordOf({ ...message, body: message.bareBody, bareBody: null }, delivery);
    delivery.refused.push(refusal(message, cause));
    return null;
  }

  /** The records are of one partition, for which a broker takes all of a request or none. */
  async #sendAll(records: KafkaRecord[], delivery: Delivery): Promise<void> {
    for (const pack of packed(records, sizeOf, this.#request)) {
      try {
        await this.#cluster.send(this.#definition, pack);
      } catch (error) {
        if (!isNamed(error, /MESSAGE_TOO_LARGE|RECORD_LIST_TOO_LARGE/)) throw error;
        await this.#sendAll(this.#lessThan(pack, delivery), delivery);
      }
    }
  }

  /** What to try after a pack was too large: the same in smaller packs, or a stand-in for its only record. */
  #lessThan(pack: KafkaRecord[], delivery: Delivery): KafkaRecord[] {
    const bytes = sumOf(pack, sizeOf);
    if (pack.length > 1) {
      this.#request.bytes = Math.min(this.#request.bytes, bytes / 2);
      return pack;
    }
    const cause = `Its message takes ${count(bytes)} bytes, which is too large for the topic's max.message.bytes.`;
    return pack.flatMap(({ message }) => this.#inPlaceOf(message, cause, delivery) ?? []);
  }
}
