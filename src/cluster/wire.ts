import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { deserialize, serialize } from 'node:v8';
import pg from 'pg';
import { decrypt, encrypt } from '../base/cipher.ts';
import { critical, messageOf } from '../base/errors.ts';
import { sumOf } from '../base/lists.ts';
import { size } from '../base/units.ts';

export interface WireOptions {
  connection: pg.ClientConfig;
  /** Any role of the database can listen and notify, so packets are encrypted with this. */
  key: string;
  /** The addresses whose packets arrive here. The first is this process's own. */
  addresses: [string, ...string[]];
  tickMs: number;
  onPacket(packet: unknown): void;
}

/** Processes that differ in this do not hear each other. */
const FORMAT = 1;
/** PostgreSQL takes under 8,000 bytes in a notification. */
const PART_LENGTH = 7900;
const PACKET_BYTES_MAX = 16 * 2 ** 20;
const UNSENT_BYTES_MAX = 64 * 2 ** 20;
/** After so many ticks in which it heard nothing, not even itself, a connection is given up. */
const SILENT_TICKS_MAX = 5;
const TRIAL_TICKS_MAX = 20;
/** A listener that reads nothing would keep the server's queue from emptying, so the server hangs up on it. */
const SETTINGS = 'SET tcp_user_timeout = 20000; SET synchronous_commit = off';

/** Carries packets between processes by LISTEN and NOTIFY: in order, at most once, and only while it is connected. */
export class Wire {
  readonly #options: WireOptions;
  readonly #key: Buffer;
  #client: pg.Client | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isListening = false;
  #unsent: { channel: string; text: string }[] = [];
  #unsentBytes = 0;
  #sending: Promise<void> | undefined;
  #parts: string[] = [];
  #silentTicks = 0;
  #tickedAt = 0;

  constructor(options: WireOptions) {
    this.#options = options;
    this.#key = createHmac('sha256', options.key).update(`bus ${FORMAT}`).digest();
  }

  get isUp(): boolean {
    return this.#isListening;
  }

  async open(): Promise<void> {
    await this.#connect()
      .then(() => this.#tryOut())
      .catch((error: unknown) => {
        this.#hangUp(this.#client);
        throw critical(`Cannot listen to the catalog: ${messageOf(error)}`, {
          hint: 'CHAINMIRROR_CATALOG must lead to a primary server, directly or through a pooler in session mode.',
        });
      });
    this.#tickedAt = performance.now();
    this.#timer = setInterval(() => this.#tick(), this.#options.tickMs).unref();
  }

  /** False if the packet is lost already. */
  send(address: string, packet: unknown): boolean {
    const plain = serialize(packet);
    if (plain.length > PACKET_BYTES_MAX)
      throw critical(`A message of ${size(plain.length)} is too large to pass between a cluster's processes.`);
    if (!this.#isListening || this.#unsentBytes > UNSENT_BYTES_MAX) return false;
    const text = Buffer.concat(encrypt(this.#key, plain)).toString('base64');
    this.#unsent.push({ channel: this.#channelOf(address), text });
    this.#unsentBytes += text.length;
    this.#sending ??= this.#flush();
    return true;
  }

  async close(): Promise<void> {
    await this.#sending;
    clearInterval(this.#timer);
    this.#hangUp(this.#client);
  }

  #channelOf(address: string): string {
    return `chainmirror_${createHmac('sha256', this.#key).update(address).digest('hex').slice(0, 32)}`;
  }

  async #connect(): Promise<void> {
    const client = new pg.Client(this.#options.connection);
    [this.#client, this.#silentTicks] = [client, 0];
    client.on('error', () => this.#hangUp(client));
    client.on('notification', ({ payload = '' }) => client === this.#client && this.#hear(payload));
    const listens = this.#options.addresses.map((address) => `LISTEN ${this.#channelOf(address)}`);
    try {
      await client.connect();
      await client.query([SETTINGS, ...listens].join('; '));
      this.#isListening = client === this.#client;
    } catch (error) {
      this.#hangUp(client);
      throw error;
    }
  }

  /** A pooler in transaction mode takes LISTEN without a word, and passes on nothing that another client sends. */
  async #tryOut(): Promise<void> {
    const other = new pg.Client(this.#options.connection).on('error', () => undefined);
    const signal = AbortSignal.timeout(TRIAL_TICKS_MAX * this.#options.tickMs);
    const heard = once(this.#client as pg.Client, 'notification', { signal }).then(
      () => true,
      () => false,
    );
    await other.connect();
    await other.query(`NOTIFY ${this.#channelOf(this.#options.addresses[0])}`).finally(() => other.end());
    if (!(await heard)) throw new Error('notifications do not arrive');
  }

  #hangUp(client: pg.Client | undefined): void {
    if (!client || client !== this.#client) return;
    [this.#client, this.#isListening, this.#parts, this.#unsent, this.#unsentBytes] = [undefined, false, [], [], 0];
    // A polite end would wait for a server that may be gone.
    client.connection.stream.destroy();
  }

  /** What was sent while this process was frozen has been given up by its senders, and must not be acted on. */
  #dropIfStale(): void {
    const now = performance.now();
    if (now - this.#tickedAt > SILENT_TICKS_MAX * this.#options.tickMs && this.#timer) this.#hangUp(this.#client);
  }

  #tick(): void {
    this.#dropIfStale();
    this.#tickedAt = performance.now();
    if (++this.#silentTicks > SILENT_TICKS_MAX) this.#hangUp(this.#client);
    if (!this.#client) this.#connect().catch(() => undefined);
    else if (this.#silentTicks > 1) this.send(this.#options.addresses[0], null);
  }

  /** One statement's notifications arrive together and in order, so a long packet goes as several. */
  async #flush(): Promise<void> {
    await Promise.resolve();
    while (this.#client && this.#unsent.length > 0) {
      const [client, packets] = [this.#client, this.#unsent.splice(0)];
      this.#unsentBytes -= sumOf(packets, ({ text }) => text.length);
      const parts = packets.flatMap(({ channel, text }) => partsOf(text).map((part) => ({ channel, part })));
      await client
        .query('SELECT count(pg_notify(channel, part)) FROM unnest($1::text[], $2::text[]) AS sent (channel, part)', [
          parts.map(({ channel }) => channel),
          parts.map(({ part }) => part),
        ])
        .catch(() => this.#hangUp(client));
    }
    this.#sending = undefined;
  }

  #hear(payload: string): void {
    this.#dropIfStale();
    if (!this.#client) return;
    this.#silentTicks = 0;
    const [, index, count, text = ''] = /^(\d+)\/(\d+) (.*)$/.exec(payload) ?? [];
    if (index === '1') this.#parts = [];
    if (this.#parts.length * PART_LENGTH < 2 * PACKET_BYTES_MAX) this.#parts.push(text);
    if (index !== count) return;
    const plain = decrypt(this.#key, Buffer.from(this.#parts.splice(0).join(''), 'base64'));
    const packet = plain && unpacked(plain);
    if (packet) this.#options.onPacket(packet);
  }
}

/** Null if it comes from a later Node, whose format this one cannot read. */
function unpacked(plain: Buffer): unknown {
  try {
    return deserialize(plain);
  } catch {
    return null;
  }
}

function partsOf(text: string): string[] {
  const count = Math.ceil(text.length / PART_LENGTH);
  return Array.from(
    { length: count },
    (_, index) => `${index + 1}/${count} ${text.slice(index * PART_LENGTH, (index + 1) * PART_LENGTH)}`,
  );
}
