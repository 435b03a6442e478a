import { memo } from 'react';

const [WIDTH, HEIGHT, MARGIN] = [112, 26, 2];
const FLOOR = HEIGHT - MARGIN;

/** The line begins at the first value. A later gap is drawn as zero. */
export const Sparkline = memo(({ values = [] }: { values?: readonly (number | null)[] }) => {
  const first = values.findIndex((value) => value !== null);
  const most = Math.max(0, ...values.map(Number)) || 1;
  const points = values
    .map((value, at) => [(at * WIDTH) / (values.length - 1), FLOOR - (Number(value) / most) * (FLOOR - MARGIN)])
    .map((point) => point.map((part) => part.toFixed(1)))
    .slice(first);
  return (
    <svg className="sparkline" width={WIDTH} height={HEIGHT} aria-hidden="true">
      <line x1={0} x2={WIDTH} y1={FLOOR} y2={FLOOR} />
      {first >= 0 && (
        <>
          <polygon points={`${points[0]?.[0]},${FLOOR} ${points.join(' ')} ${WIDTH},${FLOOR}`} />
          <polyline points={points.join(' ')} />
        </>
      )}
    </svg>
  );
});
