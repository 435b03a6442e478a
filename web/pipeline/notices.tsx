import { Hourglass } from 'lucide-react';
import { useAction } from '../api/hooks.ts';
import { addressOf, type View } from '../pipelines/standing.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { Ago } from '../ui/ago.tsx';
import { Progress } from '../ui/badge.tsx';
import { Button, LinkButton } from '../ui/button.tsx';
import { Notice } from '../ui/states.tsx';

/** Where a cause that speaks of one of these is mended. */
const PLACES = [
  { about: /\bsecret\b/i, label: 'Secrets', href: '/settings/secrets' },
  { about: /\bendpoints?\b/i, label: 'Chains', href: '/chains' },
];

function Request({ name, request }: { name: string; request: NonNullable<View['request']> }) {
  const cancel = useAction('cancelUpdate', { done: `Cancelled. ${name} stays as it was.` });
  const button = (
    <Button small busy={cancel.isPending} disabled={useReadOnly()} onClick={() => cancel.mutate({ name })}>
      Cancel request
    </Button>
  );
  return (
    <Notice tone="accent" icon={Hourglass} title={`A request is in flight: ${request.kind}`} actions={button}>
      Accepted <Ago at={request.accepted_at} />, and now {request.doing}.
      <div className="request-progress">
        <Progress label="Progress of the request" fraction={request.percent / 100} />
        <span className="figure">{request.percent}%</span>
      </div>
    </Notice>
  );
}

function Failure({ view, error: { message, hint, since } }: { view: View; error: View['errors'][number] }) {
  const places = PLACES.filter(({ about }) => about.test(`${message} ${hint}`));
  const links = [...places, { label: 'Logs', href: addressOf(view.name, 'logs') }].map(({ label, href }) => (
    <LinkButton key={href} small href={href}>
      {label}
    </LinkButton>
  ));
  return (
    <Notice tone="danger" title={message} actions={links}>
      {hint && <p className="failure-hint">{hint}</p>}
      {/* Text that ticks would have a screen reader repeat the whole alert. */}
      <p aria-live="off">
        This began <Ago at={since} />.{' '}
        {view.status === 'ACTIVE' ? 'It keeps trying.' : 'Once that is mended, Start goes on from where it stopped.'}
      </p>
    </Notice>
  );
}

export function Notices({ view }: { view: View }) {
  return (
    <>
      {view.request && <Request name={view.name} request={view.request} />}
      {view.errors.map((error) => (
        <Failure key={error.message} view={view} error={error} />
      ))}
    </>
  );
}
