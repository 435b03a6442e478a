import { count, duration } from '../../base/units.ts';
import type { ChainView } from '../../server/operations/chain-view.ts';
import { type Printing, show, showTable } from '../terminal/output.ts';
import { printable } from '../terminal/table.ts';

type EndpointView = ChainView['endpoints'][number];

const LIMIT_WORDS = {
  blocks: 'blocks a query',
  results: 'logs a query',
  addresses: 'addresses a query',
  batch: 'calls a batch',
};

const outOf = (calls: number, ceiling: number | null): string =>
  ceiling === null ? count(calls) : `${count(calls)} of ${count(ceiling)}`;

const sumsOf = (sums: Record<string, number>): string =>
  Object.entries(sums)
    .map(([name, calls]) => `${name} ${count(calls)}`)
    .join(', ');

function detailsOf(chain: string, { label, cause, lacks, limits, calls }: EndpointView): string[] {
  const learned = Object.entries(LIMIT_WORDS).flatMap(([key, words]) => {
    const limit = limits?.[key as keyof typeof LIMIT_WORDS];
    return limit ? `${count(limit)} ${words}` : [];
  });
  const lines = Object.entries({
    Cause: cause,
    Lacks: lacks.join(', '),
    Limits: learned.join(', '),
    'By method': sumsOf(calls.by_method),
    'By purpose': sumsOf(calls.by_purpose),
  }).flatMap(([name, text]) => (text ? `  ${name.padEnd(10)}  ${printable(text)}` : []));
  return lines.length > 0 ? ['', `${chain} at ${label}`, ...lines] : [];
}

export async function showChains(printing: Printing, chains: readonly ChainView[]): Promise<void> {
  if (printing.output !== 'table') return show(printing, chains, () => []);
  const rows = chains.flatMap((chain) => chain.endpoints.map((endpoint) => ({ chain, ...endpoint })));
  await showTable(
    printing,
    rows,
    {
      Name: ({ chain }) => chain.name,
      'Chain Id': ({ chain }) => chain.chain_id,
      Verify: ({ chain: { verify, head_interval_ms: ms } }) => (ms ? `${verify}, head every ${ms / 1000}s` : verify),
      'Set By': ({ chain }) => chain.set_by,
      Endpoint: ({ label, role }) => (role === 'any' ? label : `${label} (${role})`),
      Health: ({ health, seen_at }) =>
        seen_at ? `${health}, ${duration(Date.now() - Date.parse(seen_at))} ago` : health,
      Head: ({ head }) => head && count(head),
      'Calls Today': ({ calls, ceilings }) => outOf(calls.day, ceilings.day),
      'This Month': ({ calls, ceilings }) => outOf(calls.month, ceilings.month),
    },
    'No chain has an endpoint. Add one: chainmirror chain add NAME --rpc URL',
  );
  for (const line of rows.flatMap((row) => detailsOf(row.chain.name, row))) console.log(line);
  for (const { name, waived } of chains) {
    if (waived.length > 0) console.log(`\nWaived checks of ${name}: ${printable(waived.join(', '))}`);
  }
}
