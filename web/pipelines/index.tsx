import './pipelines.css';
import { Plus, SearchX, Workflow } from 'lucide-react';
import { useState } from 'react';
import { sumOf } from '../../src/base/lists.ts';
import { useOperation } from '../api/hooks.ts';
import { LinkButton, Snippet } from '../ui/button.tsx';
import { SearchInput } from '../ui/field.tsx';
import { formatCompact, formatNumber } from '../ui/format.ts';
import { Card, Page, Stat, Stats } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Segmented } from '../ui/tabs.tsx';
import { PipelineTable } from './pipeline-table.tsx';
import { backfillsOf, byAttention, concernOf, LIVE_MS, lagOf, type View } from './standing.ts';

const FILTERS = {
  All: () => true,
  Attention: (view: View) => concernOf(view) !== null,
  Active: (view: View) => view.status === 'ACTIVE',
  'At rest': (view: View) => view.status !== 'ACTIVE',
};

type Filter = keyof typeof FILTERS;

const newPipeline = (
  <LinkButton variant="primary" icon={Plus} href="/builder">
    New pipeline
  </LinkButton>
);

function Summary({ views }: { views: readonly View[] }) {
  const concerns = views.flatMap((view) => concernOf(view) ?? []);
  const tone = concerns.some(({ tone }) => tone === 'danger') ? 'danger' : concerns[0]?.tone;
  const lags = views.flatMap((view) => (backfillsOf(view).length > 0 ? [] : (lagOf(view) ?? [])));
  const lag = Math.max(0, ...lags);
  return (
    <Stats>
      <Stat label="Running">
        {views.filter((view) => view.execution_status === 'RUNNING').length} <small>of {views.length}</small>
      </Stat>
      <Stat label="Need attention">
        <span className={tone && 'toned'} data-tone={tone}>
          {concerns.length}
        </span>
      </Stat>
      <Stat label="Rate">
        {formatCompact(sumOf(views, (view) => view.rows_per_second))} <small>rows/s</small>
      </Stat>
      <Stat label="Largest live lag">
        {lags.length > 0 ? formatNumber(lag) : '–'} {lags.length > 0 && <small>block{lag === 1 ? '' : 's'}</small>}
      </Stat>
    </Stats>
  );
}

function Listing({ views }: { views: readonly View[] }) {
  const [filter, setFilter] = useState<Filter>('All');
  const [search, setSearch] = useState('');
  const wanted = search.trim().toLowerCase();
  const found = views.filter(({ name, description, worker, chains }) =>
    [name, description, worker, ...chains.map(({ chain }) => chain)].some((text) =>
      text?.toLowerCase().includes(wanted),
    ),
  );
  const shown = found.filter(FILTERS[filter]).sort(byAttention);
  const options = (Object.keys(FILTERS) as Filter[]).map((id) => ({
    id,
    label: id,
    count: found.filter(FILTERS[id]).length,
  }));
  return (
    <>
      <Summary views={views} />
      <div className="row spread">
        <Segmented label="Show" options={options} value={filter} onChange={setFilter} />
        <SearchInput label="Find a pipeline" value={search} onChange={(event) => setSearch(event.target.value)} />
      </div>
      <Card flush>
        {shown.length > 0 ? (
          <PipelineTable views={shown} />
        ) : (
          <Empty
            icon={SearchX}
            title={filter === 'Attention' && !wanted ? 'Nothing needs attention' : 'No pipeline matches'}
          />
        )}
      </Card>
    </>
  );
}

function NoPipelines() {
  return (
    <Card>
      <Empty icon={Workflow} title="No pipelines yet" actions={newPipeline}>
        <div className="stack">
          <p>A pipeline streams a chain’s data into your database. Build one here, or apply a file:</p>
          <Snippet text="chainmirror pipeline apply pipeline.yaml" />
        </div>
      </Empty>
    </Card>
  );
}

export default function Pipelines() {
  const list = useOperation('listPipelines', {}, { everyMs: LIVE_MS });
  return (
    <Page title="Pipelines" actions={list.data?.length !== 0 && newPipeline}>
      <Loaded query={list}>{(views) => (views.length > 0 ? <Listing views={views} /> : <NoPipelines />)}</Loaded>
    </Page>
  );
}
