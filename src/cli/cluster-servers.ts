import { hostname } from 'node:os';
import { openState } from '../catalog/catalog.ts';
import type { Home } from '../storage/home.ts';

const LOOPBACK = /^http:\/\/(127\.|\[::1\])/;

/** The address of a server of this home's cluster, of those that this machine can reach. */
export async function findClusterServer(home: Home): Promise<string | undefined> {
  const { catalog, locks } = await openState(home);
  const servers = await locks.holdings('servers/').finally(() => catalog.destroy());
  const here = servers.find(({ name }) => name.startsWith(`servers/${hostname()}:`));
  return (here ?? servers.find(({ holder }) => !LOOPBACK.test(holder)))?.holder;
}
