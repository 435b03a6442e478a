// A chain's follower has the say over its endpoints. It lends one to another process for one piece of work, and admits
// each of that work's requests, so ceilings, learned limits and distrust hold for the cluster as for one process.
import { stopped } from '../../base/errors.ts';
import type { Connection } from '../../chain/endpoints/connection.ts';
import { type FaultKind, RpcFault } from '../../chain/endpoints/faults.ts';
import { type Knowledge, knowledgeOf, type Lessons, replay } from '../../chain/endpoints/knowledge.ts';
import type { Period, Purpose } from '../../chain/endpoints/meter.ts';
import type { Sampling } from '../../chain/endpoints/sampling.ts';
import type { ChainView } from '../../chain/heads.ts';
import type { Proved } from '../../chain/proof/prover.ts';
import type { ChainSetup } from '../../control/chains/setup.ts';
import type { Asking } from '../../lake/convert.ts';
import type { Bus, Offer } from '../bus.ts';

export interface Loan {
  setup: ChainSetup;
  chainId: number;
  /** It answers only while the loan lasts, so one who has been given up for lost can ask nothing more of the node. */
  lender: Offer<LenderCalls>;
  /** Which of the chain's endpoints. The others serve for second opinions. */
  endpoint: number;
  purpose: Purpose;
  view: ChainView;
  knowledge: Knowledge[];
  proved: Proved;
}

export interface Settlement<T> {
  outcome: { result: T } | { fault: FaultKind; message: string; detail: string; hint: string | undefined };
  lessons: Lessons[];
  proved: Proved;
}

export interface RequestCalls {
  /** Resolves when the request is over. */
  send(knowledge: Knowledge, passed: Period | undefined): Promise<Lessons>;
}

interface LenderCalls {
  admit(
    endpoint: number,
    lessons: Lessons,
    methods: readonly string[],
    purpose: Purpose,
    request: Offer<RequestCalls>,
  ): Promise<void>;
  isSampleDue(endpoint: number, ...given: Parameters<Sampling['isDue']>): Promise<boolean>;
  distrust(endpoint: number, cause: string): Promise<void>;
}

function lenderOf(bus: Bus, connections: readonly Connection[]): LenderCalls {
  const at = (index: number): Connection => connections[index] as Connection;
  return {
    admit(endpoint, lessons, methods, purpose, request) {
      const connection = at(endpoint);
      replay(connection, lessons);
      return connection.admit(methods, purpose, async (passed) => {
        // A closed gate holds nothing back, and a borrower's own way to the node is still open.
        if (connection.gate.isClosed) throw stopped();
        replay(connection, await bus.takeUp(request).send(knowledgeOf(connection), passed));
      });
    },
    isSampleDue: async (endpoint, ...given) => at(endpoint).learned.sampling.isDue(...given),
    distrust: (endpoint, cause) => at(endpoint).health.distrust(cause),
  };
}

/** Has another process work with an endpoint. A fault there is thrown here as it was, so that failover sees it. */
export async function lend<T>(
  bus: Bus,
  { endpoint, view, prover }: Asking,
  borrow: (loan: Loan) => Promise<Settlement<T>>,
): Promise<T> {
  const { profile, urls, settings, endpoints } = prover.node;
  const { outcome, lessons, proved } = await bus.offer(lenderOf(bus, endpoints), (lender) =>
    borrow({
      setup: { name: profile.name, urls: urls.map(String), settings },
      chainId: prover.chainId,
      lender,
      endpoint: endpoints.findIndex(({ label }) => label === endpoint.label),
      purpose: endpoint.purpose,
      view,
      knowledge: endpoints.map(knowledgeOf),
      proved: prover.proved,
    }),
  );
  for (const [index, connection] of endpoints.entries()) replay(connection, lessons[index] as Lessons);
  prover.recall(proved);
  if ('result' in outcome) return outcome.result;
  const { fault, message, detail, hint } = outcome;
  throw Object.assign(new RpcFault(fault, '', detail), { message, hint });
}
