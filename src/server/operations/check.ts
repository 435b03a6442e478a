import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { systemClock } from '../../base/clock.ts';
import { Declined } from '../../control/declined.ts';
import type { Report } from '../../lake/upkeep/report.ts';
import { name, operation, serverOf, text, time, yesOrNo } from '../operation.ts';

const report = z.object({
  chain: z.string(),
  status: z.enum(['clean', 'repaired', 'faults remain', 'unfinished']),
  deep: z.boolean(),
  repair: z.boolean(),
  automatic: z.boolean(),
  started_at: time,
  finished_at: time,
  segments: z.number(),
  rows: z.number(),
  segments_read_again: z.number(),
  faults_repaired: z.number(),
  faults_remaining: z.number(),
  faults: z
    .array(
      z.object({
        check: z.string(),
        table: z.string(),
        from_block: z.number(),
        to_block: z.number(),
        detail: z.string(),
        endpoint: z.string(),
        repaired: z.boolean(),
      }),
    )
    .describe('The first 100.'),
  notes: z.array(z.string()),
  dates: z.array(z.object({ date: z.string(), lowest: z.number(), highest: z.number(), blocks: z.number() })),
  error: z.string().nullable(),
});

const progress = z.object({
  id: z.string(),
  report: report.nullable().describe('Null while the check goes on: ask for it by its id.'),
});

/** A check can take hours, so a request waits only so long for it. */
const WAIT_MS = 20_000;
const ASKED_MAX = 20;

/** The checks that were asked of this server, oldest first. */
const asked = new Map<string, { report: Promise<Report>; isOver: boolean }>();

async function progressOf(id: string): Promise<z.output<typeof progress>> {
  const check = asked.get(id);
  if (!check)
    throw new Declined('missing', 'The server knows no such check.', 'See the results: chainmirror dataset checks');
  const waited = new AbortController();
  const timeUp = systemClock.sleep(WAIT_MS, waited.signal).then(() => null);
  return { id, report: await Promise.race([check.report, timeUp]).finally(() => waited.abort()) };
}

export const CHECK_OPERATIONS = {
  startCheck: operation(
    'Check what the lake holds of a chain',
    { chain: name, deep: yesOrNo.optional(), repair: yesOrNo.optional() },
    progress,
    ({ chain, deep = false, repair = false }, context) => {
      if (asked.size >= ASKED_MAX) {
        const over = [...asked].find(([, { isOver }]) => isOver);
        if (!over) throw new Declined('conflict', `${ASKED_MAX} checks are waiting already.`, 'Ask again later.');
        asked.delete(over[0]);
      }
      const [id, check] = [
        randomUUID(),
        { report: serverOf(context).upkeep.check(chain, { deep, repair }), isOver: false },
      ];
      asked.set(id, check);
      void Promise.allSettled([check.report]).then(() => Object.assign(check, { isOver: true }));
      return progressOf(id);
    },
  ),

  awaitCheck: operation('Wait for a check that was started', { id: text }, progress, ({ id }) => progressOf(id)),

  listChecks: operation(
    'List the results of the last checks, newest first',
    { chain: name.optional() },
    z.array(report),
    async ({ chain }, { store }) => (await import('../../control/upkeep/checks.ts')).listChecks(store, chain),
  ),
};
