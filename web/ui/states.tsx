import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, CircleCheck, Info, type LucideIcon, RotateCw, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { ApiError } from '../api/client.ts';
import type { Tone } from './badge.tsx';
import { Button } from './button.tsx';

const ICONS = { neutral: Info, accent: Info, success: CircleCheck, warning: TriangleAlert, danger: CircleAlert };

interface NoticeProps {
  tone?: Tone;
  icon?: LucideIcon;
  title: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone = 'neutral', icon: Icon = ICONS[tone], title, actions, children }: NoticeProps) {
  return (
    <div className="notice" data-tone={tone} role={tone === 'danger' ? 'alert' : 'status'}>
      <Icon />
      <div className="notice-text">
        <strong>{title}</strong>
        {children && <div>{children}</div>}
      </div>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

interface ErrorProps {
  error: { message: string; hint?: string | null };
  retry?(): void;
}

export function ErrorNotice({ error, retry }: ErrorProps) {
  const again = retry && (
    <Button small icon={RotateCw} onClick={() => retry()}>
      Try again
    </Button>
  );
  return (
    <Notice tone="danger" title={error.message} actions={again}>
      {error.hint}
    </Notice>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, actions, children }: EmptyProps) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h3>{title}</h3>
      {children && <div className="muted">{children}</div>}
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
      <span />
    </div>
  );
}

interface LoadedProps<Data> {
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}

const isOutage = (error: Error): boolean => error instanceof ApiError && error.status === 0;

/** What was last read stays in view under a later error. The shell tells of an outage, once for the whole page. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  const { data, error, refetch } = query;
  if (data === undefined) return error ? <ErrorNotice error={error} retry={refetch} /> : <Loading />;
  return (
    <>
      {error && !isOutage(error) && <ErrorNotice error={error} retry={refetch} />}
      {children(data)}
    </>
  );
}
