import '@xyflow/react/dist/base.css';
import {
  type Edge,
  Handle,
  type Node,
  type NodeProps,
  Panel,
  Position,
  ReactFlow,
  useReactFlow,
  useViewportStore,
} from '@xyflow/react';
import { Maximize, Minus, Plus } from 'lucide-react';
import { useEffect } from 'react';
import { textOf } from '../../src/base/text.ts';
import { plural } from '../../src/base/units.ts';
import { NODE_SIZE, type Point } from '../graph/layout.ts';
import { NodeCard } from '../graph/node-card.tsx';
import { placesOf, useIsDownward } from '../graph/placing.ts';
import { IconButton } from '../ui/button.tsx';
import { labelOf } from '../ui/labels.ts';
import { FirstSource } from './adding.tsx';
import { useBench } from './context.ts';
import { type DraftNode, idOf, isAt, KINDS, nameOf } from './types.ts';

type CardNode = Node<{ node: DraftNode; problems: number }, 'card'>;

const FIT = { padding: '28px', maxZoom: 1 } as const;

/** A query names its own inputs. */
const takesEdge = ({ section, type }: DraftNode): boolean =>
  section !== 'sources' && type !== 'sql' && type !== 'dynamic_table';

function detailOf({ section, type, fields }: DraftNode): string {
  if (section === 'sources')
    return fields.event ? `${textOf(fields.event).split('(')[0]} events` : textOf(fields.dataset_name ?? type);
  const place = fields.table ?? fields.topic ?? fields.index ?? fields.bucket ?? fields.path;
  return [labelOf(type), textOf(place)].filter(Boolean).join(' · ');
}

function Card({ data: { node, problems }, selected }: NodeProps<CardNode>) {
  const [inlet, outlet] = useIsDownward() ? [Position.Top, Position.Bottom] : [Position.Left, Position.Right];
  const flag = problems > 0 ? { tone: 'danger' as const, text: plural(problems, 'problem') } : undefined;
  return (
    <NodeCard
      kind={KINDS[node.section]}
      type={node.type}
      name={node.name}
      detail={detailOf(node)}
      selected={selected}
      flag={flag}
    >
      {node.section !== 'sources' && <Handle type="target" position={inlet} isConnectable={takesEdge(node)} />}
      {node.section !== 'sinks' && <Handle type="source" position={outlet} />}
    </NodeCard>
  );
}

const NODE_TYPES = { card: Card };

/** Keeps all in view as the graph or the window changes. */
function Zooming({ shape }: { shape: string }) {
  const { fitView, zoomIn, zoomOut } = useReactFlow();
  const size = useViewportStore(({ width, height }) => `${width} ${height}`);
  // biome-ignore lint/correctness/useExhaustiveDependencies: they are the reasons to fit again.
  useEffect(() => void fitView(FIT), [fitView, shape, size]);
  return (
    <Panel position="bottom-right" className="builder-zoom">
      <IconButton small label="Zoom out" icon={Minus} onClick={() => void zoomOut()} />
      <IconButton small label="Zoom in" icon={Plus} onClick={() => void zoomIn()} />
      <IconButton small label="Show all" icon={Maximize} onClick={() => void fitView(FIT)} />
    </Panel>
  );
}

export function Canvas({ isFrozen }: { isFrozen: boolean }) {
  const { draft, outline, problems, selected, select } = useBench();
  const isDownward = useIsDownward();
  if (outline.nodes.length === 0) return <div className="builder-canvas">{!isFrozen && <FirstSource />}</div>;

  const byId = new Map(outline.nodes.map((node) => [idOf(node), node]));
  const links = outline.nodes.flatMap((node) =>
    node.inputs.map((name) => ({ from: idOf({ section: 'sources', name }), to: idOf(node) })),
  );
  const places = placesOf([...byId.keys()], links, isDownward);
  const nodes = [...byId].map(([id, node]): CardNode => {
    const own = problems.filter((problem) => isAt(problem, node)).length;
    return {
      id,
      type: 'card',
      position: places.get(id) as Point,
      measured: NODE_SIZE,
      selected: node === selected,
      data: { node, problems: own },
      ariaRole: 'button',
      ariaLabel: `${KINDS[node.section]} ${node.name}${own > 0 ? `, ${plural(own, 'problem')}` : ''}`,
    };
  });
  const edges = links.map(({ from, to }): Edge => ({ id: JSON.stringify([from, to]), source: from, target: to }));

  return (
    <div className="builder-canvas dotted" inert={isFrozen}>
      <ReactFlow
        key={String(isDownward)}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        nodesDraggable={false}
        edgesFocusable={false}
        deleteKeyCode={null}
        multiSelectionKeyCode={null}
        selectionKeyCode={null}
        panActivationKeyCode={null}
        minZoom={0.15}
        proOptions={{ hideAttribution: true }}
        onNodesChange={(changes) => {
          const selections = [...changes].filter((change) => change.type === 'select');
          if (selections.length > 0) select(byId.get(selections.find((one) => one.selected)?.id ?? ''));
        }}
        onConnect={({ source, target }) => {
          const [from, to] = [byId.get(source), byId.get(target)];
          if (from && to && from !== to && takesEdge(to))
            void draft.edit({ kind: 'set', node: nameOf(to), key: 'from', value: from.name });
        }}
      >
        <Zooming shape={JSON.stringify([...places])} />
      </ReactFlow>
    </div>
  );
}
