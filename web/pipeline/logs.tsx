import { ScrollText } from 'lucide-react';
import { useState } from 'react';
import type { OutputOf } from '../api/client.ts';
import { useOperation } from '../api/hooks.ts';
import { LIVE_MS, type View } from '../pipelines/standing.ts';
import { SearchInput } from '../ui/field.tsx';
import { formatTime } from '../ui/format.ts';
import { Card } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Segmented } from '../ui/tabs.tsx';

const TONES: Record<string, string> = { warn: 'warning', error: 'danger' };
const LEVELS = [
  { id: 'all', label: 'All' },
  { id: 'problems', label: 'Warnings and errors' },
];

function Lines({ lines, none }: { lines: OutputOf<'pipelineLogs'>; none: string }) {
  if (lines.length === 0) return <Empty icon={ScrollText} title={none} />;
  return (
    <ol className="log" aria-label="Log lines, newest first">
      {lines.toReversed().map(({ id, at, level, message }) => (
        <li key={id} data-tone={TONES[level] ?? 'neutral'}>
          <time dateTime={at}>{formatTime(at)}</time>
          <span className="toned">{level}</span>
          <p>{message}</p>
        </li>
      ))}
    </ol>
  );
}

export function Logs({ view: { name } }: { view: View }) {
  const [levels, setLevels] = useState('all');
  const [search, setSearch] = useState('');
  const logs = useOperation('pipelineLogs', { name }, { everyMs: LIVE_MS });
  const isWanted = ({ level, message }: { level: string; message: string }) =>
    (levels === 'all' || level in TONES) && message.toLowerCase().includes(search.trim().toLowerCase());
  return (
    <>
      <div className="row spread">
        <Segmented label="Levels" options={LEVELS} value={levels} onChange={setLevels} />
        <SearchInput label="Find in the log" value={search} onChange={(event) => setSearch(event.target.value)} />
      </div>
      <Card flush>
        <Loaded query={logs}>
          {(all) => (
            <Lines lines={all.filter(isWanted)} none={all.length > 0 ? 'No line matches' : 'Nothing is logged yet'} />
          )}
        </Loaded>
      </Card>
    </>
  );
}
