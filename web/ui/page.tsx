import { ChevronRight } from 'lucide-react';
import { type ReactNode, useEffect, useId } from 'react';
import { Link } from 'wouter';
import { classes } from './format.ts';

interface PageProps {
  title: string;
  parent?: { label: string; href: string };
  badges?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  /** Takes the window's whole width and height, as a canvas needs. */
  fill?: boolean;
  children: ReactNode;
}

export function Page({ title, parent, badges, description, actions, fill, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Chainmirror`;
  }, [title]);
  return (
    <div className={classes('page', fill && 'fill')}>
      <header className="page-head">
        <div className="page-title">
          <div className="row">
            {parent && (
              <Link className="crumb" href={parent.href}>
                {parent.label}
                <ChevronRight />
              </Link>
            )}
            <h1>{title}</h1>
            {badges}
          </div>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  /** No padding, for a table or an editor. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, description, actions, flush, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={title ? id : undefined}>
      {title && (
        <header>
          <div className="card-title">
            <h2 id={id}>{title}</h2>
            {description && <p className="muted">{description}</p>}
          </div>
          {actions && <div className="row">{actions}</div>}
        </header>
      )}
      <div className={flush ? 'card-flush' : 'card-body stack'}>{children}</div>
    </section>
  );
}

export const Stats = ({ children }: { children: ReactNode }) => <dl className="stats">{children}</dl>;

export function Stat({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div className="stat">
      <dt>{label}</dt>
      <dd className="stat-value">{children}</dd>
      {note && <dd className="stat-note">{note}</dd>}
    </div>
  );
}
