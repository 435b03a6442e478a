import { Link } from 'wouter';

const NAMED_MAX = 3;

/** Links to the first few of some pipelines. */
export function UsedBy({ pipelines }: { pipelines: readonly string[] }) {
  if (pipelines.length === 0) return <span className="faint">No pipeline</span>;
  return (
    <span>
      {pipelines.slice(0, NAMED_MAX).map((name, index) => (
        <span key={name}>
          {index > 0 && ', '}
          <Link href={`~/pipelines/${name}`}>{name}</Link>
        </span>
      ))}
      {pipelines.length > NAMED_MAX && <span className="muted"> and {pipelines.length - NAMED_MAX} more</span>}
    </span>
  );
}
