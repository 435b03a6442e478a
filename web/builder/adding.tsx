import { Blocks, FileJson, Plus } from 'lucide-react';
import { useState } from 'react';
import { Button } from '../ui/button.tsx';
import { labelOf } from '../ui/labels.ts';
import { Menu } from '../ui/menu.tsx';
import { Empty } from '../ui/states.tsx';
import { type Bench, columnsOf, useBench } from './context.ts';
import { SinkDialog } from './sink-dialog.tsx';
import { SourceDialog, type SourceWay } from './source-dialog.tsx';
import { hasRows, looseEnds, namer, transformFields } from './starters.ts';
import type { DraftNode } from './types.ts';

function addTransform(bench: Bench, type: string, input: DraftNode): void {
  const node = namer(bench.outline)('transforms', `${input.name.replace(/\W/g, '_')}_${type}`);
  const column = columnsOf(bench, input.name).find(({ name }) => name === 'address')?.name;
  bench.add([{ node, fields: transformFields(type, node.name, input, column) }]);
}

export function Adding({ disabled }: { disabled: boolean }) {
  const bench = useBench();
  const { parts, outline, selected } = bench;
  const [dialog, open] = useState<'source' | 'sink'>();
  const input = selected && hasRows(selected) ? selected : (looseEnds(outline)[0] ?? outline.nodes.findLast(hasRows));
  const transforms = parts.forms
    .filter(({ section }) => section === 'transforms')
    .map(({ type }) => ({ label: labelOf(type), run: () => input && addTransform(bench, type, input) }));
  const close = () => open(undefined);
  return (
    <div className="row grow builder-adding">
      <Button small icon={Plus} aria-label="Add a source" disabled={disabled} onClick={() => open('source')}>
        Source
      </Button>
      <Menu small icon={Plus} label="Add a transform" items={transforms} disabled={disabled || !input}>
        Transform
      </Menu>
      <Button
        small
        icon={Plus}
        variant={input && !outline.nodes.some(({ section }) => section === 'sinks') ? 'primary' : 'secondary'}
        aria-label="Add a sink"
        disabled={disabled || !input}
        onClick={() => open('sink')}
      >
        Sink
      </Button>
      {dialog === 'source' && <SourceDialog way="dataset" onClose={close} />}
      {dialog === 'sink' && input && <SinkDialog input={input} onClose={close} />}
    </div>
  );
}

export function FirstSource() {
  const [way, open] = useState<SourceWay>();
  const actions = (
    <>
      <Button variant="primary" icon={FileJson} onClick={() => open('events')}>
        Paste an ABI
      </Button>
      <Button icon={Blocks} onClick={() => open('dataset')}>
        Choose a dataset
      </Button>
    </>
  );
  return (
    <>
      <Empty icon={Blocks} title="Start with a source" actions={actions}>
        Read a contract's events, or a whole dataset such as blocks or token transfers.
      </Empty>
      {way && <SourceDialog way={way} onClose={() => open(undefined)} />}
    </>
  );
}
