import { formatAgo, formatTime } from './format.ts';
import { createStore, useStore } from './store.ts';

const TICK_MS = 5000;

const now = createStore(Date.now());
setInterval(() => now.set(Date.now()), TICK_MS);

export function Ago({ at }: { at: string }) {
  return (
    <time className="nowrap" dateTime={at} title={formatTime(at)}>
      {formatAgo(at, useStore(now))}
    </time>
  );
}
