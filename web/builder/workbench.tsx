import { Download, Redo2, Rocket, RotateCcw, Undo2 } from 'lucide-react';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { textOf } from '../../src/base/text.ts';
import { plural } from '../../src/base/units.ts';
import { connection } from '../api/connection.ts';
import { useOperation } from '../api/hooks.ts';
import { Badge } from '../ui/badge.tsx';
import { Button, IconButton } from '../ui/button.tsx';
import { Menu } from '../ui/menu.tsx';
import { Page } from '../ui/page.tsx';
import { ErrorNotice, Loading, Notice } from '../ui/states.tsx';
import { useStore } from '../ui/store.ts';
import { Segmented } from '../ui/tabs.tsx';
import { toast } from '../ui/toast.tsx';
import { Adding } from './adding.tsx';
import { Canvas } from './canvas.tsx';
import { useChoice } from './choice.ts';
import { YamlEditor } from './code.tsx';
import { type Bench, BenchContext, useSettled } from './context.ts';
import { DeployDialog } from './deploy-dialog.tsx';
import { DialectNotice } from './dialect-notice.tsx';
import { Dock, type DockTab } from './dock.tsx';
import { Draft, withPending } from './draft.ts';
import { Inspector } from './inspector.tsx';
import { usePreview } from './preview.tsx';
import { Shelf } from './shelf.ts';
import { idOf, isAt, type Outline, type Parts, type Problem } from './types.ts';
import { forBuilder, sentence } from './words.ts';

const CHECK_AFTER_MS = 250;
const NO_OUTLINE: Outline = { settings: {}, dialect: 'mirror', nodes: [] };
const VIEWS = [
  { id: 'canvas', label: 'Canvas' },
  { id: 'yaml', label: 'YAML' },
] as const;

function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/yaml' }));
  Object.assign(document.createElement('a'), { href, download: `${name}.yaml` }).click();
  URL.revokeObjectURL(href);
}

interface WorkbenchProps {
  pipeline: string | undefined;
  base: string;
  parts: Parts;
  draftKey: string;
}

function useDraft({ pipeline, base, draftKey }: WorkbenchProps): Draft {
  const [draft] = useState(() => new Draft(new Shelf(pipeline, draftKey), base));
  useLayoutEffect(() => draft.follow(base), [draft, base]);
  useEffect(() => {
    void draft.sync();
    return connection.subscribe(() => connection.get() === 'up' && void draft.sync());
  }, [draft]);
  return draft;
}

