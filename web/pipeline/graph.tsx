import { Gauge } from 'lucide-react';
import { Link } from 'wouter';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { labelOf } from '../builder/words.ts';
import { layOut, NODE_SIZE, type Point } from '../graph/layout.ts';
import { NodeCard } from '../graph/node-card.tsx';
import { addressOf, isUp, LIVE_MS, type View } from '../pipelines/standing.ts';
import { formatCompact } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { useWidth } from '../ui/use-width.ts';

const MARGIN = 28;
/** A wider graph scrolls, so that its names can still be read. */
const ZOOM_MIN = 0.75;
const BOTTLENECK = { tone: 'warning', text: 'Bottleneck' } as const;

type Shape = OutputOf<'pipelineGraph'>;

interface GraphProps {
  view: View;
  selected?: string;
}

export const useGraph = (name: string) => useOperation('pipelineGraph', { name }, { everyMs: LIVE_MS });

const detailOf = ({ kind, type, detail }: Shape['nodes'][number]): string | null =>
  kind === 'source' ? detail : [labelOf(type), detail].filter(Boolean).join(' · ');

function Drawing({ view, selected, shape: { nodes, edges, bottleneck } }: GraphProps & { shape: Shape }) {
  const [ref, room] = useWidth();
  const places = layOut(
    nodes.map(({ name }) => name),
    edges,
  );
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + NODE_SIZE.width;
  const height = Math.max(...[...places.values()].map(({ y }) => y)) + NODE_SIZE.height;
  const zoom = Math.min(1, Math.max(ZOOM_MIN, room / (width + 2 * MARGIN)));
  const lines = edges.map(({ from, to, rows_per_second }) => {
    const [a, b] = [places.get(from) as Point, places.get(to) as Point];
    const [x1, y1, x2, y2] = [a.x + NODE_SIZE.width, a.y + NODE_SIZE.height / 2, b.x, b.y + NODE_SIZE.height / 2];
    const x = (x1 + x2) / 2;
    const path = `M${x1},${y1} C${x},${y1} ${x},${y2} ${x2},${y2}`;
    return { id: `${from} to ${to}`, path, x, y: (y1 + y2) / 2, rate: isUp(view) ? rows_per_second : null };
  });
  return (
    <div ref={ref} className="graph dotted">
      <div style={{ width, height, zoom, padding: MARGIN }}>
        <div>
          <svg width={width} height={height} aria-hidden="true">
            {lines.map(({ id, path, rate }) => (
              <path key={id} d={path} data-flowing={Boolean(rate)} />
            ))}
          </svg>
          {nodes.map((node) => (
            <Link
              key={node.name}
              href={`${addressOf(view.name, 'rows')}?${new URLSearchParams({ node: node.name })}`}
              aria-current={node.name === selected}
              style={{ left: places.get(node.name)?.x, top: places.get(node.name)?.y }}
            >
              <NodeCard
                {...node}
                detail={detailOf(node)}
                selected={node.name === selected}
                flag={node.name === bottleneck?.node ? BOTTLENECK : undefined}
              />
            </Link>
          ))}
          {lines.map(
            ({ id, x, y, rate }) =>
              rate !== null && (
                <span key={id} className="graph-rate figure" style={{ left: x, top: y }} title={`Rows a second, ${id}`}>
                  <span className="unseen">{id}: </span>
                  {formatCompact(rate)}/s
                </span>
              ),
          )}
        </div>
      </div>
    </div>
  );
}

/** Each node is a link to its live rows. */
export function Graph({ view, selected }: GraphProps) {
  const graph = useGraph(view.name);
  const bottleneck = graph.data?.bottleneck;
  return (
    <Card flush>
      <section aria-label="Graph">
        <Loaded query={graph}>{(shape) => <Drawing view={view} selected={selected} shape={shape} />}</Loaded>
        {bottleneck && (
          <p className="graph-note">
            <Gauge />
            <span>
              <strong>The bottleneck is {bottleneck.node}.</strong> {bottleneck.reason}
            </span>
          </p>
        )}
      </section>
    </Card>
  );
}
