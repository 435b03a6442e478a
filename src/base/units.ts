export const count = (number: number): string => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ',');

export const plural = (number: number, noun: string): string => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  const hours = Math.floor(seconds / 3600);
  return hours < 48 ? `${hours}h ${Math.floor(seconds / 60) % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export function size(bytes: number, digits = 2): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(digits))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 };

/** Reads a time such as `500ms`, `90s` or `6h`; null if it is none. */
export function parseDuration(text: string): number | null {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?)\s*(ms|s|min|m|h|d)$/.exec(text.trim().toLowerCase()) ?? [];
  return Number(amount) * (UNIT_MS[unit] ?? 0) || null;
}

/** Reads a size such as `500MB`, `1.5 TB` or `20GiB`; null if it is none. */
export function parseSize(text: string): number | null {
  const [, amount, prefix = '', binary] = /^(\d+(?:\.\d+)?)\s*([kmgt])(i)?b?$/.exec(text.trim().toLowerCase()) ?? [];
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** ('kmgt'.indexOf(prefix) + 1)) || null;
}

export const GIB = 2 ** 30;
