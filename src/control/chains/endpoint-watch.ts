import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { isDiskFull, messageOf } from '../../base/errors.ts';
import { count } from '../../base/units.ts';
import type { Connection } from '../../chain/endpoints/connection.ts';
import { dayOf, PERIODS, prefixOf } from '../../chain/endpoints/meter.ts';
import { type Standing, standingOf } from '../../chain/endpoints/standing.ts';
import type { ChainNode } from '../../chain/node.ts';
import type { Message } from '../alerts/alert-text.ts';
import { queueAlert } from '../alerts/alerts.ts';
import type { Store } from '../store.ts';
import { addCalls, dropEarlierMonths, type Place, readEndpoint, recordEndpoint } from './endpoint-records.ts';

/** Something to tell once. `key` names the occasion. */
interface Notice extends Message {
  kind: 'ceiling' | 'distrust';
  key: string;
}

const SYNC_MS = 1000;
const SHARE_TO_ALERT = 0.8;

function noticesOf(chain: string, { label, meter, health }: Connection, today: string): Notice[] {
  const notices = PERIODS.flatMap((period): Notice[] => {
    const [spent, ceiling] = [meter.spent(period), meter.ceilings[period]];
    if (spent < ceiling * SHARE_TO_ALERT) return [];
    const subject = `Endpoint ${label} of ${chain} has used ${count(spent)} of its ${count(ceiling)} calls a ${period}`;
    const body = `At the ceiling, work moves to another endpoint, or waits for the next ${period} (UTC).\nSee what the calls are for: chainmirror chain list`;
    return [{ kind: 'ceiling', key: `${prefixOf(period, today)} ${ceiling}`, subject, body }];
  });
  if (!health.distrusted) return notices;
  const subject = `Endpoint ${label} of ${chain} is distrusted`;
  const body = `${health.distrusted.cause}\nFor a day, history comes from another endpoint, or else from receipts at two calls a block. What it has served is read again by the next check: chainmirror dataset check ${chain} --repair`;
  return [...notices, { kind: 'distrust', key: String(health.distrusted.until), subject, body }];
}

/** Keeps a chain's calls and the standing of its endpoints in the catalog, where every process sees them. */
export class EndpointWatch {
  readonly #store: Store;
  readonly #node: ChainNode;
  readonly #warn: (message: string) => void;
  readonly #inTurn = pLimit(1);
  readonly #told = new Set<string>();
  readonly #recorded = new Map<Connection, Standing>();
  #timer: NodeJS.Timeout | undefined;
  #tidiedOn = '';

  constructor(store: Store, node: ChainNode, warn: (message: string) => void) {
    this.#store = store;
    this.#node = node;
    this.#warn = warn;
  }

  /** Resolves when the node knows what has been spent before. */
  async start(): Promise<void> {
    const today = dayOf(Date.now());
    for (const connection of this.#node.endpoints) await this.#recall(connection, today);
    this.#timer = setInterval(() => this.#inTurn.activeCount === 0 && this.sync(), SYNC_MS).unref();
  }

  /** What cannot be stored now is stored the next time. */
  sync(): Promise<void> {
    return this.#inTurn(async () => {
      const today = dayOf(Date.now());
      if (this.#tidiedOn !== today) await dropEarlierMonths(this.#store.catalog, today);
      this.#tidiedOn = today;
      for (const connection of this.#node.endpoints) await this.#syncOne(connection, today);
    }).catch((error: unknown) => {
      if (!isDiskFull(error)) this.#warn(`Cannot record the calls made: ${messageOf(error)}`);
    });
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    return this.sync();
  }

  #placeOf({ label }: Connection): Place {
    return { chain: this.#node.profile.name, endpoint: label };
  }

  async #recall(connection: Connection, today: string): Promise<void> {
    const { spent, distrusted } = await readEndpoint(this.#store.catalog, this.#placeOf(connection), today);
    connection.meter.learn(today, spent);
    if (distrusted && !connection.health.distrusted) connection.health.recall(distrusted);
  }

  async #syncOne(connection: Connection, today: string): Promise<void> {
    const [{ catalog }, { meter }, place] = [this.#store, connection, this.#placeOf(connection)];
    const tallies = meter.unstored;
    if (tallies.length > 0) await addCalls(catalog, place, tallies);
    meter.stored(tallies);
    await this.#recall(connection, today);
    const standing = standingOf(connection);
    const isNews = tallies.length > 0 || !isDeepStrictEqual(standing, this.#recorded.get(connection));
    // An endpoint that this process has not used may be in use by another, which knows better.
    if (meter.calls.size > 0 && isNews) {
      await recordEndpoint(catalog, place, { standing: JSON.stringify({ ...standing, at: Date.now() }) });
      this.#recorded.set(connection, standing);
    }
    const notices = noticesOf(place.chain, connection, today);
    if (notices.some(({ key }) => !this.#told.has(`${place.endpoint} ${key}`))) await this.#tell(connection, notices);
  }

  /** Each process warns once, and only the first to see it queues the alert. */
  async #tell(connection: Connection, notices: readonly Notice[]): Promise<void> {
    const place = this.#placeOf(connection);
    await this.#store.catalog.transaction().execute(async (db) => {
      const row = await db
        .selectFrom('endpoints')
        .select('alerted')
        .where((is) => is.and(place))
        .executeTakeFirst();
      const alerted = JSON.parse(row?.alerted ?? '[]') as string[];
      for (const { key, ...alert } of notices) {
        if (!alerted.includes(key))
          await queueAlert(this.#store, db, { ...alert, pipeline: `chain ${place.chain}` }, Date.now());
      }
      await recordEndpoint(db, place, {
        alerted: JSON.stringify(notices.map(({ key }) => key)),
        distrusted: JSON.stringify(connection.health.distrusted),
      });
    });
    for (const { key, subject, body } of notices) {
      if (!this.#told.has(`${place.endpoint} ${key}`)) this.#warn(`${subject}.\n${body}`);
      this.#told.add(`${place.endpoint} ${key}`);
    }
  }
}
