import type { Home } from '../base/home.ts';
import { openCatalog } from '../catalog/catalog.ts';
import type { Catalog } from '../catalog/schema.ts';
import { Vault } from './vault.ts';

/** A home folder, opened. */
export interface Store {
  home: Home;
  catalog: Catalog;
  vault: Vault;
  env: NodeJS.ProcessEnv;
}

export async function openStore(home: Home, env: NodeJS.ProcessEnv): Promise<Store> {
  const catalog = await openCatalog(home.catalog);
  return { home, catalog, env, vault: new Vault(catalog, home, env) };
}
