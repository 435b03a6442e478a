import { critical } from '../base/errors.ts';
import { parseDuration } from '../base/units.ts';
import type { ChainProfile } from './known-chains.ts';

/** What an operator has chosen for one chain. */
export interface ChainSettings {
  /** `full` proves every block. `linked` takes a block that cannot be proven on the structural checks. */
  verify: 'default' | 'full' | 'linked';
  /** If set, filtered logs are read at the checked level at the head too, once in so many milliseconds. */
  headIntervalMs: number | null;
}

export const DEFAULT_SETTINGS: ChainSettings = { verify: 'default', headIntervalMs: null };

const HEAD_INTERVAL_MS_MAX = 3_600_000;

export const variableOf = (chain: string, what = 'RPC'): string =>
  `CHAINMIRROR_${what}_${chain.toUpperCase().replaceAll('-', '_')}`;

/** The variable that is set for a chain's name or for any alias, if one is. */
export const variableSet = (profile: ChainProfile, env: NodeJS.ProcessEnv, what = 'RPC'): string | undefined =>
  [profile.name, ...profile.aliases].map((name) => variableOf(name, what)).find((name) => env[name]?.trim());

export function parseVerify(text: string, origin: string): ChainSettings['verify'] {
  const word = text.trim().toLowerCase();
  if (word === 'default' || word === 'full' || word === 'linked') return word;
  throw critical(`${origin} is not "full", "default" or "linked".`, { hint: 'Write "full" to prove every block.' });
}

export function parseHeadInterval(text: string, origin: string): number | null {
  if (text.trim().toLowerCase() === 'off') return null;
  const ms = parseDuration(text);
  if (ms !== null && ms <= HEAD_INTERVAL_MS_MAX) return ms;
  throw critical(`${origin} is not a time of up to an hour.`, { hint: 'Write it as 10s or 2m, or as "off".' });
}

/** The stored settings with the variables applied. Nothing lowers `full`, wherever it was asked for. */
export function settingsOf(profile: ChainProfile, env: NodeJS.ProcessEnv, stored = DEFAULT_SETTINGS): ChainSettings {
  const everywhere = parseVerify(env.CHAINMIRROR_VERIFY?.trim() || 'default', 'CHAINMIRROR_VERIFY');
  const variable = variableSet(profile, env, 'HEAD_INTERVAL');
  const headIntervalMs = variable ? parseHeadInterval(String(env[variable]), variable) : stored.headIntervalMs;
  return [everywhere, stored.verify].includes('full')
    ? { verify: 'full', headIntervalMs: null }
    : { verify: everywhere === 'linked' ? everywhere : stored.verify, headIntervalMs };
}
