import { availableParallelism } from 'node:os';
import { abandonable } from '../../base/changes.ts';
import { systemClock } from '../../base/clock.ts';
import { critical, explained, messageOf } from '../../base/errors.ts';
import { suggest } from '../../base/suggest.ts';
import { chainNamed } from '../../chain/known-chains.ts';
import type { Chain } from '../../lake/chain-service.ts';
import { type Lake, lakesOf } from '../../lake/lake.ts';
import { checkLake } from '../../lake/upkeep/check-lake.ts';
import { type CheckOptions, emptyTally, type Report, type Tally } from '../../lake/upkeep/report.ts';
import { checkAlert } from '../alerts/alert-text.ts';
import { queueAlert } from '../alerts/alerts.ts';
import type { ChainAccess } from '../chains/chains.ts';
import { Declined } from '../declined.ts';
import type { Store } from '../store.ts';
import { inWorkshop, type Pacing } from './workshop.ts';

const KEPT_A_CHAIN = 30;

/** The lake of a chain's name. Where the name has had several ids, that of the newest. */
export async function lakeNamed({ catalog, home }: Store, typed: string): Promise<Lake> {
  const lakes = await lakesOf(catalog, home, systemClock);
  const lake = lakes.findLast(({ chain }) => chain.chain === chainNamed(typed).name);
  if (lake) return lake;
  const meant = suggest(
    typed,
    lakes.map(({ chain }) => chain.chain),
  );
  const hint = meant ? `Did you mean ${meant}?` : 'Run a pipeline of that chain first, with the same CHAINMIRROR_HOME.';
  throw new Declined('missing', `The lake has nothing of a chain named ${typed}.`, hint);
}

async function nodeOf(chains: ChainAccess, lake: Lake, signal: AbortSignal): Promise<Chain> {
  const { chain: name, chain_id } = lake.chain;
  const chain = await chains.get(name);
  const id = await abandonable(chain.identify(), signal);
  if (id === chain_id) return chain;
  throw critical(`The endpoints of ${name} serve chain id ${id}, and the lake has that of id ${chain_id}.`, {
    hint: `Give the endpoints that it was read from: chainmirror chain update ${name} --rpc …`,
  });
}

function statusOf({ faults_remaining, faults_repaired, error }: Tally): Report['status'] {
  if (faults_remaining > 0) return 'faults remain';
  if (error) return 'unfinished';
  return faults_repaired > 0 ? 'repaired' : 'clean';
}

export async function listChecks({ catalog }: Store, chain?: string): Promise<Report[]> {
  const all = catalog.selectFrom('checks').select('report').orderBy('id', 'desc');
  const rows = await (chain ? all.where('chain', '=', chainNamed(chain).name) : all).execute();
  return rows.map(({ report }) => JSON.parse(report) as Report);
}

async function record(store: Store, lake: Lake, report: Report): Promise<void> {
  const { chain, status, error, repair, faults_repaired } = report;
  const [now, [before]] = [Date.now(), await listChecks(store, chain)];
  // A check that cannot finish is tried again and again, which is no news.
  const isNews = status !== 'clean' && (!error || faults_repaired > 0 || before?.status !== status);
  await store.catalog.transaction().execute(async (db) => {
    await db
      .insertInto('checks')
      .values({ chain, report: JSON.stringify(report) })
      .execute();
    const newest = db.selectFrom('checks').select('id').where('chain', '=', chain).orderBy('id', 'desc');
    await db
      .deleteFrom('checks')
      .where('chain', '=', chain)
      .where('id', 'not in', newest.limit(KEPT_A_CHAIN))
      .execute();
    if (error) await lake.remember({ failed_at: now }, db);
    else if (repair || status === 'clean')
      await lake.remember({ checked_at: Date.parse(report.started_at), failed_at: null }, db);
    if (isNews) await queueAlert(store, db, { ...checkAlert(report), pipeline: `chain ${chain}`, kind: 'check' }, now);
  });
}

/** Checks a chain's part of the lake, and keeps and alerts on the result. The caller holds the lock of checks. */
export async function runCheck(
  { store, chains }: { store: Store; chains: ChainAccess },
  lake: Lake,
  options: CheckOptions,
  pacing: Pacing,
): Promise<Report> {
  const started_at = new Date().toISOString();
  const { chain } = lake.chain;
  const threads = options.automatic ? 1 : availableParallelism();
  const tally = await inWorkshop(store.home, 'check', { ...pacing, threads }, async (workshop) =>
    checkLake(
      {
        ...workshop,
        engine: await workshop.lendEngine(),
        lake,
        chain: () => nodeOf(chains, lake, pacing.signal),
      },
      options,
    ),
  ).catch((error: unknown) => {
    if (pacing.signal.aborted || !options.automatic) throw error;
    return { ...emptyTally(), error: messageOf(explained(error)) };
  });
  const report = {
    chain,
    status: statusOf(tally),
    ...options,
    started_at,
    finished_at: new Date().toISOString(),
    ...tally,
  };
  await record(store, lake, report);
  return report;
}
