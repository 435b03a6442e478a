import { PostgreSQL, sql } from '@codemirror/lang-sql';
import { useMutation } from '@tanstack/react-query';
import { Play, SearchX, SquareTerminal } from 'lucide-react';
import { useMemo } from 'react';
import { useSearchParams } from 'wouter';
import { plural } from '../../src/base/units.ts';
import { type ApiError, call, type OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { Button } from '../ui/button.tsx';
import { CodeEditor } from '../ui/code-editor.tsx';
import { Select } from '../ui/field.tsx';
import { formatNumber } from '../ui/format.ts';
import { Card, Page } from '../ui/page.tsx';
import { RowsTable } from '../ui/rows-table.tsx';
import { Empty, ErrorNotice, Loading } from '../ui/states.tsx';
import { createStore, useStore } from '../ui/store.ts';

type Result = OutputOf<'queryLake'>;

/** It outlasts a visit to another page. */
const draft = createStore<string | null>(null);

const sample = (table: string): string => `SELECT *\nFROM ${table}\nLIMIT 100`;

/** A query may give two columns one name. */
function namedRows({ columns, rows }: Result) {
  const names = columns.map((name, index) => (columns.indexOf(name) === index ? name : `${name} (${index + 1})`));
  return {
    columns: names,
    rows: rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]]))),
  };
}

function Rows({ result }: { result: Result }) {
  const table = useMemo(() => <RowsTable label="Result" {...namedRows(result)} />, [result]);
  const count = `${result.truncated ? 'The first ' : ''}${plural(result.rows.length, 'row')}`;
  return (
    <Card flush title="Result" description={`${count}, in ${formatNumber(result.milliseconds)} ms`}>
      {result.rows.length > 0 ? table : <Empty icon={SearchX} title="No rows match" />}
    </Card>
  );
}

export default function Console() {
  const [search] = useSearchParams();
  const tables = useOperation('lakeTables', {}).data;
  const own = tables?.find(({ name }) => name.startsWith(`${search.get('chain')}.`));
  const text = useStore(draft) ?? sample(own?.name ?? 'coverage');
  const language = useMemo(
    () =>
      sql({
        dialect: PostgreSQL,
        upperCaseKeywords: true,
        schema: Object.fromEntries((tables ?? []).map(({ name, columns }) => [name, columns])),
      }),
    [tables],
  );
  const query = useMutation<Result, ApiError, string>({ mutationFn: (sql) => call('queryLake', { sql }) });
  const run = () => query.isPending || text.trim() === '' || query.mutate(text);
  const actions = (
    <>
      <Select aria-label="Start from a table" value="" onChange={(event) => draft.set(sample(event.target.value))}>
        <option value="" disabled>
          Start from a table
        </option>
        {tables?.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </Select>
      <Button variant="primary" icon={Play} busy={query.isPending} onClick={run}>
        Run
      </Button>
    </>
  );
  return (
    <Page
      title="SQL console"
      parent={{ label: 'Chains', href: '~/chains' }}
      description="Query what the lake holds. It calls no endpoint, and changes nothing."
    >
      <Card flush title="Query" description="Ctrl+Enter runs it." actions={actions}>
        <CodeEditor
          className="chains-editor"
          label="Query"
          value={text}
          onChange={draft.set}
          onRun={run}
          extensions={language}
        />
      </Card>
      {query.error && <ErrorNotice error={query.error} />}
      {query.data && <Rows result={query.data} />}
      {query.isPending && <Loading />}
      {query.isIdle && (
        <Empty icon={SquareTerminal} title="Run a query to see its rows">
          Tables are named like <code>base.logs</code>, and <code>coverage</code> lists the blocks that they have.
        </Empty>
      )}
    </Page>
  );
}
