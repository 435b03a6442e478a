import type { Catalog } from '../../catalog/schema.ts';
import type { Address } from '../../chain/endpoints/addresses.ts';
import type { Connection } from '../../chain/endpoints/connection.ts';
import { Endpoint } from '../../chain/endpoints/endpoint.ts';
import { RpcFault } from '../../chain/endpoints/faults.ts';
import { adopt, type Knowledge, type Lessons, noteLessons } from '../../chain/endpoints/knowledge.ts';
import { httpTransport, type Transport } from '../../chain/endpoints/transport.ts';
import type { Connect } from '../../chain/node.ts';
import { Prover } from '../../chain/proof/prover.ts';
import { nodeOf } from '../../control/chains/setup.ts';
import type { Asking } from '../../lake/convert.ts';
import type { Bus } from '../bus.ts';
import type { Loan, RequestCalls, Settlement } from './lending.ts';

/** Works with endpoints that a chain's follower lends. Requests go to the node straight from this process. */
export class Borrower {
  readonly #bus: Bus;
  readonly #catalog: Catalog;
  readonly #connect: Connect;
  /** Kept from loan to loan, for their open sockets. */
  readonly #transports = new Map<string, Transport>();

  constructor(bus: Bus, catalog: Catalog, connect = httpTransport) {
    this.#connect = connect;
    this.#bus = bus;
    this.#catalog = catalog;
  }

  async use<T>(loan: Loan, work: (asking: Asking) => Promise<T>): Promise<Settlement<T>> {
    const node = nodeOf(loan.setup, (address) => this.#transportTo(address));
    const notes = node.endpoints.map((connection, index) => this.#subordinate(connection, index, loan));
    const prover = await Prover.open(node, this.#catalog, loan.chainId);
    prover.recall(loan.proved);
    const endpoint = new Endpoint(node.endpoints[loan.endpoint] as Connection, loan.purpose);
    const outcome = await work({ endpoint, prover, view: loan.view }).then(
      (result) => ({ result }),
      (error: unknown) => {
        if (!(error instanceof RpcFault)) throw error;
        return { fault: error.fault, message: error.message, detail: error.detail, hint: error.hint };
      },
    );
    return { outcome, lessons: notes.map((take) => take()), proved: prover.proved };
  }

  close(): void {
    for (const transport of this.#transports.values()) transport.close();
  }

  #transportTo(address: Address): Transport {
    const key = JSON.stringify([address.url, address.headers]);
    const transport = this.#transports.get(key) ?? this.#connect(address);
    this.#transports.set(key, transport);
    return transport;
  }

  /** Makes a connection a copy of the lender's. Answers a function that takes what it has learned. */
  #subordinate(connection: Connection, index: number, loan: Loan): () => Lessons {
    const lender = this.#bus.takeUp(loan.lender);
    const { health, learned } = connection;
    adopt(connection, loan.knowledge[index] as Knowledge);
    const takeLessons = noteLessons(connection);
    learned.sampling.isDue = (...given) => lender.isSampleDue(index, ...given);
    health.onDistrust = () => lender.distrust(index, health.distrusted?.cause ?? '');
    connection.admit = (methods, purpose, send) =>
      new Promise((resolve, reject) => {
        const request: RequestCalls = {
          async send(knowledge, passed) {
            adopt(connection, knowledge);
            const sending = send(passed);
            resolve(sending);
            await Promise.allSettled([sending]);
            return takeLessons();
          },
        };
        this.#bus.offer(request, (offer) => lender.admit(index, takeLessons(), methods, purpose, offer)).catch(reject);
      });
    return takeLessons;
  }
}
