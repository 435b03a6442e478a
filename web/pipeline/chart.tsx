import 'uplot/dist/uPlot.min.css';
import { useEffect, useEffectEvent, useRef } from 'react';
import uPlot from 'uplot';
import { shownTheme } from '../shell/theme.tsx';
import { formatCompact } from '../ui/format.ts';
import { useStore } from '../ui/store.ts';
import { useWidth } from '../ui/use-width.ts';

const HEIGHT = 176;
const DAY_SECONDS = 86_400;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

interface ChartProps {
  label: string;
  /** In epoch seconds, as the marks are. */
  at: number[];
  values: (number | null)[];
  marks: number[];
  /** A design token. */
  colour: string;
  /** Gets the index of the point under the pointer, on this chart or its neighbour. */
  onPoint(index: number | null): void;
}

/** A canvas cannot read design tokens, so an element works each one out. */
function resolve(element: HTMLElement, token: string): string {
  element.style.color = `var(${token})`;
  return getComputedStyle(element).color;
}

function tickOf(seconds: number, step: number): string {
  const at = new Date(seconds * 1000);
  if (step >= DAY_SECONDS) return at.toLocaleDateString(undefined, { month: 'short', day: 'numeric' });
  const [weekday, second] = [step > DAY_SECONDS / 4 ? 'short' : undefined, step < 60 ? '2-digit' : undefined] as const;
  return at.toLocaleTimeString(undefined, { weekday, hour: '2-digit', minute: '2-digit', second, hourCycle: 'h23' });
}

/** A value with a gap on each side makes no line, so it is drawn as a dot. */
const lonePoints = (values: ArrayLike<number | null | undefined>): number[] =>
  Array.from(values).flatMap((value, at) =>
    value !== null && (values[at - 1] ?? values[at + 1] ?? null) === null ? at : [],
  );

function drawMarks(plot: uPlot, marks: number[], colour: string): void {
  const { ctx, bbox } = plot;
  const size = 4 * uPlot.pxRatio;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, lineWidth: uPlot.pxRatio });
  ctx.setLineDash([size, size]);
  for (const mark of marks) {
    const x = Math.round(plot.valToPos(mark, 'x', true)) + 0.5;
    ctx.globalAlpha = 0.45;
    ctx.stroke(new Path2D(`M${x},${bbox.top} v${bbox.height}`));
    ctx.globalAlpha = 1;
    ctx.fill(new Path2D(`M${x},${bbox.top} l${size},${-1.5 * size} h${-2 * size} z`));
  }
  ctx.restore();
}

export function Chart({ label, at, values, marks, colour, onPoint }: ChartProps) {
  const [ref, width] = useWidth();
  const plot = useRef<uPlot>(null);
  const theme = useStore(shownTheme);
  const point = useEffectEvent(onPoint);
  const current = useEffectEvent(() => ({ data: [at, values] as uPlot.AlignedData, marks }));

  // biome-ignore lint/correctness/useExhaustiveDependencies: the theme decides what each token resolves to.
  useEffect(() => {
    const parent = ref.current;
    if (!parent || width === 0) return;
    const [line, text, grid, warning] = [colour, '--faint', '--border', '--warning'].map((one) => resolve(parent, one));
    const axis = { stroke: text, font: '11px Inter, sans-serif', ticks: { show: false } };
    const fill = `color-mix(in srgb, ${line} 12%, transparent)`;
    const made = new uPlot(
      {
        width,
        height: HEIGHT,
        padding: [12, 30, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false }, sync: { key: 'history' } },
        scales: { y: { range: (_, __, most) => [0, Math.max(most * 1.1, 2)] } },
        series: [
          {},
          {
            stroke: line,
            fill,
            width: 1.5,
            points: { show: false, filter: () => lonePoints(current().data[1] ?? []), fill: line },
          },
        ],
        axes: [
          {
            ...axis,
            size: 28,
            space: 84,
            grid: { show: false },
            values: (_, ticks, _a, _b, step) => ticks.map((one) => tickOf(one, step)),
          },
          {
            ...axis,
            size: 48,
            incrs: WHOLE_STEPS,
            grid: { stroke: grid, width: 1 },
            values: (_, ticks) => ticks.map(formatCompact),
          },
        ],
        hooks: {
          draw: [(self) => drawMarks(self, current().marks, warning as string)],
          setCursor: [(self) => point(self.cursor.idx ?? null)],
        },
      },
      current().data,
      parent,
    );
    plot.current = made;
    return () => made.destroy();
  }, [width, colour, theme]);

  useEffect(() => plot.current?.setData([at, values]), [at, values]);

  return <div ref={ref} className="chart" style={{ height: HEIGHT }} role="img" aria-label={label} />;
}
