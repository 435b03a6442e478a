import { MirrorError } from '../base/errors.ts';

/** What to do about a failed call, which its error code alone never says. */
export type FaultKind =
  /** Slow down, and ask the same again. */
  | 'throttled'
  /** Clears when the plan renews. */
  | 'quota'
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
      patient: fault === 'quota' || fault === 'throttled',
    });
    this.fault = fault;
    this.detail = detail;
  }
}

export const isFault = (error: unknown, kind: FaultKind): error is RpcFault =>
  error instanceof RpcFault && error.fault === kind;

/** The first match wins. `text` is the error's code, message and data together. */
const RULES: readonly { kind: FaultKind; statuses: readonly number[]; text: RegExp }[] = [
  { kind: 'quota', statuses: [402], text: /monthly|quota|out of credits/i },
  {
    kind: 'throttled',
    statuses: [429],
    text: /^429\b|rate.?limit|too many requests|request limit|request count|per second|compute units/i,
  },
  {
    kind: 'unsupported',
    statuses: [],
    text: /^-32601\b|unsupported method|method\b.*\bnot (found|exist|available|supported|whitelisted|allowed)/i,
  },
  { kind: 'refused', statuses: [], text: /\b(range|batch)\b/i },
  { kind: 'denied', statuses: [401, 403], text: /unauthori[sz]ed|invalid (api.?key|project)/i },
];

export const classify = (status: number, text: string): FaultKind =>
  RULES.find((rule) => rule.statuses.includes(status) || rule.text.test(text))?.kind ?? 'refused';

const UNREACHABLE = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|ECANCELED)$|CERT|SSL|TLS/;

export const classifyNetwork = (code: string): FaultKind => {
  if (code === 'ESILENT') return 'silent';
  return UNREACHABLE.test(code) ? 'unreachable' : 'refused';
};

/** The cap that a refusal of `eth_getLogs` over so many blocks states, if it states one. It is only advice. */
export function statedCap(detail: string, blocks: number): { blocks: number } | { rows: number } | null {
  const numbers = [...detail.matchAll(/(?<![\w-])\d{1,3}(?:,\d{3})+(?!\w)|(?<![\w,-])\d+(?![\w-])/g)]
    .map(([digits]) => Number(digits.replaceAll(',', '')))
    .filter((number) => number > 0);
  if (/\b(results|logs)\b/i.test(detail)) return numbers[0] ? { rows: numbers[0] } : null;
  const below = numbers.filter((number) => number < blocks);
  return /range|blocks|maximum/i.test(detail) && below.length > 0 ? { blocks: Math.max(...below) } : null;
}
