import { type Completion, type CompletionSource, ifNotIn } from '@codemirror/autocomplete';
import { javascript } from '@codemirror/lang-javascript';
import { SQLDialect, sql } from '@codemirror/lang-sql';
import { yaml } from '@codemirror/lang-yaml';
import { lintGutter, setDiagnostics } from '@codemirror/lint';
import type { Extension } from '@codemirror/state';
import { EditorView } from '@codemirror/view';
import { type RefObject, useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { CodeEditor } from '../ui/code-editor.tsx';
import { type Bench, columnsOf, useBench } from './context.ts';
import { hasRows } from './starters.ts';
import type { Column, DraftNode, Parts, Problem } from './types.ts';
import { sentence } from './words.ts';

const DIALECT = SQLDialect.define({
  keywords:
    'select from where as and or not in is like between case when then else end cast try_cast join left inner cross on union all with group by having distinct unnest interval sum count min max avg coalesce',
  types: 'string varchar int bigint decimal numeric double boolean timestamp bytes array',
  identifierQuotes: '"`',
});

const SCRIPT = [javascript({ typescript: true }), EditorView.lineWrapping];

interface Names {
  tables: { name: string; written: string; columns: Column[] }[];
  /** Those that need no table before them. */
  columns: Column[];
}

function namesFor(bench: Bench, node: DraftNode): Names {
  const tables = bench.outline.nodes
    .filter((other) => hasRows(other) && other.name !== node.name)
    .map(({ name, sql_name }) => ({ name, written: sql_name, columns: columnsOf(bench, name) }));
  if (node.section === 'sources') {
    const dataset = textOf(node.fields.dataset_name).split('.')[1] ?? '';
    const plain = bench.parts.datasets.find(({ name, aliases }) => [name, ...aliases].includes(dataset));
    return { tables: [], columns: node.fields.event ? columnsOf(bench, node.name) : (plain?.columns ?? []) };
  }
  const read = tables.filter(({ name }) => node.inputs.length === 0 || node.inputs.includes(name));
  return {
    tables,
    columns: [...new Map(read.flatMap(({ columns }) => columns.map((one) => [one.name, one] as const))).values()],
  };
}

/** An event's parameters are often called `from` and `to`. */
const columnOption = ({ name, type }: Column): Completion => ({
  label: name,
  detail: type,
  boost: 2,
  apply: /^(?!(from|to|in|order|end|group|table|default|offset|limit)$)[a-z_]\w*$/i.test(name)
    ? name
    : `"${name.replaceAll('"', '""')}"`,
});

function sqlWith({ tables, columns }: Names, functions: Parts['functions']): Extension {
  const options = [
    ...columns.map(columnOption),
    ...functions.map(({ name, takes }) => ({ label: name, detail: `(${takes ?? '…'})`, apply: `${name}(`, boost: -1 })),
  ];
  const unqualified: CompletionSource = (context) => {
    const word = context.matchBefore(/\w*/);
    const wantsOther = context.matchBefore(/(\.|\b(from|join)\s+)\w*/i);
    return word && !wantsOther && (word.text || context.explicit)
      ? { from: word.from, options, validFor: /^\w*$/ }
      : null;
  };
  const schema = Object.fromEntries(
    tables.map(({ name, written, columns: own }) => [
      name,
      { self: { label: name, apply: written, detail: 'rows', boost: 1 }, children: own.map(columnOption) },
    ]),
  );
  return [
    sql({ dialect: DIALECT, schema, upperCaseKeywords: true }),
    DIALECT.language.data.of({ autocomplete: ifNotIn(['String', 'LineComment', 'BlockComment'], unqualified) }),
    EditorView.lineWrapping,
  ];
}

/** Underlines the word at each problem. Until the next check, the editor moves the marks along with the text. */
function useMarks(view: RefObject<EditorView | null>, marks: readonly (readonly [at: number, Problem])[]): void {
  const { isChecked } = useBench();
  const stable = JSON.stringify(marks.map(([at, { message, hint }]) => [at, `${sentence(message)} ${hint ?? ''}`]));
  useEffect(() => {
    const editor = view.current;
    if (!editor || !isChecked) return;
    const diagnostics = (JSON.parse(stable) as [number, string][]).map(([at, message]) => {
      const from = Math.min(at, editor.state.doc.length);
      const to =
        from + (/^[\w.]+|^\S+/.exec(editor.state.sliceDoc(from, editor.state.doc.lineAt(from).to))?.[0].length ?? 0);
      return { from, to, message, severity: 'error' as const };
    });
    editor.dispatch(setDiagnostics(editor.state, diagnostics));
  }, [view, stable, isChecked]);
}

interface CodeInputProps {
  label: string;
  node: DraftNode;
  language: 'sql' | 'script';
  value: string;
  problems: readonly Problem[];
  placeholder?: string;
  onChange(value: string): void;
}

export function CodeInput({ node, language, problems, ...rest }: CodeInputProps) {
  const bench = useBench();
  const view = useRef<EditorView>(null);
  // A new configuration would close the list of completions, so it follows the names alone.
  const names = JSON.stringify(namesFor(bench, node));
  const { functions } = bench.parts;
  const extensions = useMemo(
    () => (language === 'sql' ? sqlWith(JSON.parse(names), functions) : SCRIPT),
    [language, names, functions],
  );
  useMarks(
    view,
    problems.flatMap((problem) => (problem.offset === null ? [] : [[problem.offset, problem] as const])),
  );
  const className = node.section === 'sources' ? 'builder-condition' : 'builder-code';
  return <CodeEditor {...rest} ref={view} className={className} extensions={extensions} onRun={bench.runPreview} />;
}

export function YamlEditor({ text, cursor }: { text: string; cursor: { at: number } | undefined }) {
  const { draft, outline, problems, selected, select, runPreview } = useBench();
  const view = useRef<EditorView>(null);
  const follow = useEffectEvent((lineEnd: number) => {
    const node = outline.nodes.toSorted((a, b) => a.at - b.at).findLast(({ at }) => at <= lineEnd);
    if (node !== selected) select(node);
  });
  // The node at the cursor is the chosen one, so that its form and its rows are at hand.
  const [extensions] = useState(() => [
    yaml(),
    lintGutter(),
    EditorView.updateListener.of(({ transactions, state }) => {
      if (transactions.some((one) => one.isUserEvent('select'))) follow(state.doc.lineAt(state.selection.main.head).to);
    }),
  ]);
  useMarks(
    view,
    problems.map((problem) => [problem.at, problem] as const),
  );
  useEffect(() => {
    const editor = view.current;
    if (!editor || !cursor) return;
    editor.dispatch({ selection: { anchor: Math.min(cursor.at, editor.state.doc.length) }, scrollIntoView: true });
    // The switch between the views keeps the focus, for its arrow keys.
    if (document.activeElement?.getAttribute('type') !== 'radio') editor.focus();
  }, [cursor]);
  return (
    <CodeEditor
      ref={view}
      label="YAML text"
      className="builder-yaml"
      value={text}
      extensions={extensions}
      onChange={(typed) => draft.type(typed)}
      onRun={runPreview}
    />
  );
}
