// The variables that say how a chain is read are the server's. Followers get them from the catalog, as they do secrets.
import type { Store } from '../../control/store.ts';

/** No pipeline's name has a space. */
const NAME = 'of chains';
const OF_CHAINS = /^CHAINMIRROR_(RPC_\w+|HEAD_INTERVAL_\w+|VERIFY)$/;

export const sharedVariables = async ({ vault }: Store): Promise<NodeJS.ProcessEnv> =>
  JSON.parse((await vault.open('variables', NAME)) ?? '{}');

/** Answers whether they differ from those of the last server. */
export async function shareVariables(store: Store): Promise<boolean> {
  const own = Object.entries(store.env).filter(([name]) => OF_CHAINS.test(name));
  const text = JSON.stringify(Object.fromEntries(own.sort()));
  if (text === JSON.stringify(await sharedVariables(store))) return false;
  await store.vault.put('variables', NAME, text, {});
  return true;
}
