import { useState } from 'react';
import { Button } from '../ui/button.tsx';
import { capitalized } from '../ui/labels.ts';
import { Notice } from '../ui/states.tsx';
import { useBench } from './context.ts';

/** Adding or removing a script, for one, changes what the draft's queries mean. */
export function DialectNotice() {
  const { nodes, dialect } = useBench().outline;
  const inUse = nodes.some(({ type }) => type === 'sql') ? dialect : undefined;
  const [known, setKnown] = useState(inUse);
  if (known !== inUse && !(known && inUse)) setKnown(inUse);
  if (!known || !inUse || known === inUse) return null;
  const dismiss = (
    <Button small onClick={() => setKnown(inUse)}>
      Dismiss
    </Button>
  );
  return (
    <Notice tone="warning" title={`The SQL is now read as ${capitalized(inUse)}'s.`} actions={dismiss}>
      Division and CONCAT differ between Mirror and Turbo, so preview the queries again.
    </Notice>
  );
}
