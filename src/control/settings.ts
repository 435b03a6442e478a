import { critical } from '../base/errors.ts';
import { parseDuration, parseSize } from '../base/units.ts';
import { missing } from './declined.ts';
import type { Rules } from './lifecycle/lifecycle.ts';
import type { Store } from './store.ts';

const TIMES = {
  retry_for: ['6h', 'How long a pipeline may fail before the server ends it'],
  restart_after: ['5m', 'How long a pipeline fails before it is restarted from its checkpoint'],
  snapshot_every: ['4h', 'The time between snapshots of a healthy pipeline'],
  alert_after: ['15m', 'How long a pipeline fails or lags before an alert is sent'],
  stall_after: ['10m', 'How long a chain may have no new block before its pipelines count as failing'],
  check_every: ['24h', 'The time between checks of the lake'],
} as const;

export const SETTINGS = {
  ...TIMES,
  lake_size_max: ['20GB', 'The size above which the lake evicts final data that nobody is reading'],
  public_url: [null, 'Where browsers reach the dashboard, if that is through a proxy: https://mirror.example.com'],
  smtp_url: [null, 'The mail server for alerts: smtp://user:password@host:587, or smtps://'],
  mail_from: ['chainmirror@localhost', 'The sender of alerts'],
} as const;

export type SettingName = keyof typeof SETTINGS;

export interface Setting {
  name: string;
  value: string | null;
  meaning: string;
}

export const isMailAddress = (text: string): boolean => /^[^\s@<>,;"]+@[^\s@<>,;"]+$/.test(text);

export async function listSettings({ vault }: Store): Promise<Setting[]> {
  const stored = await vault.list<string>('setting');
  return Object.entries(SETTINGS).map(([name, [usual, meaning]]) => ({
    name,
    value: stored.find((item) => item.name === name)?.shown ?? usual,
    meaning,
  }));
}

export const readSetting = async ({ vault }: Store, name: SettingName): Promise<string | null> =>
  (await vault.open('setting', name)) ?? SETTINGS[name][0];

/** Null brings back the default. */
export async function saveSetting({ vault }: Store, typed: string, value: string | null): Promise<void> {
  const name = typed.toLowerCase().replaceAll('-', '_');
  if (!Object.hasOwn(SETTINGS, name)) throw missing('setting', typed, Object.keys(SETTINGS), 'settings list');
  if (value === null) return vault.remove('setting', name);
  if (name in TIMES && !parseDuration(value))
    throw critical(`${name} takes a time.`, { hint: 'Write one such as 90s, 15m or 6h.' });
  if (name === 'lake_size_max' && !parseSize(value))
    throw critical('lake_size_max takes a size.', { hint: 'Write one such as 500MB, 20GB or 2TB.' });
  if (name === 'mail_from' && !isMailAddress(value))
    throw critical('mail_from takes a mail address.', { hint: 'Write one such as alerts@example.com.' });
  if (name === 'public_url' && !(/^https?:\/\/[^/?#@]+\/?$/i.test(value) && URL.canParse(value)))
    throw critical('public_url takes a URL without a path.', { hint: 'Write one such as https://mirror.example.com.' });
  if (name !== 'smtp_url') return vault.put('setting', name, value, value);
  if (!/^smtps?:\/\//.test(value) || !URL.canParse(value))
    throw critical('smtp_url takes a URL.', { hint: SETTINGS.smtp_url[1] });
  const { protocol, host } = new URL(value);
  return vault.put('setting', name, value, `${protocol}//${host}`);
}

const shownSetting = async (store: Store, name: SettingName): Promise<string> =>
  String((await listSettings(store)).find((one) => one.name === name)?.value);

export const readCheckEveryMs = async (store: Store): Promise<number> =>
  parseDuration(await shownSetting(store, 'check_every')) as number;

export const readLakeBytesMax = async (store: Store): Promise<number> =>
  parseSize(await shownSetting(store, 'lake_size_max')) as number;

export async function readRules(store: Store): Promise<Rules & { stallAfter: number }> {
  const settings = await listSettings(store);
  const ms = (name: keyof typeof TIMES): number =>
    parseDuration(String(settings.find((one) => one.name === name)?.value)) as number;
  return {
    retryFor: ms('retry_for'),
    restartAfter: ms('restart_after'),
    snapshotEvery: ms('snapshot_every'),
    alertAfter: ms('alert_after'),
    stallAfter: ms('stall_after'),
  };
}
