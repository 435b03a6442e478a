import { Pause, Play, Square } from 'lucide-react';
import { Badge, type Tone } from '../ui/badge.tsx';
import { capitalized } from '../ui/labels.ts';
import type { View } from './standing.ts';

const ICONS = { ACTIVE: Play, PAUSED: Pause, INACTIVE: Square };
const TONES = { STARTING: 'accent', RUNNING: 'success', FAILING: 'danger', TERMINATED: 'neutral' } as const;

export function DesiredStatus({ view: { status } }: { view: View }) {
  const Icon = ICONS[status];
  return (
    <span className="desired" title="Desired status">
      <Icon />
      {capitalized(status.toLowerCase())}
    </span>
  );
}

export function ExecutionStatus({ view: { execution_status, errors } }: { view: View }) {
  const tone: Tone = errors.length > 0 ? 'danger' : TONES[execution_status];
  return (
    <Badge dot tone={tone} title="Execution status">
      {capitalized(execution_status.toLowerCase())}
    </Badge>
  );
}
