import './settings.css';
import { useLocation } from 'wouter';
import { useReadOnly } from '../sign-in/signing.ts';
import { Page } from '../ui/page.tsx';
import { Notice } from '../ui/states.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { Notifications } from './notifications.tsx';
import { Secrets } from './secrets.tsx';
import { Server } from './server.tsx';
import { Tokens } from './tokens.tsx';

const TABS = [
  { id: 'secrets', label: 'Secrets', Panel: Secrets },
  { id: 'tokens', label: 'Tokens', Panel: Tokens },
  { id: 'notifications', label: 'Notifications', Panel: Notifications },
  { id: 'server', label: 'Server', Panel: Server },
] as const;

export default function Settings() {
  const [path, go] = useLocation();
  const { id, Panel } = TABS.find((tab) => path === `/${tab.id}`) ?? TABS[0];
  const readOnly = useReadOnly();
  return (
    <Page title="Settings">
      {readOnly && <Notice title="You are signed in with a read-only token, so nothing here can be changed." />}
      <Tabs label="Settings" options={TABS} value={id} onChange={(tab) => go(`/${tab}`)}>
        <fieldset className="stack" disabled={readOnly}>
          <Panel />
        </fieldset>
      </Tabs>
    </Page>
  );
}
