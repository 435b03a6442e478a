import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { critical } from '../../base/errors.ts';
import type { Store } from '../store.ts';
import { digestOf, type Holder, holderOf } from './tokens.ts';

export const LIFE_MS = { code: 5 * 60_000, session: 14 * 86_400_000 };
/** Of each kind, for each token. A further one ends the oldest. */
export const OPEN_MAX = 100;

/** Whom a request is from, and what it showed. */
export interface Caller extends Holder {
  by: 'token' | 'code' | 'session';
  digest: string;
  /** The token behind it. */
  source: { token_digest: string; home: string | null };
}

export interface Pass {
  secret: string;
  expiresAt: number;
}

const homeOf = ({ home }: Store): string => `${hostname()}:${home.root}`;

export async function callerOf(store: Store, bearer: string, now: number): Promise<Caller | null> {
  const digest = digestOf(bearer);
  const direct = await holderOf(store, digest);
  if (direct) {
    const source = { token_digest: digest, home: direct.name === null ? homeOf(store) : null };
    return { ...direct, by: 'token', digest, source };
  }
  const found = await store.catalog
    .selectFrom('sessions')
    .select(['kind', 'token_digest', 'home'])
    .where('digest', '=', digest)
    .where('expires_at', '>', now)
    .executeTakeFirst();
  if (!found) return null;
  const { kind, ...source } = found;
  // Another server of this catalog has vouched for its own token, which cannot be read from here.
  const isVouchedFor = source.home !== null && source.home !== homeOf(store);
  const holder = isVouchedFor ? { name: null, readOnly: false } : await holderOf(store, source.token_digest);
  return holder && { ...holder, by: kind, digest, source };
}

/** Makes a code or a session, of which only a digest is kept. A code is used up by that. */
export function issue({ catalog }: Store, caller: Caller, kind: keyof typeof LIFE_MS, now: number): Promise<Pass> {
  if (caller.by === 'session')
    throw critical('A browser that is signed in cannot sign in another.', { hint: 'Run: chainmirror dashboard' });
  const pass = { secret: randomBytes(32).toString('base64url'), expiresAt: now + LIFE_MS[kind] };
  return catalog.transaction().execute(async (db) => {
    if (caller.by === 'code') {
      const { numDeletedRows } = await db.deleteFrom('sessions').where('digest', '=', caller.digest).executeTakeFirst();
      if (!numDeletedRows) throw critical('This link has been used.', { hint: 'Get another: chainmirror dashboard' });
    }
    const own = (
      await db
        .selectFrom('sessions')
        .select('digest')
        .where((is) => is.and({ kind, token_digest: caller.source.token_digest }))
        .orderBy('expires_at', 'desc')
        .execute()
    ).map(({ digest }) => digest);
    await db.deleteFrom('sessions').where('expires_at', '<=', now).execute();
    if (own.length >= OPEN_MAX)
      await db
        .deleteFrom('sessions')
        .where('digest', 'in', own.slice(OPEN_MAX - 1))
        .execute();
    const values = { digest: digestOf(pass.secret), kind, ...caller.source, expires_at: pass.expiresAt };
    await db.insertInto('sessions').values(values).execute();
    return pass;
  });
}

export async function endSession({ catalog }: Store, { digest }: Caller): Promise<void> {
  await catalog.transaction().execute((db) => db.deleteFrom('sessions').where('digest', '=', digest).execute());
}
