import './node-card.css';
import { Blocks, Braces, Code, Database, FileText, Gauge, type LucideIcon, Send, Table2, Webhook } from 'lucide-react';
import type { ReactNode } from 'react';
import { NODE_SIZE } from './layout.ts';

type NodeKind = 'source' | 'transform' | 'sink';

const KIND_ICONS = { source: Blocks, transform: Code, sink: Database };
const TYPE_ICONS: Record<string, LucideIcon> = {
  handler: Webhook,
  webhook: Webhook,
  script: Braces,
  dynamic_table: Table2,
  throttle: Gauge,
  file: FileText,
  kafka: Send,
  sqs: Send,
};

interface NodeCardProps {
  kind: NodeKind;
  type: string;
  name: string;
  /** The second line; by default the type. */
  detail?: string | null;
  selected?: boolean;
  /** A label on its top edge, whose colour its border takes. */
  flag?: { tone: 'warning' | 'danger'; text: string };
  children?: ReactNode;
}

/** How a node looks, in a pipeline's graph and on the builder's canvas. */
export function NodeCard({ kind, type, name, detail, selected, flag, children }: NodeCardProps) {
  const Icon = Object.hasOwn(TYPE_ICONS, type) ? (TYPE_ICONS[type] as LucideIcon) : KIND_ICONS[kind];
  return (
    <span className="node" style={NODE_SIZE} data-kind={kind} data-tone={flag?.tone} data-selected={selected}>
      <span className="node-icon">
        <Icon />
      </span>
      <span className="node-text">
        <strong title={name}>{name}</strong>
        <span title={detail ?? undefined}>{detail || type}</span>
      </span>
      {flag && <span className="node-flag">{flag.text}</span>}
      {children}
    </span>
  );
}