export function Workbench(props: WorkbenchProps) {
  const { pipeline, base, parts } = props;
  const draft = useDraft(props);
  const state = useStore(draft.state);
  const { text, pending, fault, read } = state;
  const [view, setView] = useState<'canvas' | 'yaml'>('canvas');
  const [tab, setTab] = useState<DockTab>('preview');
  const inspector = useRef<HTMLElement>(null);
  const { chosen, formKey, ...nodeActions } = useChoice(draft, () => inspector.current?.focus());
  const [cursor, setCursor] = useState<{ at: number }>();
  const [variables, setVariables] = useState<Record<string, string>>({});
  const [isDeploying, setDeploying] = useState(false);

  const checked = useSettled(fault ? null : read, CHECK_AFTER_MS);
  const check = useOperation(
    'checkDraft',
    { text: checked ?? '', pipeline },
    { enabled: checked !== null, keepPrevious: true },
  );
  const isChecked =
    pending.length === 0 && (fault ? read === text : checked === text && check.isSuccess && !check.isPlaceholderData);
  // That there is no source or sink yet is a next step, and not a fault.
  const problems = fault
    ? [fault]
    : (check.data?.problems ?? [])
        .filter(({ message }) => !message.includes('needs at least one'))
        .map((problem) => ({ ...problem, hint: problem.hint && forBuilder(problem.hint) }));
  const outline = useMemo(() => withPending(state.outline ?? NO_OUTLINE, pending), [state.outline, pending]);
  const selected = chosen && outline.nodes.find((node) => idOf(node) === idOf(chosen));
  const preview = usePreview({ draft, pipeline, variables, selected });
  const runPreview = () => {
    setTab('preview');
    preview.run();
  };
  const bench: Bench = {
    ...nodeActions,
    draft,
    pipeline,
    parts,
    outline,
    check: check.data,
    problems,
    isChecked,
    selected,
    variables,
    setVariables,
    runPreview,
  };

  function show(problem: Problem) {
    nodeActions.select(outline.nodes.find((node) => isAt(problem, node)));
    setCursor({ at: problem.at });
    if (fault) setView('yaml');
  }
  function switchView(next: typeof view) {
    const at = fault?.at ?? selected?.at;
    setCursor(at === undefined ? undefined : { at });
    setView(next);
  }

  function deploy() {
    if (!fault && (!isChecked || problems.length === 0)) return setDeploying(true);
    setTab('problems');
    toast(`Mend ${plural(problems.length, 'problem')} first.`, {
      tone: 'danger',
      hint: sentence(problems[0]?.message ?? ''),
    });
  }

  const name = textOf(outline.settings.name ?? pipeline ?? 'pipeline');
  const isBlank = outline.nodes.length === 0 && !fault;
  const isEdited = text !== state.base || pending.length > 0;
  const hasSink = outline.nodes.some(({ section }) => section === 'sinks');
  const standing =
    problems.length > 0
      ? { tone: 'danger' as const, text: plural(problems.length, 'problem') }
      : hasSink
        ? { tone: 'success' as const, text: 'Valid' }
        : { tone: 'accent' as const, text: 'Needs a sink' };
  const actions = (
    <>
      <IconButton
        label="Undo"
        icon={Undo2}
        disabled={state.done.length === 0}
        onClick={() => void draft.step('undo')}
      />
      <IconButton
        label="Redo"
        icon={Redo2}
        disabled={state.undone.length === 0}
        onClick={() => void draft.step('redo')}
      />
      <Menu
        label="More"
        items={[
          { label: 'Download the YAML', icon: Download, run: () => download(name, text) },
          {
            label: 'Discard the draft',
            icon: RotateCcw,
            danger: true,
            disabled: !isEdited,
            run: () => draft.startOver(base),
          },
        ]}
      />
      <Button variant="primary" icon={Rocket} disabled={!hasSink && !fault} onClick={deploy}>
        Deploy
      </Button>
    </>
  );

  return (
    <BenchContext value={bench}>
      <Page
        fill
        title={pipeline ? `Edit ${pipeline}` : 'New pipeline'}
        parent={pipeline ? { label: 'Pipelines', href: '~/' } : undefined}
        badges={
          <span className="row builder-standing" role="status" aria-busy={!isChecked}>
            {isEdited && <Badge title="Kept in this browser until it is deployed">Draft</Badge>}
            {!isBlank && (check.data || fault) && (
              <Badge dot tone={standing.tone}>
                {standing.text}
              </Badge>
            )}
          </span>
        }
        actions={actions}
      >
        {pipeline && state.base !== base && (
          <Notice
            tone="warning"
            title="The pipeline has changed since this draft began."
            actions={
              <Button small onClick={() => draft.startOver(base)}>
                Open it as it is now
              </Button>
            }
          >
            Deploying the draft would undo that change.
          </Notice>
        )}
        {check.error && check.error.status !== 0 && !fault && <ErrorNotice error={check.error} retry={check.refetch} />}
        <DialectNotice />
        <div className="builder">
          <section className="builder-stage" aria-label="Definition">
            <div className="builder-bar row">
              <Adding disabled={Boolean(fault) || !state.outline} />
              <Segmented label="View" options={VIEWS} value={view} onChange={switchView} />
            </div>
            {view === 'canvas' && fault && (
              <Notice
                tone="danger"
                title={`Line ${fault.line}: ${sentence(fault.message)}`}
                actions={
                  <Button small onClick={() => show(fault)}>
                    Show the line
                  </Button>
                }
              >
                Nothing is lost. The canvas goes on once the YAML can be read.
              </Notice>
            )}
            {view === 'yaml' ? (
              <YamlEditor text={text} cursor={cursor} />
            ) : read === null ? (
              <Loading />
            ) : (
              <Canvas isFrozen={Boolean(fault)} />
            )}
          </section>
          <aside
            ref={inspector}
            tabIndex={-1}
            className="builder-inspector"
            aria-label="Inspector"
            inert={Boolean(fault) || !state.outline}
          >
            <Inspector key={formKey} />
          </aside>
          {(!isBlank || problems.length > 0) && <Dock tab={tab} onTab={setTab} preview={preview} onShow={show} />}
        </div>
        {isDeploying && <DeployDialog onClose={() => setDeploying(false)} />}
      </Page>
    </BenchContext>
  );
}
