import { openState } from '../catalog/catalog.ts';
import type { State } from '../catalog/locks.ts';
import type { Home } from '../storage/home.ts';
import { claimStorage } from './home/cluster-storage.ts';
import { Vault } from './vault.ts';

/** A home folder, opened. */
export interface Store extends State {
  home: Home;
  vault: Vault;
  env: NodeJS.ProcessEnv;
}

export async function openStore(home: Home, env: NodeJS.ProcessEnv): Promise<Store> {
  const { catalog, locks } = await openState(home);
  const { storage } = home.files;
  storage?.guard(() => claimStorage(catalog, storage));
  return { home, catalog, locks, env, vault: new Vault(catalog, home, env) };
}
