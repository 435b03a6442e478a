import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { abandonable } from '../../base/changes.ts';
import { systemClock } from '../../base/clock.ts';
import { explained, messageOf } from '../../base/errors.ts';
import { LEADER, waitForLock } from '../../catalog/locks.ts';
import type { Tables } from '../../catalog/schema.ts';
import { type Lake, lakesOf } from '../../lake/lake.ts';
import type { Report } from '../../lake/upkeep/report.ts';
import type { Log } from '../../pipeline/progress.ts';
import { checkAlert, fullDiskAlert } from '../alerts/alert-text.ts';
import { send, sendDue } from '../alerts/alerts.ts';
import type { ChainAccess } from '../chains/chains.ts';
import { readCheckEveryMs } from '../settings.ts';
import type { Store } from '../store.ts';
import type { Pacing } from './workshop.ts';

export interface UpkeepParts {
  store: Store;
  chains: ChainAccess;
  log: Log;
  /** A server looks after every chain in the lake, and `run` after those of its pipeline. */
  only?: readonly string[];
}

const LOOK_EVERY_MS = 1000;
const TIDY_EVERY_MS = 15_000;
const AFTER_FAILURE_MS = 30_000;
const RETRY_AFTER_MS = 1_800_000;
/** Free space at which the disk counts as full, and at which it no longer does. */
const DISK_BYTES = { full: 1e6, enough: 1e8 };

/** When a chain's next check is due. */
export function dueAt(
  { checked_at, failed_at, doubted_at }: Pick<Tables['upkeep'], 'checked_at' | 'failed_at' | 'doubted_at'>,
  everyMs: number,
): number {
  if (doubted_at !== null && doubted_at >= (failed_at ?? checked_at)) return doubted_at;
  if (failed_at === null) return checked_at + everyMs;
  // The wait is as long as the check is overdue, and so doubles.
  return failed_at + Math.min(everyMs, Math.max(RETRY_AFTER_MS, failed_at - checked_at - everyMs));
}

/** Checks the lake when that is due, and keeps it bounded, beside the pipelines of a process. */
export class Upkeep {
  readonly #parts: UpkeepParts;
  readonly #closing = new AbortController();
  readonly #pacing: Pacing;
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #said = new Set<string>();

  constructor(parts: UpkeepParts) {
    this.#parts = parts;
    const isBusy = (): boolean => [...parts.chains.activity.values()].some((chain) => chain.isBackfilling);
    this.#pacing = { signal: this.#closing.signal, isBusy };
  }

  start(): void {
    void this.#track(this.#repeat('tidy the lake', 0, TIDY_EVERY_MS, () => this.#tidy()));
    void this.#track(this.#repeat('send alerts', LOOK_EVERY_MS, LOOK_EVERY_MS, () => this.#sendAlerts()));
    void this.#track(this.#repeat('look at the disk', LOOK_EVERY_MS, LOOK_EVERY_MS, () => this.#watchDisk()));
    void this.#track(this.#repeat('check the lake', LOOK_EVERY_MS, LOOK_EVERY_MS, () => this.#checkWhatIsDue()));
  }

