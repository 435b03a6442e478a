import { Compass } from 'lucide-react';
import { lazy } from 'react';
import { Route, Switch } from 'wouter';
import { connection } from '../api/connection.ts';
import Pipelines from '../pipelines/index.tsx';
import SignIn from '../sign-in/index.tsx';
import { LinkButton } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { Empty } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { Shell } from './shell.tsx';

const Pipeline = lazy(() => import('../pipeline/index.tsx'));
const Builder = lazy(() => import('../builder/index.tsx'));
const Chains = lazy(() => import('../chains/index.tsx'));
const Workers = lazy(() => import('../workers/index.tsx'));
const Settings = lazy(() => import('../settings/index.tsx'));

export function App() {
  if (useStore(connection) === 'signed out') return <SignIn />;
  return (
    <Shell>
      <Switch>
        <Route path="/" component={Pipelines} />
        <Route path="/pipelines" component={Pipelines} />
        <Route path="/pipelines/:name/:tab?" component={Pipeline} />
        <Route path="/builder" nest component={Builder} />
        <Route path="/chains" nest component={Chains} />
        <Route path="/workers" component={Workers} />
        <Route path="/settings" nest component={Settings} />
        <Route>
          <Page title="Not found">
            <Empty
              icon={Compass}
              title="No page has this address"
              actions={<LinkButton href="/">Pipelines</LinkButton>}
            />
          </Page>
        </Route>
      </Switch>
    </Shell>
  );
}
