import { plural } from '../../src/base/units.ts';
import type { OutputOf } from '../api/client.ts';

export type View = OutputOf<'pipelineStatus'>;

export const LIVE_MS = 2000;

export const addressOf = (name: string, tab?: string): string =>
  `/pipelines/${encodeURIComponent(name)}${tab ? `/${tab}` : ''}`;

export const isUp = ({ execution_status }: View): boolean => execution_status !== 'TERMINATED';

/** The chains on which it has yet to catch up. */
export const backfillsOf = (view: View): View['chains'] =>
  view.backfilling ? view.chains.filter(({ lag_blocks }) => lag_blocks) : [];

export function lagOf(view: View): number | null {
  const lags = isUp(view) ? view.chains.flatMap(({ lag_blocks }) => lag_blocks ?? []) : [];
  return lags.length > 0 ? Math.max(...lags) : null;
}

/** Why someone should look at it, if they should. */
export function concernOf(view: View): { tone: 'danger' | 'warning'; text: string } | null {
  if (view.errors[0]) return { tone: 'danger', text: view.errors[0].message };
  if (view.lagging) return { tone: 'warning', text: 'It has fallen behind the chain.' };
  if (view.records_set_aside > 0)
    return { tone: 'warning', text: `${plural(view.records_set_aside, 'row')} set aside.` };
  return null;
}

function rankOf(view: View): number {
  const concern = concernOf(view);
  if (concern) return concern.tone === 'danger' ? 0 : 1;
  return view.status === 'ACTIVE' ? 2 : 3;
}

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** No figure decides the order, so that rows keep their places as they update. */
export const byAttention = (a: View, b: View): number => rankOf(a) - rankOf(b) || byName(a.name, b.name);
