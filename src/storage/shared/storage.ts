import pLimit, { type LimitFunction } from 'p-limit';
import { abandonable } from '../../base/changes.ts';
import type { Clock } from '../../base/clock.ts';
import { critical, isDiskFull, isTransient, MirrorError, transient } from '../../base/errors.ts';
import { clamp } from '../../base/lists.ts';
import { backoffMs } from '../../base/retry.ts';
import type { FileStore } from '../stores/file-store.ts';
import { type StorageAddress, TRANSFER_MS } from './address.ts';

const FORMAT = 1;
/** Says whose files these are. Where it is missing, so may be the disk, and a missing file means nothing. */
const MARK = 'chainmirror.json';
const CALLS_AT_ONCE = 16;
/** A call to a mount that hangs keeps one of Node's threads, which queries and all other files need too. */
const MOUNT_CALLS_AT_ONCE = clamp(Math.floor((Number(process.env.UV_THREADPOOL_SIZE) || 4) / 2), 1, CALLS_AT_ONCE);
/** An object store fails a call now and then, which is not worth starting a step again for. */
const TRIES_MAX = 3;
/** The deadline once a call has hung, until one is answered. Pipelines wait for a block in turn, and each has to fail. */
const HUNG_MS = 5000;

/** The place where a cluster's files last. Their names are paths from its top, with `/`. */
export class SharedStorage {
  readonly place: string;
  readonly #address: StorageAddress;
  readonly #clock: Clock;
  readonly #inTurn: LimitFunction;
  #store: Promise<FileStore> | undefined;
  #admit: () => Promise<void> = async () => undefined;
  #admitted: Promise<void> | undefined;
  #isHung = false;

  constructor(address: StorageAddress, clock: Clock) {
    this.place = address.place;
    this.#address = address;
    this.#clock = clock;
    this.#inTurn = pLimit(address.isMounted ? MOUNT_CALLS_AT_ONCE : CALLS_AT_ONCE);
  }

  /** Gives a check that has to pass, once, before any file is touched. */
  guard(admit: () => Promise<void>): void {
    [this.#admit, this.#admitted] = [admit, undefined];
  }

  ready(): Promise<void> {
    this.#admitted ??= this.#admit().catch((error: unknown) => {
      this.#admitted = undefined;
      throw error;
    });
    return this.#admitted;
  }

  /** Fails unless the place is this cluster's. With `mayMark`, one that is nobody's becomes so. */
  async claim(cluster: string, mayMark: boolean): Promise<void> {
    const mark = JSON.stringify({ format: FORMAT, cluster });
    const read = (): Promise<string | null> => this.#call((store) => store.read(MARK));
    let found = await read();
    if (found === null && mayMark) {
      await this.#call((store) => store.create(MARK, `${mark}\n`));
      found = await read();
    }
    if (found === null) throw this.#unmarked(` If its files are lost for good, put ${mark} in a file of that name.`);
    const format = Number(/"format":\s*(\d+)/.exec(found)?.[1]);
    if (format > FORMAT) {
      throw critical(`The files in ${this.place} have format ${format}, and this program reads format ${FORMAT}.`, {
        hint: 'Upgrade Chainmirror.',
      });
    }
    if (found.includes(cluster)) return;
    throw critical(`${this.place} has the files of a cluster with another catalog.`, {
      hint: `Give each cluster a CHAINMIRROR_LAKE of its own. If the other is no more, delete its ${MARK} and its files.`,
    });
  }

  async upload(path: string, name: string): Promise<void> {
    await this.ready();
    if (this.#address.isMounted) await this.#requireMark();
    await this.#call((store) => store.upload(path, name));
    if (!this.#address.isMounted) return;
    await this.#requireMark();
    // A disk that went and came back meanwhile has its mark, and the file lies under the mount.
    if (!(await this.has(name))) throw transient(`${this.place} was not mounted when ${name} was written.`);
  }

  /** False if there is no such file. */
  download(name: string, path: string): Promise<boolean> {
    return this.#sure((store) => store.download(name, path));
  }

  has(name: string): Promise<boolean> {
    return this.#sure((store) => store.has(name));
  }

  /** The Parquet files under a folder, which ends in `/`. */
  async list(folder: string): Promise<string[]> {
    await this.ready();
    // A long list rightly takes long.
    const [names] = await Promise.all([this.#tries((store) => store.list(folder)), this.#requireMark()]);
    return names.filter((name) => name.endsWith('.parquet'));
  }

  async remove(name: string): Promise<void> {
    await this.ready();
    await this.#call((store) => store.remove(name));
  }

  /** A no counts only if it comes again once the storage has been seen to be there. */
  async #sure(ask: (store: FileStore) => Promise<boolean>): Promise<boolean> {
    await this.ready();
    // In one turn, or a long queue would leave the storage time to go and come back in between.
    const answer = await this.#call(async (store) => {
      for (let asked = 0; asked < 2; asked++) {
        if (await ask(store)) return true;
        if (!(await store.has(MARK))) return null;
      }
      return false;
    });
    if (answer === null) throw this.#unmarked();
    return answer;
  }

  async #requireMark(): Promise<void> {
    if (!(await this.#call((store) => store.has(MARK)))) throw this.#unmarked();
  }

  #unmarked(more = ''): MirrorError {
    return transient(`${this.place} lacks its ${MARK}, so it is not the cluster's storage, or not mounted.`, {
      hint: `Check that CHAINMIRROR_LAKE is the same on every machine.${more}`,
    });
  }

  /** A mount has no deadline of its own, and a store's would be waited out by each try and each call in the queue. */
  async #call<T>(work: (store: FileStore) => Promise<T>): Promise<T> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), this.#isHung ? HUNG_MS : TRANSFER_MS);
    const inTime = async (store: FileStore): Promise<T> => {
      late.signal.throwIfAborted();
      const answer = await work(store);
      this.#isHung = false;
      return answer;
    };
    try {
      return await abandonable(this.#tries(inTime), late.signal);
    } catch (error) {
      if (!late.signal.aborted) throw error;
      this.#isHung = true;
      throw transient(`The cluster's storage: ${this.place} has not answered in time.`, {
        hint: 'Check that its server is running, and that every machine reaches it.',
      });
    } finally {
      clearTimeout(timer);
    }
  }

  async #tries<T>(work: (store: FileStore) => Promise<T>): Promise<T> {
    this.#store ??= this.#address.open();
    const store = await this.#store;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#inTurn(work, store);
      } catch (error) {
        if (isTransient(error) && tries < TRIES_MAX) await this.#clock.sleep(backoffMs(tries, this.#clock));
        else throw this.#explained(error);
      }
    }
  }

  /** The stores' own hints speak of a sink's secret. */
  #explained(error: unknown): unknown {
    if (!(error instanceof MirrorError) || error.patient) return error;
    if (isDiskFull(error.cause)) return error.cause;
    const hint = error.kind === 'critical' ? this.#address.hint : error.hint;
    return new MirrorError(error.kind, `The cluster's storage: ${error.message}`, { hint, cause: error.cause });
  }
}
