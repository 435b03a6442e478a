import type { Sink } from './sink.ts';

/** Accepts every batch without reading it. */
export const blackhole: Sink = {
  open: async () => 'unkept',
  encode: async () => null,
  write: async () => undefined,
  close: async () => undefined,
};
