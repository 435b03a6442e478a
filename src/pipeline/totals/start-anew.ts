import { withDrafts } from '../../base/files.ts';
import { storageType } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { boundsOf, type Checkpoint, type Track } from '../checkpoint.ts';
import { KeyedStore } from '../keyed/keyed-store.ts';
import type { Lane } from '../lane.ts';
import { withOp, writeEntryFile } from '../queries.ts';
import { clearFailed, clearTotals } from '../set-aside/set-aside.ts';
import type { Workbench } from '../workbench.ts';
import { STALE } from './meaning.ts';
import { selectBareKeys } from './revise-totals.ts';

function atStart(checkpoint: Checkpoint, { chain, chainId, earlier }: Track): Track {
  const number = (boundsOf(checkpoint, chain)?.first ?? 0) - 1;
  return {
    chain,
    chainId,
    position: { number, hash: null },
    unrecordedThrough: null,
    final: number,
    settled: -1,
    // The sink may still hold rows that the state never knew of.
    earlier: earlier?.recorded === false ? { ...earlier, replaced: false } : null,
  };
}

/** Deletes a lane's stale totals from its sink, and puts it before its first blocks. After a crash it goes on. */
export async function startTotalsAnew(bench: Workbench, lane: Lane): Promise<void> {
  const { totals, columns } = lane.output;
  const stale = lane.checkpoint;
  if (!totals || stale.totals !== STALE) return;
  bench.log('info', `The totals of sink ${lane.sink} are deleted and counted again from the start.`);
  const common = { lane, inputs: [], repeat: false, checkpoint: stale, effect: { retractsAbove: -1 } };
  for (const { chain } of stale.tracks) {
    const change = (await bench.stages.tables.membersOf(lane.id, chain)).retractAbove(-1);
    await bench.outbox.append([
      {
        ...common,
        chain,
        draft: '',
        rows: 0,
        deletes: 0,
        committed: change.committed,
        async alongside(db) {
          await clearFailed(db, lane, chain, 0, Number.MAX_SAFE_INTEGER);
          await clearTotals(db, lane, () => true);
          await change.alongside(db);
        },
      },
    ]);
  }
  const { chain } = stale.tracks[0] as Track;
  const blank = `SELECT ${columns.map(({ name, type }) => `NULL::${storageType(type)} AS ${quoteName(name)}`)} WHERE false`;
  for await (const keys of new KeyedStore(bench.catalog, lane.id).keys(bench.entryRows)) {
    await withDrafts(bench.scratch, async (draft) => {
      const [path, bare] = [draft(), selectBareKeys({ draft }, totals, keys)];
      const rows = await writeEntryFile(bench, withOp(`${blank} UNION ALL BY NAME ${bare}`, 'd'), path);
      await bench.outbox.append([
        {
          ...common,
          chain,
          draft: path,
          rows,
          deletes: rows,
          alongside: (db) => new KeyedStore(db, lane.id).forget(keys),
        },
      ]);
    });
  }
  const tracks = stale.tracks.map((track) => atStart(stale, track));
  await bench.outbox.redefine(lane, { ...stale, totals: totals.identity, tracks });
}
