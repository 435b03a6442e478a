import type { Catalog } from '../../catalog/schema.ts';
import { alertText } from '../alerts/alert-text.ts';
import { queueAlert } from '../alerts/alerts.ts';
import type { Store } from '../store.ts';
import type { Turn } from './lifecycle.ts';
import { type Change, commitChange, type Kept, removePipeline, savePipeline } from './pipelines.ts';
import { takeSnapshot } from './snapshots.ts';

interface Committing {
  store: Store;
  /** A transaction. */
  db: Catalog;
  now: number;
  log(level: 'info' | 'warn', message: string): Promise<void>;
}

/** Stores a new state with its lasting effects, and answers the pipeline as it then is; null if it is deleted. */
export async function commitTurn(
  { store, db, now, log }: Committing,
  before: Kept,
  { state: lifecycle, effects }: Turn<Change>,
): Promise<Kept | null> {
  const { name } = before;
  let kept = { ...before, lifecycle };
  for (const effect of effects) {
    if (effect.kind === 'snapshot') {
      const id = await takeSnapshot(db, name, kept.version, effect.reason, now);
      await log('info', `Took snapshot ${id} (${effect.reason}).`);
    } else if (effect.kind === 'alert') {
      const text = alertText(effect.alert, name, lifecycle, now);
      await queueAlert(store, db, { ...text, pipeline: name, kind: effect.alert }, now);
    } else if (effect.kind === 'commit' && effect.request.status === 'DELETED') {
      await removePipeline(db, name);
      return null;
    } else if (effect.kind === 'commit') kept = await commitChange(db, kept, effect.request, now);
  }
  const { status, execution, failure } = lifecycle;
  if (status !== before.lifecycle.status || execution !== before.lifecycle.execution) {
    const words = [`${status}, ${execution}.`, failure?.cause, failure?.hint];
    await log(failure ? 'warn' : 'info', words.filter(Boolean).join(' '));
  }
  await savePipeline(db, kept);
  return kept;
}
