import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import {
  Admin,
  type Base,
  type BaseOptions,
  type Connection,
  type MessageToProduce,
  ProduceAcks,
  Producer,
} from '@platformatic/kafka';
import { abandonable } from '../../base/changes.ts';
import { systemClock } from '../../base/clock.ts';
import type { KafkaSinkDefinition } from '../../definition/sink-types/kafka.ts';
import { explain, isNamed, isUnknownTopic } from './errors.ts';
import type { KafkaAccess } from './secret.ts';

const DEADLINES = { connectTimeout: 10_000, timeout: 30_000, requestTimeout: 40_000 };
const METADATA_MS = 300_000;
const NEW_TOPIC = { looks: 20, everyMs: 250 };

export interface Topic {
  id: string | undefined;
  partitions: number;
}

/** Connections to one cluster. Retries belong to the pipeline, which opens a new one after any error. */
export class Cluster {
  readonly #options: BaseOptions;
  readonly #producer: Producer;
  readonly #clients: Base[] = [];
  readonly #connections = new Set<Connection>();
  readonly #closing = new AbortController();

  constructor({ brokers, tls, sasl }: KafkaAccess) {
    this.#options = {
      clientId: 'chainmirror',
      bootstrapBrokers: brokers,
      retries: 0,
      metadataMaxAge: METADATA_MS,
      ...DEADLINES,
      ...(tls && { tls: {}, tlsServerName: brokers.every(({ host }) => !isIP(host)) }),
      ...(sasl && { sasl }),
    };
    this.#producer = this.#watched(new Producer({ ...this.#options }));
    setMaxListeners(0, this.#closing.signal);
  }

  async countBrokers(): Promise<number> {
    return (await this.#call('reach Kafka', () => this.#producer.metadata({ topics: [] }))).brokers.size;
  }

  /** As it is now. */
  async describe(topic: string): Promise<Topic> {
    const finding = { topics: [topic], forceUpdate: true };
    const { topics } = await this.#call(`find the topic ${topic}`, () => this.#producer.metadata(finding));
    const { id, partitionsCount = 0 } = topics.get(topic) ?? {};
    // Before Kafka 2.8 a topic has no id: the client gives its name, or the broker zeros.
    return { partitions: partitionsCount, id: id === topic || /^[0-]*$/.test(id ?? '') ? undefined : id };
  }

  /** Answers whether it had to create the topic. */
  async ensureTopic({ topic, partitions, upsertMode }: KafkaSinkDefinition): Promise<boolean> {
    if (await this.describe(topic).catch((error) => (isUnknownTopic(error) ? null : Promise.reject(error))))
      return false;
    const admin = this.#watched(new Admin({ ...this.#options }));
    const configs = [
      { name: 'retention.ms', value: '-1' },
      { name: 'cleanup.policy', value: upsertMode ? 'compact' : 'delete' },
    ];
    const request = { topics: [topic], partitions: partitions ?? -1, configs };
    try {
      await this.#call(`create the topic ${topic}`, () => admin.createTopics(request));
    } catch (error) {
      if (isNamed(error, /TOPIC_ALREADY_EXISTS/)) return false;
      throw error;
    }
    const isKnown = (): Promise<boolean> => this.describe(topic).then(Boolean, () => this.#closing.signal.aborted);
    // The brokers hear of it a moment later. If they take longer, opening is retried.
    for (let look = 0; look < NEW_TOPIC.looks && !(await isKnown()); look++)
      await systemClock.sleep(NEW_TOPIC.everyMs, this.#closing.signal);
    return true;
  }

  /** Resolves once every replica that is in sync has the records. */
  async send({ topic, compression }: KafkaSinkDefinition, messages: MessageToProduce[]): Promise<void> {
    await this.#call(`write to the topic ${topic}`, () =>
      this.#producer.send({ messages, compression, acks: ProduceAcks.ALL }),
    );
  }

  close(): void {
    this.#closing.abort();
    for (const client of this.#clients) client.close(() => undefined);
    for (const { socket } of this.#connections) socket?.destroy();
  }

  /** The client would wait for a stalled socket to drain, and leaves a connection's second error unheard. */
  #watched<Client extends Base>(client: Client): Client {
    this.#clients.push(client);
    client.connections.on('connecting', ({ connection }) => {
      const drop = (): void => {
        this.#connections.delete(connection);
        connection.socket?.destroy();
      };
      this.#connections.add(connection);
      connection.on('error', drop).on('close', drop);
    });
    return client;
  }

  async #call<T>(doing: string, work: () => Promise<T>): Promise<T> {
    const explained = work().catch((error) => Promise.reject(explain(doing, error)));
    return abandonable(explained, this.#closing.signal);
  }
}
