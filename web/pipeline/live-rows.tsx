import { useQuery } from '@tanstack/react-query';
import { CirclePause, Radio, Snowflake } from 'lucide-react';
import { useState } from 'react';
import { useSearchParams } from 'wouter';
import { call } from '../api/client.ts';
import { isUp, LIVE_MS, type View } from '../pipelines/standing.ts';
import { Button } from '../ui/button.tsx';
import { Card } from '../ui/page.tsx';
import { type DataRow, RowsTable } from '../ui/rows-table.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Graph, useGraph } from './graph.tsx';

const ROWS_MAX = 50;

interface Feed {
  cursor: number;
  /** Newest first. */
  rows: DataRow[];
}

function useFeed({ name, version }: View, node: string, isFrozen: boolean) {
  return useQuery({
    queryKey: ['live rows', name, version, node],
    async queryFn({ client, queryKey, signal }): Promise<Feed> {
      const last = client.getQueryData<Feed>(queryKey) ?? { cursor: 0, rows: [] };
      const input = { name, nodes: node, after: last.cursor, limit: ROWS_MAX };
      const { cursor, rows } = await call('inspectPipeline', input, signal);
      return { cursor, rows: [...rows.map(({ row }) => row as DataRow).reverse(), ...last.rows].slice(0, ROWS_MAX) };
    },
    refetchInterval: LIVE_MS,
    enabled: !isFrozen,
    gcTime: 0,
  });
}

function NodeRows({ view, node }: { view: View; node: string }) {
  const [isFrozen, setFrozen] = useState(false);
  const feed = useFeed(view, node, isFrozen);
  const freeze = (
    <Button small icon={isFrozen ? Radio : Snowflake} onClick={() => setFrozen(!isFrozen)}>
      {isFrozen ? 'Follow' : 'Freeze'}
    </Button>
  );
  const none = isUp(view) ? (
    <Empty icon={Radio} title="Waiting for rows">
      None passed this node in the latest blocks.
    </Empty>
  ) : (
    <Empty icon={CirclePause} title="The pipeline is not running">
      Start it to see rows pass.
    </Empty>
  );
  const description = `The last ${ROWS_MAX} to pass, newest first. Choose another node in the graph.`;
  return (
    <Card flush title={`Rows at ${node}`} description={description} actions={isUp(view) && freeze}>
      <Loaded query={feed}>
        {({ rows }) => (rows.length > 0 ? <RowsTable label={`Rows at ${node}`} rows={rows} /> : none)}
      </Loaded>
    </Card>
  );
}

export function LiveRows({ view }: { view: View }) {
  const asked = useSearchParams()[0].get('node');
  const nodes = useGraph(view.name).data?.nodes ?? [];
  const node = (nodes.find(({ name }) => name === asked) ?? nodes.find(({ kind }) => kind === 'sink'))?.name;
  return (
    <>
      <Graph view={view} selected={node} />
      {node && <NodeRows key={node} view={view} node={node} />}
    </>
  );
}
