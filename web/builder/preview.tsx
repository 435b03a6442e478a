import { useMutation } from '@tanstack/react-query';
import { Play, SearchX, Table2 } from 'lucide-react';
import { useState } from 'react';
import { plural } from '../../src/base/units.ts';
import { call } from '../api/client.ts';
import { Badge } from '../ui/badge.tsx';
import { Button } from '../ui/button.tsx';
import { Input, Select } from '../ui/field.tsx';
import { formatNumber } from '../ui/format.ts';
import { RowsTable } from '../ui/rows-table.tsx';
import { Empty, ErrorNotice, Loading } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { type Bench, useBench } from './context.ts';
import { type DraftNode, idOf, type NodeName, nameOf } from './types.ts';

const SPANS = [10, 100, 1000, 10_000, 100_000];

export type Previewing = ReturnType<typeof usePreview>;

/** A preview costs RPC calls and asks handlers, so it runs only when it is asked for. */
export function usePreview({
  draft,
  pipeline,
  variables,
  selected,
}: Pick<Bench, 'draft' | 'pipeline' | 'variables' | 'selected'>) {
  const [range, setRange] = useState({ blocks: 10, from: '' });
  const trial = useMutation({
    async mutationFn(node: NodeName) {
      await draft.sync();
      const { text } = draft.state.get();
      const asked = { text, pipeline, variables, node, blocks: range.blocks, from: range.from || undefined };
      return { ...(await call('previewDraft', asked)), text };
    },
  });
  return { range, setRange, trial, run: () => selected && !trial.isPending && trial.mutate(nameOf(selected)) };
}

function Outcome({ node, trial }: { node: DraftNode; trial: Previewing['trial'] }) {
  const { text } = useStore(useBench().draft.state);
  if (!trial.variables || idOf(trial.variables) !== idOf(node)) {
    return (
      <Empty icon={Table2} title={`See real rows of ${node.name}`}>
        No sink is written to. In an editor, Ctrl+Enter runs it too.
      </Empty>
    );
  }
  if (trial.error) return <ErrorNotice error={trial.error} />;
  if (!trial.data) return <Loading />;
  const { rows, total, blocks, error } = trial.data;
  if (error)
    return <ErrorNotice error={{ message: error, hint: 'In SQL, TRY_CAST, COALESCE or a WHERE may mend it.' }} />;
  const read = blocks
    .map(({ chain, from, to }) => `blocks ${formatNumber(from)} to ${formatNumber(to)} of ${chain}`)
    .join(' and ');
  if (total === 0) {
    return (
      <Empty icon={SearchX} title="No rows">
        There are none in {read}. Try more blocks, or a first block of your choice.
      </Empty>
    );
  }
  return (
    <>
      <p className="row muted builder-summary" role="status">
        {plural(total, 'row')} in {read}
        {total > rows.length && `; the first ${rows.length} are shown`}
        {trial.data.text !== text && <Badge tone="warning">Edited since</Badge>}
      </p>
      <RowsTable label={`Rows of ${node.name}`} rows={rows} />
    </>
  );
}

export function Preview({ node, range, setRange, trial, run }: Previewing & { node: DraftNode }) {
  return (
    <>
      <form
        className="row builder-range"
        onSubmit={(event) => {
          event.preventDefault();
          run();
        }}
      >
        <Select
          aria-label="How many blocks"
          value={range.blocks}
          onChange={({ target }) => setRange({ ...range, blocks: Number(target.value) })}
        >
          {SPANS.map((blocks) => (
            <option key={blocks} value={blocks}>
              {range.from ? '' : 'Last '}
              {formatNumber(blocks)} blocks
            </option>
          ))}
        </Select>
        <Input
          aria-label="First block"
          placeholder="From block"
          inputMode="numeric"
          value={range.from}
          onChange={({ target }) => setRange({ ...range, from: target.value.replace(/\D/g, '') })}
        />
        <Button type="submit" small icon={Play} busy={trial.isPending}>
          Run preview
        </Button>
      </form>
      <Outcome node={node} trial={trial} />
    </>
  );
}
