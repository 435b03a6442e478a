import type { ReactNode } from 'react';

export type Tone = 'neutral' | 'accent' | 'success' | 'warning' | 'danger';

interface BadgeProps {
  tone?: Tone;
  dot?: boolean;
  title?: string;
  children: ReactNode;
}

export function Badge({ tone = 'neutral', dot, title, children }: BadgeProps) {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {dot && <span className="dot" />}
      {children}
    </span>
  );
}

export function Progress({ label, fraction }: { label: string; fraction: number }) {
  return <progress className="progress" data-tone="accent" aria-label={label} value={fraction} />;
}
