import { size } from '../../src/base/units.ts';

const WHOLE = new Intl.NumberFormat('en-US');
const COMPACT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });
const SPANS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const;

export const formatNumber = (value: number): string => WHOLE.format(value);
export const formatCompact = (value: number): string => COMPACT.format(Number(value.toFixed(value < 1 ? 2 : 1)));
export const formatTime = (at: string | number): string => DATE_TIME.format(new Date(at));
/** In the largest unit, and the next unless `units` is 1: "2 h 5 min". */
export function formatDuration(seconds: number, units: 1 | 2 = 2): string {
  const first = SPANS.findIndex(([, span]) => seconds >= span);
  if (first < 0) return '0 s';
  return SPANS.slice(first, first + units)
    .map(([unit, span], index) => [Math.floor((seconds % (index ? (SPANS[first]?.[1] ?? 1) : Infinity)) / span), unit])
    .filter(([count]) => count)
    .map((part) => part.join(' '))
    .join(' ');
}

export function formatAgo(at: string | number, now: number): string {
  const seconds = (now - new Date(at).getTime()) / 1000;
  return seconds < 5 ? 'just now' : `${formatDuration(seconds, 1)} ago`;
}

export const classes = (...names: (string | false | null | undefined)[]): string => names.filter(Boolean).join(' ');

export const formatBytes = (bytes: number): string => size(bytes, 3);
