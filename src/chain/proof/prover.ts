import pLimit from 'p-limit';
import { isTransient } from '../../base/errors.ts';
import { chunked, numbersFrom } from '../../base/lists.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { Endpoint } from '../endpoints/endpoint.ts';
import type { RpcFault } from '../endpoints/faults.ts';
import { fetchHeaders, type Header } from '../headers.ts';
import type { ChainNode } from '../node.ts';
import { fetchBodies } from '../whole-blocks.ts';
import { type Body, type Execution, NO_JSON } from './assemble.ts';
import { exceptionsAt } from './chain-rules.ts';
import { examineBody, examineHeader } from './examine.ts';
import { FAILURES, type Finding, PROVING } from './finding.ts';
import { Rulebook } from './rulebook.ts';

/** The blocks that findings are of, who gave them, and how far its chain goes. */
export interface Source {
  endpoint: Endpoint;
  headers: readonly Header[];
  head: number;
}

/** What a prover has found out, for those of other processes. */
export interface Proved {
  facts: string[];
  caveats: Map<string, string>;
  fruitlessSurveys: number;
}

/** So many headers are read on each side of a block that fails, and so many of those blocks are examined. */
const SURVEY = { reach: 32, blocks: 8 };
/** Whole blocks may be huge, so those of a survey are fetched together only up to about so many transactions. */
const TRANSACTIONS_AT_ONCE = 150;
/** Blooms that have been found sound are still worked out for one block in so many. */
const BLOOM_CHECK_EVERY = 64;

const WAY_OUT =
  'Add another endpoint. If every node gives this block so, the chain has a rule that is not known: `chainmirror chain update NAME --verify linked`, or CHAINMIRROR_VERIFY=linked, takes such blocks unproven.';

function orNone(error: unknown): [] {
  if (isTransient(error)) return [];
  throw error;
}

export async function readRulebook(catalog: Catalog, chain: { chain: string; chain_id: number }): Promise<Rulebook> {
  const rows = await catalog
    .selectFrom('chain_facts')
    .select('fact')
    .where((is) => is.and(chain))
    .execute();
  return new Rulebook(
    chain.chain_id,
    rows.map(({ fact }) => fact),
  );
}

/** Decides what a block that fails a check means on one chain, and remembers the chain's rules across restarts. */
export class Prover {
  readonly node: ChainNode;
  readonly #catalog: Catalog;
  readonly #chain: { chain: string; chain_id: number };
  readonly #rules: Rulebook;
  readonly #caveats = new Map<string, string>();
  readonly #inTurn = pLimit(1);
  #fruitlessSurveys = 0;

  private constructor(node: ChainNode, catalog: Catalog, id: number, rules: Rulebook) {
    this.node = node;
    this.#catalog = catalog;
    this.#chain = { chain: node.profile.name, chain_id: id };
    this.#rules = rules;
  }

  static async open(node: ChainNode, catalog: Catalog, id: number): Promise<Prover> {
    return new Prover(node, catalog, id, await readRulebook(catalog, { chain: node.profile.name, chain_id: id }));
  }

