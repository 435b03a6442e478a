import { accepted, text } from '../keys.ts';
import { parseCount } from '../values.ts';
import { sinkKind } from './kind.ts';

const noSecret = accepted('this sink connects to nothing');

export const print = sinkKind({
  about: 'Prints each change.',
  keys: {
    sample_every: text(parseCount).nullish().describe('Prints only one change in this many, counted from each start.'),
    secret_name: noSecret,
  },
  define: (node, base) => ({ ...base, type: 'print' as const, sampleEvery: node.sample_every ?? 1 }),
  destination: () => null,
});

export const blackhole = sinkKind({
  about: 'Discards every row.',
  keys: { secret_name: noSecret },
  define: (_node, base) => ({ ...base, type: 'blackhole' as const }),
  destination: () => null,
});
