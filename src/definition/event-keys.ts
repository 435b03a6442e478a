import * as z from 'zod';
import { critical } from '../base/errors.ts';
import { checked } from './keys.ts';
import { shown } from './redact.ts';

export function parseAddresses(typed: string | readonly string[]): string[] {
  const addresses = [typed].flat().flatMap((text) => text.split(/[\s,]+/).filter(Boolean));
  const bad = addresses.find((address) => !/^0x[0-9a-f]{40}$/i.test(address));
  if (bad !== undefined) throw critical(`${shown(bad)} is not an address`, { hint: 'Write 0x and 40 hex digits.' });
  if (addresses.length === 0)
    throw critical('there is no address', { hint: 'Leave the key out to read every contract.' });
  return [...new Set(addresses.map((address) => address.toLowerCase()))].sort();
}

/** The keys of a source that decodes one event. */
export const EVENT_KEYS = {
  event: z
    .string('must be text')
    .nullish()
    .describe("An event's signature, or its name in the ABI. Its parameters become columns."),
  abi: z
    .union([z.string(), z.array(z.unknown())], 'must be the path of an ABI, or the ABI itself')
    .transform((abi) => (typeof abi === 'string' ? abi : JSON.stringify(abi)))
    .nullish()
    .describe('The path of an ABI, or the ABI itself. If it has only one event, that need not be named.'),
  address: z
    .union([z.string(), z.array(z.string())], 'must be an address, or a list of them')
    .transform(checked(parseAddresses))
    .nullish()
    .describe('The contract whose event is read, or a list of them. By default, all that emit it.'),
};
