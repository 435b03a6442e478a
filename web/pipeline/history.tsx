import { ChartLine } from 'lucide-react';
import { useMemo, useState } from 'react';
import { sumOf } from '../../src/base/lists.ts';
import { plural } from '../../src/base/units.ts';
import type { InputOf, OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { formatCompact, formatTime } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Segmented } from '../ui/tabs.tsx';
import { Chart } from './chart.tsx';

type Range = NonNullable<InputOf<'pipelineHistory'>['range']>;
type Series = OutputOf<'pipelineHistory'>;

const REFRESH_MS = 5000;
const POINTS_MIN = 6;
const RANGES = (['15m', '1h', '6h', '24h', '7d'] as const).map((id) => ({ id, label: id }));
const CHARTS = [
  { key: 'rows_per_second', title: 'Rows a second', colour: '--accent' },
  { key: 'lag_blocks', title: 'Lag in blocks', colour: '--sink' },
] as const;

const reorgsIn = (reorgs: Series['reorgs']): number => sumOf(reorgs, ({ count }) => count);

/** A young pipeline's points would otherwise be squeezed against the right edge. */
function sinceItsStart(series: Series): Series {
  const first = series.rows_per_second.findIndex((value) => value !== null);
  const from = Math.max(0, Math.min(first, series.at.length - POINTS_MIN));
  const { at, rows_per_second, lag_blocks } = series;
  return {
    ...series,
    at: at.slice(from),
    rows_per_second: rows_per_second.slice(from),
    lag_blocks: lag_blocks.slice(from),
  };
}

function Charts({ whole }: { whole: Series }) {
  const series = useMemo(() => sinceItsStart(whole), [whole]);
  const [pointed, setPointed] = useState<number | null>(null);
  if (series.rows_per_second.every((value) => value === null))
    return (
      <Empty icon={ChartLine} title="Nothing measured in this time">
        Rate and lag are recorded while the pipeline runs.
      </Empty>
    );
  const at = pointed === null ? undefined : series.at[pointed];
  const reorgs = reorgsIn(
    series.reorgs.filter((one) => at !== undefined && one.at >= at && one.at < at + series.step_seconds),
  );
  return (
    <div className="charts">
      {CHARTS.map(({ key, title, colour }) => {
        const peak = formatCompact(Math.max(0, ...series[key].map(Number)));
        const value = series[key][pointed ?? -1] ?? null;
        const reading = at && [formatTime(at * 1000), reorgs && plural(reorgs, 'reorg')].filter(Boolean).join(' · ');
        return (
          <figure key={key}>
            <figcaption className="row spread">
              {title}
              <span className="figure faint">
                {reading ?? 'Peak'} <strong>{!at ? peak : value === null ? '–' : formatCompact(value)}</strong>
              </span>
            </figcaption>
            <Chart
              label={`${title} over time, with a peak of ${peak}`}
              at={series.at}
              values={series[key]}
              marks={series.reorgs.map((one) => one.at)}
              colour={colour}
              onPoint={setPointed}
            />
          </figure>
        );
      })}
    </div>
  );
}

export function History({ name }: { name: string }) {
  const [range, setRange] = useState<Range>('15m');
  const history = useOperation('pipelineHistory', { name, range }, { everyMs: REFRESH_MS, keepPrevious: true });
  const reorgs = reorgsIn(history.data?.reorgs ?? []);
  const actions = (
    <>
      {reorgs > 0 && <span className="reorg-key">{plural(reorgs, 'reorg')}</span>}
      <Segmented label="Range of time" options={RANGES} value={range} onChange={setRange} />
    </>
  );
  return (
    <Card flush title="History" actions={actions}>
      <Loaded query={history}>{(whole) => <Charts whole={whole} />}</Loaded>
    </Card>
  );
}
