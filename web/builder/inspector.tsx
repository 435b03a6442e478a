import { Trash2, X } from 'lucide-react';
import { useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { Button, IconButton } from '../ui/button.tsx';
import { Field, Input } from '../ui/field.tsx';
import { labelOf } from '../ui/labels.ts';
import { Notice } from '../ui/states.tsx';
import { useBench } from './context.ts';
import { KeyInput } from './key-input.tsx';
import { VariableInputs } from './pickers.tsx';
import { type DraftNode, type Form, type FormField, isAt, KINDS, nameOf, type Problem } from './types.ts';
import { sentence } from './words.ts';

/** These are in view even when they are optional and unset, in this order and before the rest. */
const LEADING = ['dataset_name', 'event', 'address', 'from', 'sql', 'url', 'secret_name', 'start_at', 'filter'];
/** These are too, as their type says little without them. */
const TELLING = ['queue_url', 'group_by', 'max_batch_size', 'min_batch_interval'];

function isUsual({ key, required }: FormField, { section, fields }: DraftNode): boolean {
  if (required || fields[key] != null) return true;
  if (key === 'primary_key') return section === 'transforms';
  if (key === 'address') return fields.event != null;
  if (key === 'from' || key === 'url') return false;
  return (key !== 'event' && LEADING.includes(key)) || TELLING.includes(key);
}

const rankOf = ({ key }: FormField): number => (LEADING.includes(key) ? LEADING.indexOf(key) : LEADING.length);

function Strays({ problems }: { problems: readonly Problem[] }) {
  return problems.map(({ path, message, hint, line }) => (
    <Notice key={`${path}${message}`} tone="danger" title={`Line ${line}: ${sentence(message)}`}>
      {hint}
    </Notice>
  ));
}

/** A name takes effect when it is whole, as every reference to it follows. */
function NameInput({ node }: { node: DraftNode }) {
  const { rename } = useBench();
  const [typed, setTyped] = useState(node.name);
  async function commit() {
    if (typed.trim() !== node.name) setTyped(await rename(node, typed.trim()));
  }
  return (
    <Field label="Name">
      <Input
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
        onBlur={commit}
        onKeyDown={({ key }) => key === 'Enter' && void commit()}
      />
    </Field>
  );
}

function NodeForm({ node, form }: { node: DraftNode; form: Form | undefined }) {
  const { draft, problems: all } = useBench();
  const problems = all.filter((problem) => isAt(problem, node));
  const fields = form?.fields ?? [];
  // Fixed, so that an input does not move while it is typed in.
  const [usual] = useState(() =>
    fields.filter((field) => isUsual(field, node)).toSorted((a, b) => rankOf(a) - rankOf(b)),
  );
  const others = fields.filter((field) => !usual.includes(field));
  const problemsOf = ({ key }: FormField) => problems.filter(({ path }) => path[2] === key);
  const [isOpen, setOpen] = useState(false);
  const input = (field: FormField) => (
    <KeyInput
      key={field.key}
      field={field}
      node={node}
      form={form}
      value={node.fields[field.key]}
      problems={problemsOf(field)}
      onChange={(value) => draft.set({ kind: 'set', node: nameOf(node), key: field.key, value })}
    />
  );
  return (
    <>
      <Strays problems={problems.filter(({ path }) => !fields.some(({ key }) => key === path[2]))} />
      {usual.map(input)}
      {others.length > 0 && (
        <details
          className="builder-more"
          open={isOpen || others.some((field) => problemsOf(field).length > 0)}
          onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
        >
          <summary>More options</summary>
          <div className="stack">{others.map(input)}</div>
        </details>
      )}
    </>
  );
}

function Settings() {
  const { draft, parts, outline, problems, pipeline } = useBench();
  const isCopy = pipeline !== undefined && textOf(outline.settings.name).toLowerCase() !== pipeline;
  const isOwn = ({ path }: Problem) => path.length === 1 && !/^(sources|sinks)$/.test(String(path[0]));
  return (
    <>
      <header className="builder-bar">
        <h2>Pipeline</h2>
      </header>
      <div className="builder-form stack">
        <Strays
          problems={problems.filter((one) => isOwn(one) && !parts.settings.some(({ key }) => key === one.path[0]))}
        />
        {isCopy && (
          <Notice title="Under another name, this deploys as a new pipeline.">{pipeline} goes on as it is.</Notice>
        )}
        {parts.settings.map((field) => (
          <KeyInput
            key={field.key}
            field={field}
            value={outline.settings[field.key]}
            problems={problems.filter(({ path }) => path[0] === field.key)}
            onChange={(value) => draft.set({ kind: 'set', node: null, key: field.key, value })}
          />
        ))}
        <VariableInputs />
      </div>
    </>
  );
}

/** The form of the chosen node, or else of the pipeline. */
export function Inspector() {
  const { parts, selected: node, select, remove } = useBench();
  if (!node) return <Settings />;
  const form = parts.forms.find(({ section, type }) => section === node.section && type === node.type);
  const kind = KINDS[node.section];
  return (
    <>
      <header className="builder-bar row">
        <h2 className="grow">{node.section === 'sources' ? 'Source' : `${labelOf(node.type)} ${kind}`}</h2>
        <IconButton small label="Back to the pipeline's settings" icon={X} onClick={() => select(undefined)} />
      </header>
      <div key={node.type} className="builder-form stack">
        <NameInput node={node} />
        <NodeForm node={node} form={form} />
        <div>
          <Button small icon={Trash2} onClick={() => remove(node)}>
            Remove this {kind}
          </Button>
        </div>
      </div>
    </>
  );
}
