import { useSyncExternalStore } from 'react';
import { type Link, layOut, NODE_SIZE, type Point } from './layout.ts';

const PHONE = matchMedia('(max-width: 760px)');
const DOWNWARD_PITCH = { x: NODE_SIZE.width + 16, y: NODE_SIZE.height + 44 };

function subscribe(listener: () => void): () => void {
  PHONE.addEventListener('change', listener);
  return () => PHONE.removeEventListener('change', listener);
}

/** On a phone, data flows down, as a row of nodes would be too small to read. */
export const useIsDownward = (): boolean => useSyncExternalStore(subscribe, () => PHONE.matches);

export function placesOf(ids: readonly string[], links: readonly Link[], isDownward: boolean): Map<string, Point> {
  const places = layOut(ids, links);
  if (!isDownward) return places;
  const sorted = [...places].sort(([, a], [, b]) => a.x - b.x || a.y - b.y);
  const levels = [...new Set(sorted.map(([, { x }]) => x))].map((x) => sorted.filter(([, place]) => place.x === x));
  const widest = Math.max(...levels.map(({ length }) => length));
  return new Map(
    levels.flatMap((level, depth) =>
      level.map(
        ([id], index) =>
          [id, { x: (index + (widest - level.length) / 2) * DOWNWARD_PITCH.x, y: depth * DOWNWARD_PITCH.y }] as const,
      ),
    ),
  );
}
