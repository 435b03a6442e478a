import { randomUUID } from 'node:crypto';
import { count } from '../../base/units.ts';
import type { Engine } from '../../engine/engine.ts';
import { parseRollback } from '../../pipeline/past/rollback.ts';
import type { Order } from '../../pipeline/start/order.ts';
import type { ChainAccess } from '../chains/chains.ts';
import { Declined } from '../declined.ts';
import { chainsOf } from '../planning.ts';
import type { Store } from '../store.ts';
import { isHealthy, type Request, type SnapshotReason } from './lifecycle.ts';
import type { Change, Kept } from './pipelines.ts';
import { listSnapshots, takeSnapshot } from './snapshots.ts';
import type { Supervisor } from './supervisor.ts';

/** All that a running server has. */
export interface Control {
  store: Store;
  chains: ChainAccess;
  engine: Engine;
  supervisor: Supervisor;
}

/** The answer to a command that changes a pipeline. */
export interface Receipt {
  name: string;
  /** Null if there was nothing to do. */
  request: string | null;
  notes: string[];
}

export function requireIdle({ name, lifecycle: { request } }: Kept): void {
  if (!request) return;
  const hint = `Watch it: chainmirror pipeline monitor ${name} --update-request\nCancel it: chainmirror pipeline cancel-update ${name}`;
  throw new Declined(
    'conflict',
    `Pipeline ${name} has a request in flight (${request.kind}), and takes one at a time.`,
    hint,
  );
}

/** A time for an order, which is later than the last one's even if the clock has gone back. */
export const orderTime = (kept: Kept | undefined): number => Math.max(Date.now(), (kept?.order?.at ?? 0) + 1);

/** Hands a request to the lifecycle, which has stored it when this resolves. The caller must have the turn. */
export async function submit(
  { supervisor }: Control,
  kept: Kept,
  request: Omit<Request<Change>, 'id' | 'at'>,
  notes: string[],
): Promise<Receipt> {
  requireIdle(kept);
  const id = randomUUID();
  const isSkipped = request.snapshot !== null && !isHealthy(kept.lifecycle);
  await supervisor.handle(kept, {
    kind: 'request',
    request: { ...request, id, at: Date.now(), snapshot: isSkipped ? null : request.snapshot },
  });
  return {
    name: kept.name,
    request: id,
    notes: [
      ...notes,
      ...(isSkipped ? ['It is not healthy, so no snapshot is taken. No progress is lost by that.'] : []),
    ],
  };
}

/** What `--from-snapshot` asks for. */
export async function chooseRestore(
  { store }: Control,
  name: string,
  typed: string,
): Promise<{ restore?: NonNullable<Order['restore']>; notes: string[] }> {
  const choice = typed.toLowerCase();
  if (choice === 'new') return { notes: [] };
  if (choice === 'none')
    return {
      restore: [],
      notes: ['It starts over: every row is sent again, and rows that are no longer made are retracted.'],
    };
  const snapshot = (await listSnapshots(store.catalog, name)).find(
    ({ id }) => choice === 'last' || String(id) === choice,
  );
  if (!snapshot) {
    const which = choice === 'last' ? 'no snapshot yet' : `no snapshot ${typed}`;
    throw new Declined(
      'missing',
      `Pipeline ${name} has ${which}.`,
      `Give new, none, or an id from: chainmirror pipeline snapshots list ${name}`,
    );
  }
  const places =
    [...new Set(snapshot.blocks.map(({ chain, block }) => `${chain} block ${count(block)}`))].join(', ') || 'the start';
  return {
    restore: snapshot.blocks,
    notes: [`It goes back to snapshot ${snapshot.id} (${places}), and sends all after it again.`],
  };
}

const STATUS_OF = { start: 'ACTIVE', restart: 'ACTIVE', pause: 'PAUSED', stop: 'INACTIVE', delete: 'DELETED' } as const;

export function command(
  control: Control,
  name: string,
  kind: keyof typeof STATUS_OF,
  fromSnapshot?: string,
  retractTo?: string,
): Promise<Receipt> {
  return control.supervisor.inTurn(async () => {
    const kept = control.supervisor.get(name);
    requireIdle(kept);
    const status = STATUS_OF[kind];
    const { restore, notes } = await chooseRestore(control, name, fromSnapshot ?? 'new');
    const rollback = retractTo === undefined ? undefined : parseRollback(retractTo, chainsOf(kept.definition));
    const order = restore ? { at: orderTime(kept), restore } : rollback && { at: orderTime(kept), rollback };
    if (status === kept.lifecycle.status && kind !== 'restart' && !order)
      return { name, request: null, notes: [`It is ${status} already.`] };
    const asksForOne = fromSnapshot?.toLowerCase() === 'new' || (kind === 'restart' && !order);
    const snapshot: SnapshotReason | null = kind === 'pause' ? 'pause' : asksForOne ? 'request' : null;
    return submit(control, kept, { kind, status, snapshot, change: order ? { order } : {} }, notes);
  });
}

export function cancel({ supervisor }: Control, name: string): Promise<void> {
  return supervisor.inTurn(async () => {
    const kept = supervisor.get(name);
    if (!kept.lifecycle.request)
      throw new Declined(
        'conflict',
        `Pipeline ${name} has no request in flight.`,
        `See how it stands: chainmirror pipeline info ${name}`,
      );
    await supervisor.handle(kept, { kind: 'cancel' });
  });
}

/** Takes a snapshot without halting anything, and answers its id. */
export function snapshotNow({ supervisor, store }: Control, name: string): Promise<number> {
  return supervisor.inTurn(() => {
    const kept = supervisor.get(name);
    requireIdle(kept);
    if (!isHealthy(kept.lifecycle)) {
      throw new Declined(
        'conflict',
        `Pipeline ${name} is not healthy, so no snapshot is taken: ${kept.lifecycle.failure?.cause}`,
        'Mend that first. No progress is lost meanwhile.',
      );
    }
    return store.catalog.transaction().execute((db) => takeSnapshot(db, name, kept.version, 'request', Date.now()));
  });
}
