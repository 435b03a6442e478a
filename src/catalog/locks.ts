import { join } from 'node:path';
import { systemClock } from '../base/clock.ts';
import { type ErrorDetails, MirrorError, stopped } from '../base/errors.ts';
import { tryLock } from './file-lock.ts';
import type { Catalog } from './schema.ts';

/** How long a lease outlasts its last renewal, unless its holder says otherwise. */
export const LEASE_MS = 8000;

const TRY_EVERY_MS = 100;
const TRIES_UNTOLD = 10;

/** Such as `upkeep/check` or `pipelines/NAME/owner`. */
export type LockName = string;

/** Held by the one server of a cluster that leads. */
export const LEADER: LockName = 'leader';

export const pipelineLock = (pipeline: string): LockName => `pipelines/${pipeline}/owner`;

/** The catalog is out of reach, or a lease in it has been lost. A write that fails so may or may not have been made. */
export class CatalogLost extends MirrorError {
  constructor(message: string, details?: ErrorDetails) {
    super('transient', message, details);
  }
}

/** All of these matter only in a cluster. */
export interface LockOptions {
  /** What `holdings` tells others. */
  holder?: string;
  /** From `assign`. The newest takes the lease without waiting for an earlier assignee, and no other takes it at all. */
  ticket?: number | undefined;
  /** The holder writes only rows that are its own, so its transactions need not wait for anyone else's. */
  ownRowsOnly?: boolean;
  /** How long the lease outlasts a holder that has stopped renewing it. */
  leaseMs?: number;
}

export interface Lock {
  /** Rises with each taking of a lease. A file lock cannot be lost, and has 0. */
  token: number;
  /** Aborts, with a `CatalogLost`, once the lease is no longer known to be held. */
  lost: AbortSignal;
  /** The catalog, on which no write commits once another has taken the lock. */
  catalog: Catalog;
  /** Asks the catalog, and fails if another has taken the lock. */
  confirm(): Promise<void>;
  /** Takes a lost lease again, under a new token. Null if another has taken it meanwhile. */
  regain(): Promise<Lock | null>;
  /** Never fails. */
  release(): Promise<void>;
}

export interface Holding {
  name: LockName;
  holder: string;
  token: number;
}

/** Files in the home folder when embedded; in a cluster, leases in the catalog. */
export interface Locks {
  /** Null if it is held. */
  take(name: LockName, options?: LockOptions): Promise<Lock | null>;
  /** Answers a new ticket for a lease, and ousts its holder, unless that one came without a ticket and is alive. */
  assign(name: LockName): Promise<number>;
  /** The leases in force whose names begin so. File locks are not listed. */
  holdings(prefix: string): Promise<Holding[]>;
}

/** Destroying the catalog closes both. */
export interface State {
  catalog: Catalog;
  locks: Locks;
}

export const lockFile = (root: string, name: LockName): string => join(root, `${name}.lock`);

export const fileLocks = (root: string, catalog: Catalog): Locks => ({
  async take(name) {
    const unlock = tryLock(lockFile(root, name));
    return (
      unlock && {
        token: 0,
        lost: new AbortController().signal,
        catalog,
        confirm: async () => undefined,
        regain: async () => null,
        release: async () => unlock(),
      }
    );
  },
  assign: async () => 0,
  holdings: async () => [],
});

/** Takes a lock once it is free. `onWait` is called if that takes a while. */
export async function waitForLock(
  locks: Locks,
  name: LockName,
  signal: AbortSignal,
  onWait: () => void,
): Promise<Lock> {
  for (let tries = 1; !signal.aborted; tries++) {
    const lock = await locks.take(name);
    if (lock) return lock;
    if (tries === TRIES_UNTOLD) onWait();
    await systemClock.sleep(TRY_EVERY_MS, signal);
  }
  throw stopped();
}
