import { count } from '../../base/units.ts';
import { describeCheck, describeFault } from '../../control/alerts/alert-text.ts';
import type { Report } from '../../lake/upkeep/report.ts';
import { openHome } from '../../storage/home.ts';
import { call, callAt, findServer, type Target } from '../client.ts';
import { type Printing, show, showTable } from '../terminal/output.ts';

interface Flags {
  deep: boolean;
  repair: boolean;
}

const DATES_SHOWN = 7;

async function checkAt(target: Target, chain: string, flags: Flags): Promise<Report> {
  let { id, report } = await callAt(target, 'startCheck', { chain, ...flags });
  while (!report) ({ report } = await callAt(target, 'awaitCheck', { id }));
  return report;
}

async function checkHere(chain: string, flags: Flags): Promise<Report> {
  const [{ openStore }, { Chains }, { Upkeep }, { openEngine }] = await Promise.all([
    import('../../control/store.ts'),
    import('../../control/chains/chains.ts'),
    import('../../control/upkeep/upkeep.ts'),
    import('../../engine/engine.ts'),
  ]);
  const home = openHome(process.env);
  const [store, engine] = await Promise.all([openStore(home, process.env), openEngine({ folders: [] })]);
  const chains = new Chains(store, engine, home.upkeep.check.scratch);
  const upkeep = new Upkeep({ store, chains, log: (_, message) => console.error(message) });
  try {
    return await upkeep.check(chain, flags);
  } finally {
    await chains.close();
    engine.close();
    await store.catalog.destroy();
  }
}

function linesOf(report: Report): string[] {
  const { chain, dates, faults, faults_remaining, faults_repaired, notes, error, repair, deep } = report;
  const unlisted = faults_remaining + faults_repaired - faults.length;
  return [
    `Checked ${count(report.rows)} rows in ${count(report.segments)} segments, and read ${count(report.segments_read_again)} of these from the node again.`,
    ...dates
      .slice(-DATES_SHOWN)
      .map((day) => `${day.date}: ${count(day.blocks)} headers held, from ${day.lowest} to ${day.highest}.`),
    ...faults.map(describeFault),
    ...(unlisted > 0 ? [`And ${count(unlisted)} more.`] : []),
    ...notes,
    `${describeCheck(report)}.`,
    ...(error ? [error] : []),
    ...(faults_remaining > 0 && !repair
      ? [`Mend them: chainmirror dataset check ${chain}${deep ? ' --deep' : ''} --repair`]
      : []),
  ];
}

export async function check(
  chain: string,
  { deep = false, repair = false, ...printing }: Printing & Partial<Flags>,
): Promise<void> {
  const target = await findServer(openHome(process.env));
  const report = await (target ? checkAt(target, chain, { deep, repair }) : checkHere(chain, { deep, repair }));
  await show(printing, report, () => linesOf(report));
  if (report.status !== 'clean' && report.status !== 'repaired') process.exitCode = 1;
}

export async function listChecks(chain: string | undefined, printing: Printing): Promise<void> {
  await showTable(
    printing,
    await call('listChecks', { chain }),
    {
      Time: (row) => row.finished_at,
      Chain: (row) => row.chain,
      Kind: (row) => (row.automatic ? 'when due' : row.deep ? 'deep' : 'on demand'),
      Status: (row) => row.status,
      Rows: (row) => row.rows,
      Repaired: (row) => row.faults_repaired,
      Remaining: (row) => row.faults_remaining,
    },
    'There has been no check. Run one: chainmirror dataset check CHAIN',
  );
}
