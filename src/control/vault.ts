import { createHmac, hash, randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { decrypt, encrypt } from '../base/cipher.ts';
import { critical } from '../base/errors.ts';
import type { Catalog } from '../catalog/schema.ts';
import type { Home } from '../storage/home.ts';

export type Kind = 'secret' | 'variables' | 'text' | 'run' | 'chain' | 'recipient' | 'setting';

export interface Item<Shown> {
  name: string;
  shown: Shown;
  created_at: number;
}

const FORMAT = 'v1';

/** The random text in a file that only its owner can read, which is made if it is not there. */
export function privateText(path: string): string {
  if (!existsSync(path)) {
    const draft = `${path}.${process.pid}`;
    writeFileSync(draft, `${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
    try {
      // Unlike a rename, this leaves alone a file that another process has made meanwhile.
      linkSync(draft, path);
    } catch (error) {
      if (!existsSync(path)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readFileSync(path, 'utf8').trim();
}

type Label = { kind: string; name: string };

const bytesOf = (key: string): Buffer => hash('sha256', key, 'buffer');

export function seal(key: string, { kind, name }: Label, value: string): string {
  const parts = encrypt(bytesOf(key), Buffer.from(value), `${kind}/${name}`);
  return [FORMAT, ...parts.map((part) => part.toString('base64url'))].join('.');
}

/** Null if it was sealed with another key. */
export function unseal(key: string, { kind, name }: Label, sealed: string): string | null {
  const [format, ...parts] = sealed.split('.');
  if (format !== FORMAT) throw critical(`The ${kind} ${name} is in a newer format.`, { hint: 'Upgrade Chainmirror.' });
  const joined = Buffer.concat(parts.map((part) => Buffer.from(part, 'base64url')));
  return decrypt(bytesOf(key), joined, `${kind}/${name}`)?.toString() ?? null;
}

/** Named values, encrypted with AES-256-GCM, each beside what may be shown of it. */
export class Vault {
  readonly #catalog: Catalog;
  readonly #home: Home;
  readonly #env: NodeJS.ProcessEnv;

  constructor(catalog: Catalog, home: Home, env: NodeJS.ProcessEnv) {
    this.#catalog = catalog;
    this.#home = home;
    this.#env = env;
  }

  async list<Shown>(kind: Kind, db = this.#catalog): Promise<Item<Shown>[]> {
    const rows = await db
      .selectFrom('vault')
      .select(['name', 'shown', 'created_at'])
      .where('kind', '=', kind)
      .orderBy('name')
      .execute();
    return rows.map((row) => ({ ...row, shown: JSON.parse(row.shown) as Shown }));
  }

  async open(kind: Kind, name: string): Promise<string | undefined> {
    const row = await this.#catalog
      .selectFrom('vault')
      .select('sealed')
      .where((is) => is.and({ kind, name }))
      .executeTakeFirst();
    if (!row) return undefined;
    const value = unseal(this.#key(), { kind, name }, row.sealed);
    if (value !== null) return value;
    throw critical(`The ${kind} ${name} was encrypted with another key.`, {
      hint: `Bring back ${this.#home.key} or CHAINMIRROR_KEY as it was, or give the ${kind} its value again.`,
    });
  }

  async put(kind: Kind, name: string, value: string, shown: unknown): Promise<void> {
    const values = { shown: JSON.stringify(shown), sealed: seal(this.#key(), { kind, name }, value) };
    await this.#catalog.transaction().execute((db) =>
      db
        .insertInto('vault')
        .values({ kind, name, ...values, created_at: Date.now() })
        .onConflict((conflict) => conflict.columns(['kind', 'name']).doUpdateSet(values))
        .execute(),
    );
  }

  async remove(kind: Kind, name: string): Promise<void> {
    await this.#catalog.transaction().execute((db) =>
      db
        .deleteFrom('vault')
        .where((is) => is.and({ kind, name }))
        .execute(),
    );
  }

  /** A key for another use, in hex, from which the vault's own cannot be worked out. */
  keyFor(use: string): string {
    return createHmac('sha256', this.#key()).update(use).digest('hex');
  }

  #key(): string {
    return this.#env.CHAINMIRROR_KEY?.trim() || privateText(this.#home.key);
  }
}
