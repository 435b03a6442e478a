import './chains.css';
import { Blocks, Plus, SquareTerminal } from 'lucide-react';
import { lazy, useState } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { useOperation } from '../api/hooks.ts';
import { useReadOnly } from '../sign-in/signing.ts';
import { Button, LinkButton } from '../ui/button.tsx';
import { formatBytes, formatNumber } from '../ui/format.ts';
import { Card, Page } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { type Column, Table } from '../ui/table.tsx';
import { type Chain, ChainDialog } from './chain-dialog.tsx';
import { ChainPage, POLL_MS } from './chain-page.tsx';
import { CheckStatus } from './checks.tsx';
import { ChainHealth, callsOf } from './endpoints.tsx';
import { bytesOf, LAKE_POLL_MS } from './holdings.tsx';

const Console = lazy(() => import('./console.tsx'));

const block = (number: number | null) => (number === null ? <span className="faint">–</span> : formatNumber(number));

function ChainTable({ chains }: { chains: Chain[] }) {
  const stocks = useOperation('lakeContents', {}, { everyMs: LAKE_POLL_MS }).data ?? [];
  const checks = useOperation('listChecks', {}, { everyMs: LAKE_POLL_MS }).data ?? [];
  const columns: Column<Chain>[] = [
    {
      header: 'Chain',
      cell: ({ name, chain_id }) => (
        <>
          <Link className="chains-link" href={`/${name}`}>
            {name}
          </Link>
          <span className="field-hint nowrap">{chain_id === null ? 'Id not known yet' : `Id ${chain_id}`}</span>
        </>
      ),
    },
    { header: 'Endpoints', cell: (chain) => <ChainHealth chain={chain} /> },
    { header: 'Head', right: true, cell: ({ head }) => block(head) },
    { header: 'Final', right: true, minor: true, cell: ({ final }) => block(final) },
    { header: 'Calls today', right: true, minor: true, cell: (chain) => formatNumber(callsOf(chain, 'day')) },
    {
      header: 'In the lake',
      right: true,
      minor: true,
      cell: ({ name }) => formatBytes(bytesOf(stocks.filter(({ chain }) => chain === name))),
    },
    {
      header: 'Last check',
      right: true,
      minor: true,
      cell({ name }) {
        const last = checks.find(({ chain }) => chain === name);
        return last ? <CheckStatus report={last} /> : <span className="faint">None yet</span>;
      },
    },
  ];
  return <Table label="Chains" columns={columns} rows={chains} rowKey={({ name }) => name} />;
}

function ChainList() {
  const [, go] = useLocation();
  const [isAdding, setAdding] = useState(false);
  const actions = (
    <>
      <LinkButton href="/lake/sql" icon={SquareTerminal}>
        SQL console
      </LinkButton>
      <Button variant="primary" icon={Plus} disabled={useReadOnly()} onClick={() => setAdding(true)}>
        Add a chain
      </Button>
    </>
  );
  return (
    <Page
      title="Chains"
      description="Where blocks come from, what the lake holds of them, and how far that is verified."
      actions={actions}
    >
      <Card flush>
        <Loaded query={useOperation('listChains', {}, { everyMs: POLL_MS })}>
          {(chains) =>
            chains.length > 0 ? (
              <ChainTable chains={chains} />
            ) : (
              <Empty icon={Blocks} title="No chains yet">
                Add one with the URL of any node or provider. Chainmirror calls only the endpoints that you give it.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {isAdding && <ChainDialog onSaved={(name) => go(`/${name}`)} onClose={() => setAdding(false)} />}
    </Page>
  );
}

export default function Chains() {
  return (
    <Switch>
      <Route path="/lake/sql" component={Console} />
      <Route path="/:name">{({ name }) => <ChainPage key={name} name={name} />}</Route>
      <Route component={ChainList} />
    </Switch>
  );
}
