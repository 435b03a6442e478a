import type { Driver } from './driver.ts';

export const print: Driver<{ sampleEvery: number }> = {
  sink: async ({ sampleEvery }, context) => new (await import('./print.ts')).PrintSink(context, sampleEvery),
};

/** Accepts every batch without reading it. */
export const blackhole: Driver<unknown> = {
  sink: async () => ({
    open: async () => 'unkept',
    encode: async () => null,
    write: async () => undefined,
    close: async () => undefined,
  }),
};
