import { Gauge } from 'lucide-react';
import { Link } from 'wouter';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { NODE_SIZE, nodeId, type Point } from '../graph/layout.ts';
import { NodeCard } from '../graph/node-card.tsx';
import { placesOf, useIsDownward } from '../graph/placing.ts';
import { addressOf, isUp, LIVE_MS, type View } from '../pipelines/standing.ts';
import { formatCompact } from '../ui/format.ts';
import { labelOf } from '../ui/labels.ts';
import { Card } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { useWidth } from '../ui/use-width.ts';

const MARGIN = 28;
/** A wider graph scrolls, so that its names can still be read. */
const ZOOM_MIN = 0.7;
const BOTTLENECK = { tone: 'warning', text: 'Bottleneck' } as const;

type Shape = OutputOf<'pipelineGraph'>;

interface GraphProps {
  view: View;
  selected?: string;
}

export const useGraph = (name: string) => useOperation('pipelineGraph', { name }, { everyMs: LIVE_MS });

const detailOf = ({ kind, type, detail }: Shape['nodes'][number]): string | null =>
  kind === 'source' ? detail : [labelOf(type), detail].filter(Boolean).join(' · ');

const idOfNode = ({ name, kind }: Shape['nodes'][number]): string => nodeId(name, kind === 'sink');

const linkOf = ({ from, to, to_sink }: Shape['edges'][number]) => ({
  from: nodeId(from, false),
  to: nodeId(to, to_sink),
});

/** The line from one node to another, and its middle. */
function curveOf(a: Point, b: Point, isDownward: boolean): Point & { path: string } {
  const { width, height } = NODE_SIZE;
  const [x1, y1, x2, y2] = isDownward
    ? [a.x + width / 2, a.y + height, b.x + width / 2, b.y]
    : [a.x + width, a.y + height / 2, b.x, b.y + height / 2];
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  const bends = isDownward ? `${x1},${y} ${x2},${y}` : `${x},${y1} ${x},${y2}`;
  return { x, y, path: `M${x1},${y1} C${bends} ${x2},${y2}` };
}

function Drawing({ view, selected, shape: { nodes, edges, bottleneck } }: GraphProps & { shape: Shape }) {
  const [ref, room] = useWidth();
  const isDownward = useIsDownward();
  const margin = isDownward ? MARGIN / 2 : MARGIN;
  const places = placesOf(nodes.map(idOfNode), edges.map(linkOf), isDownward);
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + NODE_SIZE.width;
  const height = Math.max(...[...places.values()].map(({ y }) => y)) + NODE_SIZE.height;
  const zoom = Math.min(1, Math.max(ZOOM_MIN, room / (width + 2 * margin)));
  const lines = edges.map((edge) => {
    const { from, to } = linkOf(edge);
    const curve = curveOf(places.get(from) as Point, places.get(to) as Point, isDownward);
    const rate = isUp(view) ? edge.rows_per_second : null;
    return { id: `${from} ${to}`, label: `${edge.from} to ${edge.to}`, ...curve, rate };
  });
  return (
    <div ref={ref} className="graph dotted">
      <div style={{ width, height, zoom, padding: margin }}>
        <div>
          <svg width={width} height={height} aria-hidden="true">
            {lines.map(({ id, path, rate }) => (
              <path key={id} d={path} data-flowing={Boolean(rate)} />
            ))}
          </svg>
          {nodes.map((node) => (
            <Link
              key={idOfNode(node)}
              href={`${addressOf(view.name, 'rows')}?${new URLSearchParams({ node: node.name })}`}
              aria-current={node.name === selected}
              style={{ left: places.get(idOfNode(node))?.x, top: places.get(idOfNode(node))?.y }}
            >
              <NodeCard
                {...node}
                detail={detailOf(node)}
                selected={node.name === selected}
                flag={
                  bottleneck && idOfNode(node) === nodeId(bottleneck.node, bottleneck.is_sink) ? BOTTLENECK : undefined
                }
              />
            </Link>
          ))}
          {lines.map(
            ({ id, label, x, y, rate }) =>
              rate !== null && (
                <span
                  key={id}
                  className="graph-rate figure"
                  style={{ left: x, top: y }}
                  title={`Rows a second, ${label}`}
                >
                  <span className="unseen">{label}: </span>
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
