import { CHAIN_TABLE, REPEATS_LOG_INDEX } from './chain-table.ts';

/** What is known of a chain before any node is asked. */
export interface ChainProfile {
  /** The one name under which its data is kept. */
  name: string;
  aliases: readonly string[];
  /** Null for a custom chain, which is whatever its endpoint says. */
  id: number | null;
  blockTimeMs: number | null;
  /** Log indexes restart in each transaction, so only whole receipts can give logs their ids. */
  repeatsLogIndex?: true;
}

export const KNOWN_CHAINS: readonly ChainProfile[] = CHAIN_TABLE.map(([name, id, blockTimeMs, ...aliases]) => ({
  name,
  aliases,
  id,
  blockTimeMs,
  ...(REPEATS_LOG_INDEX.includes(name) && { repeatsLogIndex: true }),
}));

/** Any name that is not known is a custom chain. */
export function chainNamed(typed: string): ChainProfile {
  const name = typed.toLowerCase();
  const known = KNOWN_CHAINS.find((chain) => chain.name === name || chain.aliases.includes(name));
  return known ?? { name, aliases: [], id: null, blockTimeMs: null };
}

export const chainWithId = (id: number): ChainProfile | undefined => KNOWN_CHAINS.find((chain) => chain.id === id);
