import { hostname } from 'node:os';
import { Leadership, type Term, whileHolding } from '../cluster/leadership.ts';
import { join } from '../cluster/member.ts';
import { viewWorkers } from '../cluster/worker-view.ts';
import type { Answer, Call } from './answer.ts';
import type { Self } from './operation.ts';
import { onlyReads } from './routes.ts';
import { beginTerm, type TermParts } from './term.ts';

/** A server among others. It answers as a lone one does, whether or not it leads. */
export async function standInCluster(
  parts: Omit<TermParts, 'member'>,
): Promise<Term<Call, Answer> & { cluster: Self['cluster']; announce(url: string): void }> {
  const member = await join(parts.store, parts.report);
  const leadership = new Leadership<Call, Answer>(member);
  const leaving = new AbortController();
  const leases = [leadership.stand(leaving.signal, (store) => beginTerm({ ...parts, store, member }))];
  return {
    cluster: { isLeading: () => leadership.isLeading, workers: () => viewWorkers(member) },
    answer: (call) => leadership.ask(call, call.name === 'metrics' || onlyReads(call.name)),
    /** Commands on other machines find a server by this lease. */
    announce(url) {
      const name = `servers/${hostname()}:${parts.store.home.root}`;
      leases.push(whileHolding(member, { name, holder: url, stop: leaving.signal }, (_, ended) => ended));
    },
    async close() {
      leaving.abort();
      await Promise.all(leases);
      await member.close();
    },
  };
}
