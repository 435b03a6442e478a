import { MirrorError } from '../../base/errors.ts';

/** What to do about a failed call, which its error code alone never says. */
export type FaultKind =
  /** Slow down, and ask the same again. */
  | 'throttled'
  /** Clears when the plan renews. */
  | 'quota'
  /** The operator's own ceiling on calls. Nothing was sent. */
  | 'ceiling'
  /** The node no longer keeps such old blocks. */
  | 'pruned'
  /** Its logs differ from receipts, so another endpoint should be asked. */
  | 'distrusted'
  /** The backend does not have the block yet, so asking for less will not help. */
  | 'absent'
  /** The reply would be too large. */
  | 'oversized'
  /** The key is refused. */
  | 'denied'
  | 'unsupported'
  /** Nothing was asked, so asking for less will not help. */
  | 'unreachable'
  /** No answer came. Less is asked for next time, and of another endpoint if there is one. */
  | 'silent'
  /** The reply could not be read. The same is asked again. */
  | 'garbled'
  /** Anything else. Asking for less may help. */
  | 'refused';

const HINTS: Partial<Record<FaultKind, string>> = {
  throttled: "The provider's rate limit is lower than this pipeline needs.",
  quota: "The plan's quota is spent. Wait for it to renew, raise it, or add another endpoint.",
  ceiling: 'It goes on with the next day or month, in UTC. Or raise the ceiling, or add another endpoint.',
  pruned:
    "Add an endpoint that keeps these blocks (chainmirror chain update NAME --rpc URL 'URL#role=archive'), or start later.",
  denied: "Check the key in the endpoint's URL.",
  unreachable: 'Check that the node is running and that its address is right.',
};

export class RpcFault extends MirrorError {
  readonly fault: FaultKind;
  /** What the node said, with no secret in it. */
  readonly detail: string;

  constructor(fault: FaultKind, place: string, detail: string) {
    super('transient', `${place}: ${detail}`, {
      hint: HINTS[fault],
      patient: fault === 'quota' || fault === 'ceiling' || fault === 'throttled',
    });
    this.fault = fault;
    this.detail = detail;
  }
}

export const isFault = (error: unknown, kind: FaultKind): error is RpcFault =>
  error instanceof RpcFault && error.fault === kind;

/** The node would not, and might if it were asked for less. */
export const isRefusal = (error: unknown): error is RpcFault =>
  isFault(error, 'refused') || isFault(error, 'oversized');

/**
 * The first match wins. `text` is the error's code, message and data together. Wordings only save time: whatever
 * matches none is a refusal, after which less is asked for, then another endpoint, then the same again later.
 */
const RULES: readonly { kind: FaultKind; statuses: readonly number[]; text: RegExp }[] = [
  {
    kind: 'throttled',
    statuses: [],
    text: /(per|\/|a) ?(second|sec|minute|min)\b.*\b(quota|limit)|quota.*(per|\/) ?(sec|min)/i,
  },
  {
    kind: 'refused',
    statuses: [],
    text: /block range|(range|batch) (is )?(too|limit|size)|\bblocks (per|a) (call|query|request)/i,
  },
  {
    kind: 'quota',
    statuses: [402],
    text: /monthly|quota|(out of|insufficient|no more) (credits|balance)|(credits|allowance)\b.*\b(exhausted|used up|spent)/i,
  },
  {
    kind: 'throttled',
    statuses: [429],
    text: /^429\b|rate.?(limit|exceeded)|too many (requests|calls)|request (limit|count)|per second|compute units|throttl|throughput|slow down/i,
  },
  {
    kind: 'unsupported',
    statuses: [],
    text: /^-32601\b|unsupported method|method\b.*\bnot (found|exist|available|supported|whitelisted|allowed)/i,
  },
  {
    kind: 'pruned',
    statuses: [],
    text: /^4444\b|prun(ed|ing)|\barchiv(e|al)\b|(receipts?|history|historical|data before)\b.*\b(not available|unavailable|expired)|no longer (available|kept|stored|retained)/i,
  },
  { kind: 'oversized', statuses: [], text: /(response|reply|result|payload)\b.*\b(too (big|large)|size exceeded)/i },
  { kind: 'refused', statuses: [], text: /\b(range|batch)\b/i },
  { kind: 'denied', statuses: [401, 403], text: /unauthori[sz]ed|invalid (api.?key|project)/i },
];

export const classify = (status: number, text: string): FaultKind =>
  RULES.find((rule) => rule.statuses.includes(status) || rule.text.test(text))?.kind ?? 'refused';

const UNREACHABLE = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|ECANCELED)$|CERT|SSL|TLS/;

export const classifyNetwork = (code: string): FaultKind => {
  if (code === 'ESILENT') return 'silent';
  if (code === 'EOVERSIZED') return 'oversized';
  return UNREACHABLE.test(code) ? 'unreachable' : 'refused';
};

/** The cap that a refusal of `eth_getLogs` over so many blocks states, if it states one. It is only advice. */
export function statedCap(detail: string, blocks: number): { blocks: number } | { rows: number } | null {
  const numbers = [...detail.matchAll(/(?<![\w-])\d{1,3}(?:,\d{3})+(?!\w)|(?<![\w,-])\d+(?![\w-])/g)]
    .map(([digits]) => Number(digits.replaceAll(',', '')))
    .filter((number) => number > 0);
  if (/\b(results|logs)\b/i.test(detail)) return numbers[0] ? { rows: numbers[0] } : null;
  const maximum = Number(/\bmax\w*[ a-z]*[ :=(]+(\d[\d,]*)/i.exec(detail)?.[1]?.replaceAll(',', ''));
  const below = (numbers.includes(maximum) ? [maximum] : numbers).filter((number) => number < blocks);
  return /range|blocks|maximum/i.test(detail) && below.length > 0 ? { blocks: Math.max(...below) } : null;
}

/** How many blocks a refusal suggests in place of so many, by naming a range in hex or in decimal. */
export function suggestedBlocks(detail: string, blocks: number): number | null {
  const [, from, to] = /\[(0x[\da-f]+), *(0x[\da-f]+)\]/i.exec(detail) ?? /\b(\d+)-(\d+)\b/.exec(detail) ?? [];
  const suggested = Number(to) - Number(from) + 1;
  return suggested >= 1 && suggested < blocks ? suggested : null;
}

/** How long a complaint about the rate says to wait; 0 if it does not. */
export function advisedWaitMs(detail: string): number {
  const [, amount = 0, unit] =
    /(?:backoff|retry.?(?:after|in)|try again in)\D{0,12}?(\d+(?:\.\d+)?) ?(ms|milli)?/i.exec(detail) ?? [];
  return Number(amount) * (unit ? 1 : 1000);
}
