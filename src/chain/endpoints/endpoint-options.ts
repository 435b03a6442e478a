import { unescape as decode } from 'node:querystring';
import { critical } from '../../base/errors.ts';

/** What follows `#` in an endpoint's URL. That part is never sent, and it fits in a variable as well as in a flag. */
export interface EndpointOptions {
  name: string | null;
  /** `archive` is the first choice for history and the last for the head. `head` is not asked for history. */
  role: 'any' | 'archive' | 'head';
  headers: Record<string, string>;
  /** Infinite where none is set. */
  ceilings: { blocks: number; second: number; day: number; month: number };
}

const CEILINGS = new Map<string, keyof EndpointOptions['ceilings']>([
  ['max-blocks', 'blocks'],
  ['per-second', 'second'],
  ['per-day', 'day'],
  ['per-month', 'month'],
]);
const HEADER = /^([\w!#$%'*+.^`|~-]+)\s*:\s*([ -~]+)$/;
const HINT =
  'After "#", with "&" between them: name=main, role=archive, role=head, header=Name:value, max-blocks=10, per-second=25, per-day=100000, per-month=3000000. A "#" in a password is written %23.';

/** An error names an option by its position, since what was typed may be a key. */
export function parseOptions(url: URL, place: string): EndpointOptions {
  const none = Number.POSITIVE_INFINITY;
  const ceilings = { blocks: none, second: none, day: none, month: none };
  const options: EndpointOptions = { name: null, role: 'any', headers: {}, ceilings };
  for (const [index, pair] of url.hash.slice(1).split('&').filter(Boolean).entries()) {
    const [typed = '', ...rest] = pair.split('=').map((part) => decode(part));
    const [key, value] = [typed.trim().toLowerCase().replaceAll('_', '-'), rest.join('=').trim()];
    const [word, ceiling, header] = [value.toLowerCase(), CEILINGS.get(key), HEADER.exec(value)];
    if (ceiling && /^[1-9][\d_]{0,14}$/.test(value)) ceilings[ceiling] = Number(value.replaceAll('_', ''));
    else if (key === 'role' && (word === 'archive' || word === 'head')) options.role = word;
    else if (key === 'name' && /^[a-z][\w-]{0,39}$/.test(word)) options.name = word;
    else if (key === 'header' && header) options.headers[String(header[1]).toLowerCase()] = String(header[2]);
    else {
      const isKnown = ceiling || ['role', 'name', 'header'].includes(key);
      const cause = isKnown ? `the value of ${key} does not fit` : `option ${index + 1} is not known`;
      throw critical(`${place}: ${cause}.`, { hint: HINT });
    }
  }
  return options;
}
