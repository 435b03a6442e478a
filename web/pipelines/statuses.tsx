import { Pause, Play, Square } from 'lucide-react';
import { Badge, type Tone } from '../ui/badge.tsx';
import type { View } from './standing.ts';

const ICONS = { ACTIVE: Play, PAUSED: Pause, INACTIVE: Square };
const TONES = { STARTING: 'accent', RUNNING: 'success', FAILING: 'danger', TERMINATED: 'neutral' } as const;

const capitalised = (word: string): string => word.charAt(0) + word.slice(1).toLowerCase();

export function DesiredStatus({ view: { status } }: { view: View }) {
  const Icon = ICONS[status];
  return (
    <span className="desired" title="Desired status">
      <Icon />
      {capitalised(status)}
    </span>
  );
}

export function ExecutionStatus({ view: { execution_status, errors } }: { view: View }) {
  const tone: Tone = errors.length > 0 ? 'danger' : TONES[execution_status];
  return (
    <Badge dot tone={tone} title="Execution status">
      {capitalised(execution_status)}
    </Badge>
  );
}
