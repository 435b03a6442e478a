import './pipeline.css';
import { SearchX } from 'lucide-react';
import { type ComponentType, lazy, Suspense } from 'react';
import { useLocation } from 'wouter';
import { useOperation } from '../api/hooks.ts';
import { addressOf, LIVE_MS, type View } from '../pipelines/standing.ts';
import { DesiredStatus, ExecutionStatus } from '../pipelines/statuses.tsx';
import { LinkButton } from '../ui/button.tsx';
import { Card, Page } from '../ui/page.tsx';
import { Empty, Loaded, Loading } from '../ui/states.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { Actions } from './actions.tsx';
import { Audit } from './audit.tsx';
import { LiveRows } from './live-rows.tsx';
import { Logs } from './logs.tsx';
import { Notices } from './notices.tsx';
import { Overview } from './overview.tsx';
import { SetAside } from './set-aside.tsx';
import { Snapshots } from './snapshots.tsx';

const REQUEST_MS = 500;
const PARENT = { label: 'Pipelines', href: '/' };

const TABS: { id: string; label: string; Panel: ComponentType<{ view: View }> }[] = [
  { id: '', label: 'Overview', Panel: Overview },
  { id: 'rows', label: 'Live rows', Panel: LiveRows },
  { id: 'logs', label: 'Logs', Panel: Logs },
  { id: 'set-aside', label: 'Set aside', Panel: SetAside },
  { id: 'snapshots', label: 'Snapshots', Panel: Snapshots },
  { id: 'versions', label: 'Versions', Panel: lazy(() => import('./versions.tsx')) },
  { id: 'audit', label: 'Audit', Panel: Audit },
];

export default function Pipeline({ params: { name, tab } }: { params: { name: string; tab?: string } }) {
  const [, navigate] = useLocation();
  const status = useOperation(
    'pipelineStatus',
    { name },
    { everyMs: (last) => (last?.request ? REQUEST_MS : LIVE_MS) },
  );
  const view = status.data;
  if (status.error?.status === 404)
    return (
      <Page title={name} parent={PARENT}>
        <Card>
          <Empty icon={SearchX} title="No such pipeline" actions={<LinkButton href="/">All pipelines</LinkButton>}>
            It may have been deleted, or its name mistyped.
          </Empty>
        </Card>
      </Page>
    );

  const { id, Panel } = TABS.find(({ id }) => id === tab) ?? { id: '', Panel: Overview };
  const options = TABS.map((one) => (one.id === 'set-aside' ? { ...one, count: view?.records_set_aside } : one));
  const badges = view && (
    <span className="pipeline-statuses">
      <ExecutionStatus view={view} />
      <DesiredStatus view={view} />
    </span>
  );
  return (
    <Page
      title={name}
      parent={PARENT}
      badges={badges}
      description={view?.description}
      actions={view && <Actions view={view} />}
    >
      <Loaded query={status}>
        {(view) => (
          <>
            <Notices view={view} />
            <Tabs
              label="Parts of the pipeline"
              options={options}
              value={id}
              onChange={(next) => navigate(addressOf(name, next))}
            >
              <Suspense fallback={<Loading />}>
                <Panel view={view} />
              </Suspense>
            </Tabs>
          </>
        )}
      </Loaded>
    </Page>
  );
}
