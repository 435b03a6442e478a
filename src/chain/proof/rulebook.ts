import { exceptionsAt, PROVABLE_IDS } from './chain-rules.ts';
import type { Check, Finding } from './finding.ts';

/** What a failed check means: nothing, for a reason; a faulty reply; or that more must be found out. */
export type Ruling = { excuse: string } | 'fault' | 'unknown';

const subjectOf = (check: Check, novelty?: string): string => (novelty ? `${check} with ${novelty}` : check);

/**
 * Which checks hold on one chain. It is made of facts, such as `passed: receipts root` and `waived: receipts root with
 * type 0x71`. Facts are only ever added, and a check that has passed once can never be waived.
 */
export class Rulebook {
  readonly #chainId: number;
  readonly #facts: Set<string>;
  #unsaved: string[] = [];

  constructor(chainId: number, facts: Iterable<string> = []) {
    this.#chainId = chainId;
    this.#facts = new Set(facts);
  }

  learn(findings: readonly Finding[]): void {
    for (const { check, passed, novelties = [] } of findings) {
      if (passed) for (const novelty of [undefined, ...novelties]) this.#add(`passed: ${subjectOf(check, novelty)}`);
      else if (check === 'bloom') this.#add('waived: bloom');
    }
  }

  rule({ check, block, sign, ...finding }: Finding): Ruling {
    const exception = exceptionsAt(this.#chainId, block).find(
      (one) => one.waives?.includes(check) && (!one.sign || one.sign === sign),
    );
    if (exception) return { excuse: exception.reason };
    const holds = this.holds(check);
    if (!holds && this.#facts.has(`waived: ${check}`)) return { excuse: 'the chain follows other rules' };
    const suspects = this.#suspects({ check, ...finding });
    const known = suspects.find((novelty) => this.#facts.has(`waived: ${subjectOf(check, novelty)}`));
    if (known) return { excuse: `the rule for ${known} is not known` };
    return sign === 'damage' || (holds && suspects.length === 0) ? 'fault' : 'unknown';
  }

  /** Takes a failure for the chain's own rule: that of the block's novelties, if it has any that never passed. */
  waive(finding: Finding): void {
    const suspects = this.#suspects(finding);
    for (const novelty of suspects.length > 0 ? suspects : [undefined]) {
      this.#add(`waived: ${subjectOf(finding.check, novelty)}`);
    }
  }

  /** Development nodes and replays make up transaction hashes under any chain id, so that check is always learned. */
  holds(check: Check): boolean {
    const isPresumed = check !== 'transaction hashes' && PROVABLE_IDS.includes(this.#chainId);
    return isPresumed || this.#facts.has(`passed: ${check}`);
  }

  isNovel(finding: Finding): boolean {
    return this.#suspects(finding).length > 0;
  }

  /** Whether the bloom of this block can be relied on, could be once it has passed, or cannot. */
  bloomAt(block: number): 'sound' | 'untried' | 'unsound' {
    const isExcepted = exceptionsAt(this.#chainId, block).some(({ waives }) => waives?.includes('bloom'));
    if (isExcepted || this.#facts.has('waived: bloom')) return 'unsound';
    return this.holds('bloom') ? 'sound' : 'untried';
  }

  /** The checks that some blocks may fail: by an exception, or as has been learned. */
  get waivers(): string[] {
    const named = exceptionsAt(this.#chainId, 0).flatMap(({ waives = [], before }) =>
      waives.map((check) => (before ? `${check} before block ${before}` : check)),
    );
    const learned = [...this.#facts]
      .flatMap((fact) => /^waived: (.*)/.exec(fact)?.[1] ?? [])
      .filter((subject) => !this.#facts.has(`passed: ${subject}`));
    return [...new Set([...named, ...learned])].filter((subject) => !subject.startsWith('bloom')).sort();
  }

  get facts(): string[] {
    return [...this.#facts];
  }

  /** Takes over facts that another process has learned, and saves itself. */
  recall(facts: readonly string[]): void {
    for (const fact of facts) this.#facts.add(fact);
  }

  /** The facts that are new since this was last asked. */
  takeUnsaved(): string[] {
    return this.#unsaved.splice(0);
  }

  #suspects({ check, novelties = [] }: Pick<Finding, 'check' | 'novelties'>): string[] {
    return novelties.filter((novelty) => !this.#facts.has(`passed: ${subjectOf(check, novelty)}`));
  }

  #add(fact: string): void {
    if (!this.#facts.has(fact)) this.#unsaved.push(fact);
    this.#facts.add(fact);
  }
}
