import { resolve } from 'node:path';
import { within } from '../../base/errors.ts';
import { declaredEvents } from '../../control/abis/events.ts';
import { fetchAbi, readAbiFile } from '../../control/abis/reading.ts';
import { parseAddresses } from '../../definition/event-keys.ts';
import { entriesOf } from '../../transforms/abi/abi.ts';
import { eventsNamed } from '../../transforms/abi/event-source.ts';
import { isUrl } from '../../transforms/abi/uses.ts';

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
  return new Map(
    [...declaredEvents(new Set(events))].map(([name, event]) => [name, { ...structuredClone(where), event }]),
  );
}

function checkedAddresses(typed: readonly string[]): string[] {
  try {
    return parseAddresses(typed);
  } catch (error) {
    throw within('--address', error);
  }
}
