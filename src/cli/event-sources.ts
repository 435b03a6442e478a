import { resolve } from 'node:path';
import { within } from '../base/errors.ts';
import { fetchAbi, readAbiFile } from '../control/abi-reading.ts';
import { parseAddresses } from '../definition/event-keys.ts';
import { entriesOf } from '../transforms/abi/abi.ts';
import { declarationOf, eventsNamed } from '../transforms/abi/event-source.ts';
import { isUrl } from '../transforms/abi-uses.ts';

/** `OrderFilled` becomes `order_filled`. */
const snakeCase = (name: string): string =>
  name
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|\$/g, '_')
    .toLowerCase()
    .slice(0, 40);

/** The keys of a source for each event of an ABI, or for some, by a name that suits a table. They need no ABI to run. */
export async function eventSources(
  location: string,
  wanted: readonly string[] | undefined,
  addresses: readonly string[],
): Promise<Map<string, object>> {
  const abi = isUrl(location)
    ? await fetchAbi(location, (name) => process.env[name.slice(1)])
    : await readAbiFile(resolve(location));
  const all = entriesOf(abi, 'event');
  const events = wanted?.flatMap((name) => eventsNamed(all, name)) ?? all;
  const where = addresses.length > 0 && { address: checkedAddresses(addresses) };
  const sources = new Map<string, object>();
  for (const event of new Set(events)) {
    let name = snakeCase(event.name);
    for (let count = 2; sources.has(name); count++) name = `${snakeCase(event.name)}_${count}`;
    sources.set(name, { ...structuredClone(where), event: declarationOf(event) });
  }
  return sources;
}

function checkedAddresses(typed: readonly string[]): string[] {
  try {
    return parseAddresses(typed);
  } catch (error) {
    throw within('--address', error);
  }
}
