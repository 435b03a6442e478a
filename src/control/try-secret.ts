import { critical } from '../base/errors.ts';
import { SECRET_KINDS } from '../sinks/create-sink.ts';
import { kindOf, readSecret } from './secrets.ts';
import type { Store } from './store.ts';

/** Connects with a secret as a sink would, and says what it found. `sink` tells what a plain URL leads to. */
export async function trySecret(store: Store, name: string, sink?: string): Promise<{ sink: string; found: string }> {
  const value = (await readSecret(store, { name, isHttpAuth: false, form: 'VALUE' })).trim();
  const { type, variant } = kindOf(value);
  const triable = SECRET_KINDS.filter(({ trial }) => trial);
  const kind = triable.find(({ types, schemes, sink: own }) =>
    sink
      ? own === sink.toLowerCase()
      : types.some((one) => one.toLowerCase() === type.toLowerCase()) &&
        (!variant || schemes?.includes(variant.toLowerCase())),
  );
  if (kind?.trial) return { sink: kind.sink, found: await kind.trial(name, value) };
  if (type.toLowerCase() === 'httpauth')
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
