// What only one server may do at a time: the lifecycle, upkeep and alerts.
import type { Term } from '../cluster/leadership.ts';
import type { Member } from '../cluster/member.ts';
import { AuditJobs } from '../control/audit/jobs.ts';
import { type ChainAccess, Chains } from '../control/chains/chains.ts';
import { Drafts } from '../control/drafts/drafts.ts';
import type { HostProgram } from '../control/hosts/host.ts';
import { Hosts } from '../control/hosts/hosts.ts';
import type { Placement, PlacementListener } from '../control/hosts/placement.ts';
import { Supervisor } from '../control/lifecycle/supervisor.ts';
import type { Store } from '../control/store.ts';
import { Upkeep } from '../control/upkeep/upkeep.ts';
import type { Engine } from '../engine/engine.ts';
import { callService } from '../lake/chain-service.ts';
import { type Answer, answer, type Call } from './answer.ts';
import { createMetrics } from './metrics.ts';

export interface TermParts {
  store: Store;
  engine: Engine;
  /** Null on a lone server, whose term lasts as long as it runs. */
  member: Member | null;
  program: HostProgram;
  report(message: string): void;
}

export async function beginTerm({ store, engine, member, program, report }: TermParts): Promise<Term<Call, Answer>> {
  const cluster = member && { member, ...(await import('../cluster/on-workers.ts')) };
  const chains: ChainAccess = member
    ? await (await import('../cluster/chains/routed-chains.ts')).RoutedChains.open({ ...member, store })
    : new Chains(store, engine, store.home.server.scratch, report);
  function place(listener: PlacementListener): Placement {
    const hosts = new Hosts({
      ...listener,
      program,
      env: store.env,
      chain: async (name, method, given) => callService(await chains.get(name), method, given),
    });
    if (cluster) return new cluster.OnWorkers({ ...listener, member: cluster.member, store, hosts });
    hosts.warmUp();
    return hosts;
  }
  const supervisor = new Supervisor({ store, place, report });
  const upkeep = new Upkeep({ store, chains, log: (_, message) => report(message) });
  const drafts = new Drafts({ store, chains, engine, supervisor });
  const server = { store, chains, engine, supervisor, upkeep, drafts, audits: new AuditJobs() };
  const metrics = createMetrics(server);

  async function close(): Promise<void> {
    drafts.close();
    await Promise.all([supervisor.close(), upkeep.close()]);
    await chains.close();
  }
  try {
    await supervisor.start();
  } catch (error) {
    await close();
    throw error;
  }
  upkeep.start();
  return {
    close,
    answer: async (call) =>
      call.name === 'metrics'
        ? { status: 200, type: metrics.contentType, body: await metrics.metrics() }
        : answer(call, { store, server }),
  };
}
