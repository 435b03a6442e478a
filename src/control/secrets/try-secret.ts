import { critical } from '../../base/errors.ts';
import { HTTP_AUTH_FORM } from '../../definition/http.ts';
import { SECRET_KINDS } from '../../sinks/create-sink.ts';
import type { Store } from '../store.ts';
import { kindOf, readSecret, type SecretFacts } from './secrets.ts';

const HEADER = { sink: 'httpauth', form: HTTP_AUTH_FORM, can_be_tried: false };

/** What a secret can be for, with an example of each. */
export const listSecretKinds = (): (typeof HEADER)[] => [
  ...SECRET_KINDS.map(({ sink, form, trial }) => ({ sink, form, can_be_tried: !!trial })),
  HEADER,
];

/** The type of sink that a secret is for, or "httpauth". Null if it does not tell, as a plain URL does not. */
export function sinkOf({ type, variant }: Pick<SecretFacts, 'type' | 'variant'>): string | null {
  if (type.toLowerCase() === HEADER.sink) return HEADER.sink;
  const kind = SECRET_KINDS.find(
    ({ types, schemes }) =>
      types.some((one) => one.toLowerCase() === type.toLowerCase()) &&
      (!variant || schemes?.includes(variant.toLowerCase())),
  );
  return kind?.sink ?? null;
}

/**
 * Connects with a secret as a sink would, and says what it found. `sink` tells what a plain URL leads to, and `given`
 * is a value that has yet to be saved.
 */
export async function trySecret(
  store: Store,
  name: string,
  sink?: string,
  given?: string,
): Promise<{ sink: string; found: string }> {
  const value = (given ?? (await readSecret(store, { name, isHttpAuth: false, form: 'VALUE' }))).trim();
  const own = sinkOf(kindOf(value));
  const triable = SECRET_KINDS.filter(({ trial }) => trial);
  const kind = triable.find((one) => one.sink === (sink?.toLowerCase() ?? own));
  if (kind?.trial) return { sink: kind.sink, found: await kind.trial(name, value) };
  if (own === HEADER.sink)
    throw critical(`The secret ${name} is a header, and names no server to try it on.`, {
      hint: 'Start its pipeline.',
    });
  throw critical(
    sink ? 'No secret of that type of sink can be tried.' : `The secret ${name} does not say which sink it is for.`,
    {
      hint: `Give --sink and one of ${triable.map((one) => one.sink).join(', ')}.`,
    },
  );
}
