import { hash, randomBytes } from 'node:crypto';
import { clusterToken } from '../../base/cluster-settings.ts';
import { Declined, missing } from '../declined.ts';
import type { Store } from '../store.ts';
import { privateText } from '../vault.ts';

export const digestOf = (token: string): string => hash('sha256', token);

export async function listTokens({
  catalog,
}: Store): Promise<{ name: string; read_only: number; created_at: number }[]> {
  return catalog.selectFrom('tokens').select(['name', 'read_only', 'created_at']).orderBy('name').execute();
}

/** Answers the token, of which only a digest is kept. */
export async function createToken(store: Store, name: string, readOnly: boolean): Promise<string> {
  if ((await listTokens(store)).some((token) => token.name === name)) {
    throw new Declined(
      'conflict',
      `A token named ${name} exists already.`,
      `Choose another name, or revoke it: chainmirror token revoke ${name}`,
    );
  }
  const token = `cm_${randomBytes(32).toString('base64url')}`;
  const values = { name, digest: digestOf(token), read_only: Number(readOnly), created_at: Date.now() };
  await store.catalog.transaction().execute((db) => db.insertInto('tokens').values(values).execute());
  return token;
}

export async function revokeToken(store: Store, name: string): Promise<void> {
  const names = (await listTokens(store)).map((token) => token.name);
  if (!names.includes(name)) throw missing('token', name, names, 'token list');
  await store.catalog.transaction().execute((db) => db.deleteFrom('tokens').where('name', '=', name).execute());
}

export interface Holder {
  /** Null for the server's own token. */
  name: string | null;
  readOnly: boolean;
}

/** Whose token a digest is of. Only digests are compared, so the time that this takes says nothing of any token. */
export async function holderOf({ catalog, home }: Store, digest: string): Promise<Holder | null> {
  const own = [privateText(home.token), home.cluster && clusterToken(home.cluster)];
  if (own.some((token) => token && digest === digestOf(token))) return { name: null, readOnly: false };
  const found = await catalog.selectFrom('tokens').selectAll().where('digest', '=', digest).executeTakeFirst();
  return found ? { name: found.name, readOnly: found.read_only === 1 } : null;
}