  /** A sentence for each way in which blocks have been taken that failed a check. */
  get caveats(): string[] {
    return [...this.#caveats.values()];
  }

  get chainId(): number {
    return this.#chain.chain_id;
  }

  get proved(): Proved {
    return { facts: this.#rules.facts, caveats: this.#caveats, fruitlessSurveys: this.#fruitlessSurveys };
  }

  recall({ facts, caveats, fruitlessSurveys }: Proved): void {
    this.#fruitlessSurveys = Math.max(this.#fruitlessSurveys, fruitlessSurveys);
    this.#rules.recall(facts);
    for (const [key, caveat] of caveats) if (!this.#caveats.has(key)) this.#caveats.set(key, caveat);
  }

  /** True if a log that the bloom of this header rules out cannot be in the block. The header's hash must verify. */
  trustsBloom({ number }: Header): boolean {
    return this.#rules.bloomAt(number) === 'sound';
  }

  async bodiesOf(endpoint: Endpoint, headers: readonly Header[]): Promise<Body[]> {
    return (await fetchBodies(endpoint, this.#chain.chain_id, headers)).map((body) => {
      const { number } = body.header;
      const bloom = this.#rules.bloomAt(number);
      const checksBloom = bloom === 'untried' || (bloom === 'sound' && number % BLOOM_CHECK_EVERY === 0);
      return { ...body, checksBloom, isProvable: this.#rules.holds('receipts root') };
    });
  }

  /** The receipts and logs of a few blocks, verified as far as the chain allows. */
  async executionsOf(source: Source): Promise<Execution[]> {
    const { endpoint, headers } = source;
    const executions = (await this.bodiesOf(endpoint, headers)).map((body) => {
      const examined = examineBody(body);
      if (typeof examined === 'string') throw misfit(endpoint, body.header.number, examined);
      return examined;
    });
    await this.judge(source, [...headers.map(examineHeader), ...executions.flatMap(({ findings }) => findings)]);
    return executions;
  }

  /** Throws for a failure that nothing excuses, so that the blocks are fetched again. Else answers their level. */
  async judge(source: Source, findings: readonly Finding[]): Promise<'proven' | 'linked'> {
    const failures = findings.filter(({ passed, check }) => !passed && check !== 'bloom');
    this.#rules.learn(findings);
    try {
      for (const failure of failures) this.#note(failure, await this.#inTurn(() => this.#excuse(source, failure)));
    } finally {
      await this.#save();
    }
    return failures.some(({ check }) => PROVING.includes(check)) ? 'linked' : 'proven';
  }

  async #excuse(source: Source, failure: Finding): Promise<string> {
    const isStrict = this.node.settings.verify !== 'linked';
    if (isStrict && this.#rules.rule(failure) === 'unknown' && (await this.#isRule(source, failure))) {
      this.#rules.waive(failure);
    }
    const ruling = this.#rules.rule(failure);
    if (typeof ruling === 'object') return ruling.excuse;
    if (!isStrict) return 'verify is set to linked';
    const detail = `the check "${failure.check}" fails: ${FAILURES[failure.check]}`;
    throw Object.assign(source.endpoint.fault('refused', `block ${failure.block}`, detail), {
      hint: WAY_OUT.replace('NAME', this.#chain.chain),
    });
  }

  /** A fault comes and goes, differs between nodes, or spares the blocks around it. A chain's own rule does none of that. */
  async #isRule({ endpoint, headers, head }: Source, failure: Finding): Promise<boolean> {
    const own = endpoint.for('verification');
    const others = this.node.endpoints
      .filter(({ label, health }) => label !== own.label && !health.isDown)
      .map((connection) => new Endpoint(connection, 'verification'));
    const header = headers.find(({ number }) => number === failure.block) as Header;
    const fails = ({ check, passed }: Finding): boolean => check === failure.check && !passed;
    const failsAlike = (one: Finding): boolean => fails(one) && String(one.novelties) === String(failure.novelties);
    for (const asked of [own, ...others]) {
      const again = await this.#examine(asked, [failure.block], header.hash).catch(orNone);
      if ((asked === own || again.length > 0) && !again.some(failsAlike)) return false;
    }
    const around: Finding[] = [];
    for (const group of await this.#neighbours(own, failure.block, head))
      around.push(...(await this.#examine(own, group).catch(orNone)));
    if (this.#rules.rule(failure) !== 'unknown') return false;
    // Where the header is Ethereum's and nothing else is new, one block is too little to show another rule.
    const isFamiliar =
      failure.check === 'receipts root' && !this.#rules.isNovel(failure) && examineHeader(header).passed;
    if (!isFamiliar || around.some(fails)) return true;
    this.#fruitlessSurveys++;
    return false;
  }

  /** The fullest blocks near one, in groups. After each survey that found too little, the next looks further out. */
  async #neighbours(endpoint: Endpoint, block: number, head: number): Promise<number[][]> {
    const near = (this.#fruitlessSurveys * SURVEY.reach) % Math.max(block, head - block, 1);
    const sides = [
      numbersFrom(Math.max(0, block - near - SURVEY.reach), block - near - 1),
      numbersFrom(block + near + 1, Math.min(head, block + near + SURVEY.reach)),
    ];
    const headers = await Promise.all(sides.map((numbers) => fetchHeaders(endpoint, numbers).catch(orNone)));
    const fullest = headers
      .flat()
      .sort((a, b) => b.raw.transactions.length - a.raw.transactions.length)
      .slice(0, SURVEY.blocks);
    const together = Math.floor(TRANSACTIONS_AT_ONCE / (1 + (fullest[0]?.raw.transactions.length ?? 0)));
    return chunked(
      fullest.map(({ number }) => number),
      Math.max(1, together),
    );
  }

  /** Fetches whole blocks anew, and learns from them. With `hash`, any other is passed over. */
  async #examine(endpoint: Endpoint, numbers: readonly number[], hash?: string): Promise<Finding[]> {
    const all = await fetchHeaders(endpoint, numbers, true);
    const headers = all.filter((header) => !header.isNull && header.hash === (hash ?? header.hash));
    const findings = (await this.bodiesOf(endpoint, headers)).flatMap((body) => {
      const examined = examineBody(body);
      return [examineHeader(body.header), ...(typeof examined === 'string' ? [] : examined.findings)];
    });
    this.#rules.learn(findings);
    return findings;
  }

  #note({ check, block }: Finding, excuse: string): void {
    const lowers = PROVING.includes(check);
    const isExpected = exceptionsAt(this.#chain.chain_id, block).some(({ reason }) => reason === excuse);
    if ((isExpected && !lowers) || this.#caveats.has(check + excuse)) return;
    const outcome = lowers ? 'are not proven, and pass the structural checks only' : 'are taken without it';
    this.#caveats.set(
      check + excuse,
      `Block ${block} of ${this.#chain.chain} fails the check "${check}", because ${excuse}. Such blocks ${outcome}.`,
    );
  }

  async #save(): Promise<void> {
    const rows = this.#rules.takeUnsaved().map((fact) => ({ ...this.#chain, fact }));
    if (rows.length === 0) return;
    await this.#catalog
      .insertInto('chain_facts')
      .values(rows)
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** The fault for a block whose parts do not fit together. */
export function misfit(endpoint: Endpoint, block: number, problem: string): RpcFault {
  endpoint.learned.needsParsing ||= problem === NO_JSON;
  return endpoint.fault('refused', `block ${block}`, problem);
}
