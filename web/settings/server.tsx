import { useOperation } from '../api/hooks.ts';
import { formatDuration, formatNumber, formatTime } from '../ui/format.ts';
import { Card, Stat, Stats } from '../ui/page.tsx';
import { ALERT_SETTINGS, SettingList } from './setting-list.tsx';

export function Server() {
  const { data: status, dataUpdatedAt } = useOperation('serverStatus', {}, { everyMs: 5000 });
  return (
    <>
      {status && (
        <Stats>
          <Stat label="Up for" note={`Since ${formatTime(status.started_at)}`}>
            {formatDuration((dataUpdatedAt - Date.parse(status.started_at)) / 1000)}
          </Stat>
          <Stat label="Pipelines">{status.pipelines === null ? '–' : formatNumber(status.pipelines)}</Stat>
          <Stat label="Process" note={<span className="settings-name">{status.home}</span>}>
            {status.pid}
          </Stat>
        </Stats>
      )}
      <Card
        flush
        title="Rules and limits"
        description="They hold for every pipeline, at once. An empty field brings back the default."
      >
        <SettingList shows={(name) => !ALERT_SETTINGS.includes(name)} />
      </Card>
    </>
  );
}
