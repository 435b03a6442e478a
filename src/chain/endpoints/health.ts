import type { Clock } from '../../base/clock.ts';
import type { FaultKind, RpcFault } from './faults.ts';

const REST_MS = { first: 2000, longest: 60_000, spent: 900_000 };
/** Failures this far apart are not one run. */
const FORGIVEN_MS = 300_000;
/** How long it is believed that a method or old history is not there. */
const LACK_MS = 600_000;
const DISTRUST_MS = 86_400_000;

/** These say that nothing can be had of the endpoint, and to find that out again may take long or cost money. */
const DOWN: readonly FaultKind[] = ['unreachable', 'silent', 'quota', 'denied', 'throttled'];

/** Something held against an endpoint, and until when. */
export interface Mark {
  cause: string;
  until: number;
}

/** What a fetch in another process goes by. */
export type HealthCopy = Pick<Health, 'out' | 'distrusted'> & { lacking: Map<string, number> };

/** How one endpoint has been doing. */
export class Health {
  /** Why it was taken out of use. When its rest is over it is probed, and comes back if it is well. */
  out: (Mark & { kind: FaultKind | 'behind' }) | null = null;
  /** The head that it last gave. */
  head: number | null = null;
  /** Rises with each failure that counts, so that pieces of work which fail together count once. */
  era = 0;
  onDistrust: (() => Promise<void>) | undefined;
  readonly #clock: Clock;
  #lacking = new Map<string, number>();
  #pruned: Mark | null = null;
  #distrusted: Mark | null = null;
  #run = { failures: 0, at: 0 };
  #isClosed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get isDown(): boolean {
    return DOWN.some((kind) => kind === this.out?.kind);
  }

  /** Methods that it has lately said it does not have. */
  get lacking(): string[] {
    return [...this.#lacking].flatMap(([method, until]) => (this.#clock.now() < until ? method : []));
  }

  get pruned(): Mark | null {
    return this.#inForce(this.#pruned);
  }

  /** Set for a day after its logs have differed from receipts. */
  get distrusted(): Mark | null {
    return this.#inForce(this.#distrusted);
  }

  failed(kind: FaultKind | 'behind', cause: string, era = this.era): void {
    if (era !== this.era || this.#isClosed) return;
    const now = this.#clock.now();
    this.era++;
    this.#run = { failures: now - this.#run.at < FORGIVEN_MS ? this.#run.failures + 1 : 1, at: now };
    const usual = Math.min(REST_MS.longest, REST_MS.first * 2 ** (this.#run.failures - 1));
    this.out = { kind, cause, until: now + (kind === 'quota' || kind === 'denied' ? REST_MS.spent : usual) };
  }

  lacks(method: string): void {
    this.#lacking.set(method, this.#clock.now() + LACK_MS);
  }

  lacksHistory({ message }: RpcFault): void {
    this.#pruned = { cause: message, until: this.#clock.now() + LACK_MS };
  }

  async distrust(cause: string): Promise<void> {
    if (this.distrusted) return;
    this.#distrusted = { cause, until: this.#clock.now() + DISTRUST_MS };
    await this.onDistrust?.();
  }

  /** Takes over what another process has found. */
  recall(distrusted: Mark): void {
    this.#distrusted = distrusted;
  }

  copy(): HealthCopy {
    return { out: this.out, distrusted: this.#distrusted, lacking: new Map(this.#lacking) };
  }

  adopt({ out, distrusted, lacking }: HealthCopy): void {
    [this.out, this.#distrusted, this.#lacking] = [out, distrusted, lacking];
  }

  /** What fails from now on was cut off by us. */
  close(): void {
    this.#isClosed = true;
  }

  #inForce(mark: Mark | null): Mark | null {
    return mark && this.#clock.now() < mark.until ? mark : null;
  }
}
