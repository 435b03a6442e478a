import { VARCHAR } from '@duckdb/node-api';
import { type Binder, derive, type Value } from '../expressions/value.ts';
import { Refusal } from '../refusal.ts';
import { textFor } from '../syntax/build.ts';

const pairs = (list: string): ReadonlyMap<string, string> =>
  new Map(
    list
      .trim()
      .split(/\s+/)
      .map((pair) => pair.split('=') as [string, string]),
  );

/** To DuckDB's, from the fields of Java's patterns and of those of Rust's chrono. */
const JAVA = pairs(`yyyy=%Y uuuu=%Y yy=%y MMMM=%B MMM=%b MM=%m M=%-m dd=%d d=%-d DDD=%j D=%-j EEEE=%A EEE=%a E=%a
  HH=%H H=%-H hh=%I h=%-I a=%p mm=%M m=%-M ss=%S s=%-S SSS=%g SSSSSS=%f %=%%`);
const CHRONO = new Map([
  ...[...'YymbBdjaAHIpMSuwGV%', '-m', '-d', '-j', '-H', '-I', '-M', '-S'].map(
    (field) => [`%${field}`, `%${field}`] as const,
  ),
  ...pairs('%F=%Y-%m-%d %D=%m/%d/%y %T=%H:%M:%S %R=%H:%M %.3f=.%g %3f=%g %.6f=.%f %6f=%f'),
]);

function fieldIn(fields: ReadonlyMap<string, string>, field: string): string {
  const translated = fields.get(field);
  if (translated) return translated;
  throw new Refusal(`${field} is not supported in a time format.`, `Write it from ${[...fields.keys()].join(' ')}.`);
}

const unquoted = (quoted: string): string =>
  quoted === "''" ? "'" : quoted.slice(1, -1).replaceAll("''", "'").replaceAll('%', '%%');

/** A written format, for strftime. Turbo's have % before each field; one without any is read as Mirror's. */
export function timeFormat({ node, literal = '' }: Value, { dialect }: Binder): Value {
  const translated =
    dialect === 'turbo' && literal.includes('%')
      ? literal.replace(/%[-_.:\d]*.?/g, (field) => fieldIn(CHRONO, field))
      : literal.replace(/'(?:[^']|'')*'|([a-zA-Z])\1*|['%]/g, (part) =>
          /^'./.test(part) ? unquoted(part) : fieldIn(JAVA, part),
        );
  return derive(VARCHAR, [], textFor(node, translated));
}
