import { critical } from '../base/errors.ts';
import type { StartAt } from './definition.ts';
import { shown } from './redact.ts';

const FORMS =
  'Write earliest, latest, a block number in plain digits, a date such as 2024-01-31 or 2024-01-31T12:00:00Z, ' +
  'or 13 digits of epoch milliseconds.';

const ISO_TIME =
  /^(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?(?:z|utc|([+-]\d\d)(?::?(\d\d))?)?)?$/;

/** Reads a `start_at` value, or throws an error that lists the forms it takes. */
export function parseStartAt(typed: string | number): StartAt {
  const text = String(typed).trim().toLowerCase();
  if (text === 'earliest' || text === 'latest') return { kind: text };
  if (/^\d{1,9}$/.test(text)) return { kind: 'block', number: Number(text) };
  if (/^\d{13}$/.test(text)) return { kind: 'time', epochMs: Number(text) };
  if (/^\d{10,12}$/.test(text)) {
    throw critical(`${text} could be a block number or a time`, {
      hint: 'For a time, write a date or 13 digits of epoch milliseconds. For a block this high, use start_block.',
    });
  }
  const epochMs = isoTime(text);
  if (epochMs !== undefined) return { kind: 'time', epochMs };
  throw critical(whyNot(String(typed).trim()), { hint: FORMS });
}

function isoTime(text: string): number | undefined {
  const match = ISO_TIME.exec(text);
  if (!match) return undefined;
  const [, day, minute = '00:00', second = '00', fraction = '', zoneHours = '+00', zoneMinutes = '00'] = match;
  const epochMs = Date.parse(
    `${day}T${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}${zoneHours}:${zoneMinutes}`,
  );
  // Date.parse rolls 30 February over into March.
  const exists = !Number.isNaN(epochMs) && new Date(`${day}T00:00Z`).toISOString().slice(0, 10) === day;
  return exists ? epochMs : undefined;
}

function whyNot(text: string): string {
  if (/^\d+:\d+(?:,|$)/.test(text)) return 'Kafka offsets are not supported: data comes from a node, not a topic';
  if (/^\d\d?[/.-]\d\d?[/.-]\d{2,4}\b/.test(text)) return `${shown(text)} is ambiguous: day or month could come first`;
  if (ISO_TIME.test(text.toLowerCase())) return `${shown(text)} is a date or time that does not exist`;
  return `${shown(text)} is not a starting point`;
}
