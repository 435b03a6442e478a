import './shell.css';
import { Activity, Blocks, Server, Settings, WifiOff, Workflow } from 'lucide-react';
import { type ReactNode, Suspense, useEffect, useRef } from 'react';
import { Link, useLocation } from 'wouter';
import { call } from '../api/client.ts';
import { connection } from '../api/connection.ts';
import { useOperation } from '../api/hooks.ts';
import { Account } from '../sign-in/account.tsx';
import { Loading } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { Toasts } from '../ui/toast.tsx';
import { Boundary } from './boundary.tsx';
import logo from './logo.svg';
import { ThemeSwitch } from './theme.tsx';

const HEARTBEAT_MS = 3000;
const SILENCE_MS_MAX = 10_000;

const SECTIONS = [
  { id: 'pipelines', href: '/', label: 'Pipelines', icon: Activity },
  { id: 'builder', href: '/builder', label: 'Builder', icon: Workflow },
  { id: 'chains', href: '/chains', label: 'Chains', icon: Blocks },
  { id: 'workers', href: '/workers', label: 'Workers', icon: Server },
  { id: 'settings', href: '/settings', label: 'Settings', icon: Settings },
];

/** Each call notes whether the server answered. This makes one on pages that read nothing by themselves. */
function useHeartbeat(): void {
  useEffect(() => {
    const timer = setInterval(() => {
      if (!document.hidden) call('serverStatus', {}, AbortSignal.timeout(SILENCE_MS_MAX)).catch(() => undefined);
    }, HEARTBEAT_MS);
    return () => clearInterval(timer);
  }, []);
}

export function Shell({ children }: { children: ReactNode }) {
  const [, first, subject] = useLocation()[0].split('/');
  const section = first || 'pipelines';
  const page = section === 'pipelines' ? `${section}/${subject}` : section;
  const main = useRef<HTMLElement>(null);
  const lastPage = useRef(page);
  useHeartbeat();
  const isCluster = Boolean(useOperation('serverStatus', {}).data?.cluster);
  useEffect(() => {
    if (lastPage.current === page) return;
    lastPage.current = page;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);

  return (
    <div className="shell">
      <a className="skip button secondary" href="#main">
        Skip to the page
      </a>
      <header className="side">
        <Link className="brand" href="/">
          <img src={logo} alt="" width={22} height={22} />
          Chainmirror
        </Link>
        <nav aria-label="Sections">
          {SECTIONS.filter(({ id }) => isCluster || id !== 'workers').map(({ id, href, label, icon: Icon }) => (
            <Link key={id} href={href} aria-current={id === section ? 'page' : undefined}>
              <Icon />
              {label}
            </Link>
          ))}
        </nav>
        <div className="side-foot">
          <ThemeSwitch />
          <Account />
        </div>
      </header>
      <main ref={main} id="main" tabIndex={-1}>
        {useStore(connection) === 'down' && (
          <div className="disconnected" role="alert">
            <WifiOff />
            <p>
              <strong>The server does not answer.</strong> This is what was last known. Trying again…
            </p>
          </div>
        )}
        <Boundary key={page}>
          <Suspense fallback={<Loading />}>{children}</Suspense>
        </Boundary>
      </main>
      <Toasts />
    </div>
  );
}
