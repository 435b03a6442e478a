import { ChevronRight, Database } from 'lucide-react';
import { sumOf } from '../../src/base/lists.ts';
import { plural } from '../../src/base/units.ts';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { formatBytes, formatNumber } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import type { Chain } from './chain-dialog.tsx';

type Stock = OutputOf<'lakeContents'>[number];
type Level = keyof Stock['blocks'];

export const LAKE_POLL_MS = 5000;
const STOCKS_SHOWN = 50;

const LEVELS: Record<Level, { tone: string; meaning: string }> = {
  proven: { tone: 'success', meaning: 'Header hashes and receipts roots were worked out anew.' },
  checked: {
    tone: 'accent',
    meaning: "Anchored by the last block's hash, sampled, and read again by the daily check.",
  },
  linked: { tone: 'warning', meaning: 'Joined by parent hashes, but the roots could not be proven.' },
};

export const bytesOf = (stocks: readonly Stock[]): number => sumOf(stocks, ({ bytes }) => bytes);

const short = (hex: string): string => `${hex.slice(0, 8)}…${hex.slice(-4)}`;

function describeFilter({ addresses, topics }: Stock): string {
  const parts = [addresses, ...topics].flatMap((allowed, index) => {
    const field = index === 0 ? 'address' : `topic${index - 1}`;
    if (!allowed) return [];
    return allowed.length === 1 ? `${field} = ${short(allowed[0] as string)}` : `${field} in ${allowed.length} values`;
  });
  return parts.join(', ') || 'every row';
}

function Holding({ stock, first, last }: { stock: Stock; first: number; last: number }) {
  const share = (blocks: number): string => `${(100 * blocks) / (last - first + 1)}%`;
  const describe = ({ from, to, level }: Stock['ranges'][number]) =>
    `${formatNumber(from)} to ${formatNumber(to)}: ${level}`;
  return (
    <details className="chains-holding">
      <summary>
        <div className="row">
          <ChevronRight className="faint" />
          <strong>{stock.table}</strong>
          <span className="mono muted grow">{describeFilter(stock)}</span>
          <span className="field-hint figure">
            {plural(stock.rows, 'row')} · {formatBytes(stock.bytes)}
          </span>
        </div>
        <div className="chains-track">
          {stock.ranges.map((range) => (
            <span
              key={describe(range)}
              title={describe(range)}
              data-tone={LEVELS[range.level].tone}
              style={{ left: share(range.from - first), width: share(range.to - range.from + 1) }}
            />
          ))}
        </div>
        <div className="row field-hint chains-legend">
          {(Object.keys(LEVELS) as Level[])
            .filter((level) => stock.blocks[level] > 0)
            .map((level) => (
              <span key={level} title={LEVELS[level].meaning} data-tone={LEVELS[level].tone}>
                <span className="dot" /> {plural(stock.blocks[level], 'block')} {level}
              </span>
            ))}
        </div>
      </summary>
      <ul className="figure">
        {stock.ranges.map((range) => (
          <li key={describe(range)}>Blocks {describe(range)}</li>
        ))}
      </ul>
    </details>
  );
}

function Tracks({ stocks, head }: { stocks: Stock[]; head: number | null }) {
  const ranges = stocks.flatMap((stock) => stock.ranges);
  const first = Math.min(...ranges.map(({ from }) => from));
  const last = Math.max(head ?? 0, ...ranges.map(({ to }) => to));
  const levels = (Object.keys(LEVELS) as Level[]).filter((level) => ranges.some((range) => range.level === level));
  return (
    <>
      <div className="chains-axis figure">
        <span>Block {formatNumber(first)}</span>
        <span>{formatNumber(last)}</span>
      </div>
      {stocks.map((stock) => (
        <Holding
          key={JSON.stringify([stock.chain_id, stock.table, stock.addresses, stock.topics])}
          {...{ stock, first, last }}
        />
      ))}
      <div className="chains-key field-hint">
        {levels.map((level) => (
          <p key={level}>
            <strong className="chains-word">{level}.</strong> {LEVELS[level].meaning}
          </p>
        ))}
      </div>
    </>
  );
}

export function Holdings({ chain }: { chain: Chain }) {
  const contents = useOperation('lakeContents', {}, { everyMs: LAKE_POLL_MS });
  const own = contents.data?.filter((stock) => stock.chain === chain.name).sort((a, b) => b.bytes - a.bytes) ?? [];
  const shown = own.length > STOCKS_SHOWN ? ` These are the largest ${STOCKS_SHOWN} of ${own.length} collections.` : '';
  return (
    <Card
      flush
      title="In the lake"
      description={own.length > 0 && `${formatBytes(bytesOf(own))}, which all pipelines share.${shown}`}
    >
      <Loaded query={contents}>
        {() =>
          own.length > 0 ? (
            <Tracks stocks={own.slice(0, STOCKS_SHOWN)} head={chain.head} />
          ) : (
            <Empty icon={Database} title="Nothing of this chain yet">
              The lake fills as pipelines read blocks.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
