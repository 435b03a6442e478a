import { Compass, Pencil, SquareTerminal, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { useLocation } from 'wouter';
import { plural } from '../../src/base/units.ts';
import { useOperation } from '../api/hooks.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { LinkButton } from '../ui/button.tsx';
import { Confirm } from '../ui/confirm.tsx';
import { formatNumber } from '../ui/format.ts';
import { Menu } from '../ui/menu.tsx';
import { Page, Stat, Stats } from '../ui/page.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { UsedBy } from '../ui/used-by.tsx';
import { type Chain, ChainDialog, VERIFYING } from './chain-dialog.tsx';
import { Checks } from './checks.tsx';
import { ChainHealth, callsOf, Endpoints } from './endpoints.tsx';
import { Holdings } from './holdings.tsx';

export const POLL_MS = 2000;

function ChainMenu({ chain }: { chain: Chain }) {
  const { name, set_by } = chain;
  const [, go] = useLocation();
  const [opened, open] = useState<'change' | 'remove'>();
  const close = () => open(undefined);
  const disabled = useReadOnly() || set_by === 'variable';
  const items = [
    { label: 'Change endpoints', icon: Pencil, disabled, run: () => open('change') },
    { label: 'Remove', icon: Trash2, danger: true, disabled, run: () => open('remove') },
  ];
  return (
    <>
      <Menu label={`More for ${name}`} items={items} />
      {opened === 'change' && <ChainDialog existing={chain} onClose={close} />}
      {opened === 'remove' && (
        <Confirm
          verb="Remove"
          subject={name}
          operation="removeChain"
          input={{ name }}
          onDone={() => go('/')}
          onClose={close}
        >
          Its endpoints are forgotten. What the lake holds of it stays.
        </Confirm>
      )}
    </>
  );
}

function Standing({ chain }: { chain: Chain }) {
  const { head, final, verify, waived, pipelines } = chain;
  const unread = 'Known once a pipeline reads it';
  return (
    <>
      {waived.length > 0 && (
        <Notice tone="warning" title="Some of its blocks follow other rules, and are not fully proven.">
          Waived: {waived.join(', ')}.
        </Notice>
      )}
      <Stats>
        <Stat label="Head" note={head === null ? unread : 'As last seen'}>
          {head === null ? '–' : formatNumber(head)}
        </Stat>
        <Stat
          label="Final"
          note={
            final === null || head === null ? unread : `${plural(Math.max(0, head - final), 'block')} behind the head`
          }
        >
          {final === null ? '–' : formatNumber(final)}
        </Stat>
        <Stat label="Calls today" note={`${formatNumber(callsOf(chain, 'month'))} this month`}>
          {formatNumber(callsOf(chain, 'day'))}
        </Stat>
        <Stat label="Pipelines" note={pipelines.length > 0 && <UsedBy pipelines={pipelines} />}>
          {formatNumber(pipelines.length)}
        </Stat>
        <Stat label="Verification" note={VERIFYING[verify]}>
          <span className="chains-word">{verify}</span>
        </Stat>
      </Stats>
    </>
  );
}

export function ChainPage({ name }: { name: string }) {
  const chains = useOperation('listChains', {}, { everyMs: POLL_MS });
  const chain = chains.data?.find((one) => one.name === name);
  const actions = chain && (
    <>
      <LinkButton href={`/lake/sql?chain=${name}`} icon={SquareTerminal}>
        SQL console
      </LinkButton>
      <ChainMenu chain={chain} />
    </>
  );
  return (
    <Page
      title={name}
      parent={{ label: 'Chains', href: '~/chains' }}
      badges={chain && <ChainHealth chain={chain} />}
      description={chain?.chain_id ? `Chain id ${chain.chain_id}` : undefined}
      actions={actions}
    >
      <Loaded query={chains}>
        {() =>
          chain ? (
            <>
              <Standing chain={chain} />
              <Endpoints chain={chain} />
              <Holdings chain={chain} />
              <Checks chain={name} />
            </>
          ) : (
            <Empty
              icon={Compass}
              title="No chain of this name has endpoints"
              actions={<LinkButton href="~/chains">Chains</LinkButton>}
            />
          )
        }
      </Loaded>
    </Page>
  );
}
