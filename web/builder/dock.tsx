import { CircleAlert, CircleCheck, Columns3, MousePointerClick } from 'lucide-react';
import { Empty } from '../ui/states.tsx';
import { Tabs } from '../ui/tabs.tsx';
import { ColumnList } from './column-list.tsx';
import { columnsOf, useBench } from './context.ts';
import { Preview, type Previewing } from './preview.tsx';
import type { DraftNode, Problem } from './types.ts';
import { sentence } from './words.ts';

export type DockTab = 'preview' | 'columns' | 'problems';

function Columns({ node }: { node: DraftNode }) {
  const columns = columnsOf(useBench(), node.section === 'sinks' ? (node.inputs[0] ?? '') : node.name);
  if (columns.length > 0) return <ColumnList label={`Columns of ${node.name}`} columns={columns} />;
  return (
    <Empty icon={Columns3} title="No columns yet">
      They show once this node, and those that it reads, have no problems.
    </Empty>
  );
}

function Problems({ onShow }: { onShow(problem: Problem): void }) {
  const { problems } = useBench();
  if (problems.length === 0) return <Empty icon={CircleCheck} title="No problems" />;
  return (
    <ul className="builder-problems">
      {problems.map((problem) => (
        <li key={`${problem.path}${problem.message}`}>
          <button type="button" onClick={() => onShow(problem)}>
            <CircleAlert />
            <span className="grow">
              {problem.path.length > 1 && <code>{problem.path.slice(1).join('.')}</code>} {sentence(problem.message)}{' '}
              <span className="muted">{problem.hint}</span>
            </span>
            <span className="faint figure">Line {problem.line}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}

interface DockProps {
  tab: DockTab;
  onTab(tab: DockTab): void;
  preview: Previewing;
  onShow(problem: Problem): void;
}

export function Dock({ tab, onTab, preview, onShow }: DockProps) {
  const { selected, problems } = useBench();
  const options = [
    { id: 'preview', label: 'Preview' },
    { id: 'columns', label: 'Columns' },
    { id: 'problems', label: 'Problems', count: problems.length },
  ] as const;
  const ofNode = (node: DraftNode) =>
    tab === 'preview' ? <Preview node={node} {...preview} /> : <Columns node={node} />;
  return (
    <section className="builder-dock" aria-label="Results">
      <Tabs label="Results" options={options} value={tab} onChange={onTab}>
        {tab === 'problems' && <Problems onShow={onShow} />}
        {tab !== 'problems' && selected && ofNode(selected)}
        {tab !== 'problems' && !selected && (
          <Empty icon={MousePointerClick} title="No node is chosen">
            Choose one to see its {tab === 'preview' ? 'rows' : 'columns'}.
          </Empty>
        )}
      </Tabs>
    </section>
  );
}
