import { memo } from 'react';

const [WIDTH, HEIGHT, MARGIN] = [112, 26, 2];

/** A gap in the values is drawn as zero. */
export const Sparkline = memo(({ values = [] }: { values?: readonly (number | null)[] }) => {
  const floor = HEIGHT - MARGIN;
  const most = Math.max(0, ...values.map(Number));
  const line = values
    .map((value, at) => [(at * WIDTH) / (values.length - 1), floor - (Number(value) / most) * (floor - MARGIN)])
    .map((point) => point.map((part) => part.toFixed(1)))
    .join(' ');
  return (
    <svg className="sparkline" width={WIDTH} height={HEIGHT} aria-hidden="true">
      {most > 0 && values.length > 1 ? (
        <>
          <polygon points={`0,${floor} ${line} ${WIDTH},${floor}`} />
          <polyline points={line} />
        </>
      ) : (
        <line x1={0} x2={WIDTH} y1={floor} y2={floor} />
      )}
    </svg>
  );
});