  /** A check that the user has asked for. It waits for one that is under way, and gives way to nothing. */
  check(chain: string, options: { deep: boolean; repair: boolean }): Promise<Report> {
    const { store, log } = this.#parts;
    const { signal } = this.#closing;
    const work = async (): Promise<Report> => {
      const { lakeNamed, runCheck } = await import('./checks.ts');
      const lake = await lakeNamed(store, chain);
      const lock = await waitForLock(store.locks, 'upkeep/check', signal, () =>
        log('info', 'Waiting for the check of the lake that is under way.'),
      );
      const pacing = { signal, isBusy: () => false };
      const report = await runCheck(this.#parts, lake, { ...options, automatic: false }, pacing).finally(lock.release);
      await this.#attempt('send alerts', () => this.#sendAlerts());
      await this.#attempt('tidy the lake', () => this.#tidy());
      return report;
    };
    return this.#track(work());
  }

  /** Cuts off what is under way. What a check has done so far is kept, and the rest stays due. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#underWay);
    await this.#noteFinality();
  }

  async #checkWhatIsDue(): Promise<void> {
    const { store, only, log } = this.#parts;
    const lakes = await lakesOf(store.catalog, store.home, systemClock);
    const newest = new Map(lakes.map((lake) => [lake.chain.chain, lake]));
    for (const [name, lake] of newest) {
      if (only?.includes(name) === false || !(await this.#isDue(lake))) continue;
      const { runCheck } = await import('./checks.ts');
      const lock = await store.locks.take('upkeep/check');
      if (!lock) return;
      try {
        if (!(await this.#isDue(lake))) continue;
        const report = await runCheck(this.#parts, lake, { deep: false, repair: true, automatic: true }, this.#pacing);
        const { subject, body } = checkAlert(report);
        if (report.status === 'clean') log('info', `${subject}.`);
        else log('warn', `${subject}.\n${body}`);
      } finally {
        await lock.release();
      }
    }
  }

  async #isDue(lake: Lake): Promise<boolean> {
    const known = await lake.recall();
    if (!known) await lake.remember({ failed_at: null });
    return known !== undefined && dueAt(known, await readCheckEveryMs(this.#parts.store)) <= Date.now();
  }

  async #tidy(): Promise<void> {
    const { store, log } = this.#parts;
    if (!store.home.files.storage && !existsSync(store.home.lake)) return;
    await this.#noteFinality();
    const evicted = await (await import('./tidy.ts')).tidy(store, this.#pacing);
    if (evicted === 0 || this.#said.has('evicting')) return;
    this.#said.add('evicting');
    log('info', 'The lake has reached lake_size_max, or the disk is nearly full, so its oldest data is evicted.');
  }

  /** Tidying asks nothing of a node, and goes by what any process has last seen. */
  #noteFinality(): Promise<void> {
    return this.#attempt('note how far the chains are final', () => this.#parts.chains.noteFinality());
  }

  /** The catalog can queue nothing on a full disk, so this alert goes out directly, and gets one try. */
  async #watchDisk(): Promise<void> {
    const { store, log } = this.#parts;
    const { bavail, bsize } = await statfs(store.home.root);
    if (bavail * bsize > DISK_BYTES.enough) this.#said.delete('full disk');
    if (bavail * bsize > DISK_BYTES.full || this.#said.has('full disk')) return;
    this.#said.add('full disk');
    const alert = fullDiskAlert(store.home.root);
    log('warn', `${alert.subject}. ${alert.body}`);
    const sends = (await store.vault.list('recipient')).map(({ name }) => send(store, name, alert, randomUUID()));
    await abandonable(Promise.all(sends), this.#closing.signal);
  }

  /** A server sends the alerts of its home or cluster, whichever process has queued them. */
  async #sendAlerts(): Promise<void> {
    const { store } = this.#parts;
    if (existsSync(store.home.server.address)) return;
    const waiting = await store.catalog
      .selectFrom('alerts')
      .select('id')
      .where('due_at', '<=', Date.now())
      .executeTakeFirst();
    if (!waiting || (await store.locks.holdings(LEADER)).length > 0) return;
    const lock = await store.locks.take('upkeep/alerts');
    if (lock) await abandonable(sendDue(store, Date.now()), this.#closing.signal).finally(lock.release);
  }

  async #repeat(what: string, firstMs: number, everyMs: number, work: () => Promise<void>): Promise<void> {
    const { signal } = this.#closing;
    await systemClock.sleep(firstMs, signal);
    while (!signal.aborted) {
      await this.#attempt(what, work);
      await systemClock.sleep(this.#said.has(what) ? AFTER_FAILURE_MS : everyMs, signal);
    }
  }

  /** A failure here, as on a full disk, stops no pipeline. It is told once, and the work comes again. */
  async #attempt(what: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#said.delete(what);
    } catch (error) {
      if (!this.#closing.signal.aborted && !this.#said.has(what))
        this.#parts.log('warn', `Cannot ${what}: ${messageOf(explained(error))}`);
      this.#said.add(what);
    }
  }

  #track<T>(work: Promise<T>): Promise<T> {
    this.#underWay.add(work);
    return work.finally(() => this.#underWay.delete(work));
  }
}
