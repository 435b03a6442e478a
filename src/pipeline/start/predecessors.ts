// A lane that begins on a table with rows looks for its predecessors: deleted pipelines, and itself under another name.
import { hash } from 'node:crypto';
import type { Catalog } from '../../catalog/schema.ts';
import type { Definition } from '../../definition/definition.ts';
import type { WriterRow } from '../../sinks/common/position.ts';
import type { Output } from '../../transforms/plan.ts';
import {
  boundsOf,
  type Checkpoint,
  isRemade,
  type Legacy,
  parseCheckpoint,
  type Selection,
  type Track,
  tipOf,
} from '../checkpoint.ts';
import type { Cursor } from '../lane.ts';
import type { Resumption } from './resumption.ts';

/** A sink of some pipeline that has written to the table, and how far it got. */
interface Writer {
  pipeline: string;
  isDeleted: boolean;
  checkpoint: Checkpoint;
}

const withLegacies = (checkpoint: Checkpoint, of: (track: Track) => Legacy[] | undefined): Checkpoint => ({
  ...checkpoint,
  tracks: checkpoint.tracks.map((track) => ({ ...track, legacies: of(track) })),
});

/** The same for two sinks that make the same rows of a block, whatever they and their pipelines are called. */
export function rowsDigest({ transforms, sinks }: Definition, sink: string, selections: readonly Selection[]): string {
  const { from } = sinks.find(({ name }) => name === sink) ?? {};
  return hash('sha256', JSON.stringify([selections.map(({ digest }) => digest), transforms, from])).slice(0, 16);
}

async function writersStored(catalog: Catalog, rows: readonly WriterRow[]): Promise<Writer[]> {
  const written = rows.filter(({ checkpoint }) => checkpoint !== null);
  const deleted = written.length > 0 ? await catalog.selectFrom('deleted').select(['pipeline', 'epoch']).execute() : [];
  return written.map(({ pipeline, epoch, checkpoint }) => ({
    pipeline,
    isDeleted: deleted.some((one) => one.pipeline === pipeline && Number(epoch) <= one.epoch),
    checkpoint: parseCheckpoint(checkpoint as string),
  }));
}

/** For a destination that stores no positions, the writers that the catalog knows of. */
async function writersKnown(catalog: Catalog, own: string, { table, incarnation }: Checkpoint): Promise<Writer[]> {
  const lanes = await catalog
    .selectFrom('lanes')
    .select(['pipeline', 'acked_checkpoint'])
    .where('pipeline', '<>', own)
    .execute();
  const deleted = await catalog.selectFrom('deleted').selectAll().execute();
  return [
    ...lanes.flatMap(({ pipeline, acked_checkpoint: text }) =>
      text ? { pipeline, isDeleted: false, checkpoint: parseCheckpoint(text) } : [],
    ),
    ...deleted.flatMap(({ pipeline, checkpoints }) =>
      (JSON.parse(checkpoints ?? '[]') as Checkpoint[]).map((checkpoint) => ({
        pipeline,
        isDeleted: true,
        checkpoint,
      })),
    ),
  ].filter(({ checkpoint }) => checkpoint.table === table && !isRemade(checkpoint, incarnation));
}

/** What one predecessor has left of a chain, with what was left to it in turn. */
function legaciesOf(
  { pipeline, isDeleted, checkpoint }: Writer,
  heir: Checkpoint,
  { chain, chainId }: Track,
): Legacy[] {
  const track = checkpoint.tracks.find((one) => one.chain === chain && one.chainId === chainId);
  const first = boundsOf(checkpoint, chain)?.first ?? 0;
  if (!track || (boundsOf(heir, chain)?.last ?? -1) < first) return [];
  const [tip, { stamp }] = [tipOf(track), checkpoint];
  const earlier = (track.legacies ?? []).map((legacy) => ({
    ...legacy,
    stamp,
    ...(isDeleted && { pipeline, isDeleted }),
  }));
  if (!tip) return earlier;
  // If a final block goes, nothing says how far down the fork is.
  const from = tip.number > track.final ? Math.max(first, track.final + 1) : first;
  return [...earlier, { pipeline, isDeleted, stamp, tip, from, isRedone: false }];
}

/** For a lane that has sent nothing yet. Any other writer of the table answers for its own rows. */
function inherited(heir: Checkpoint, { winner }: Output, writers: readonly Writer[]): Checkpoint {
  const isSucceeded = (writer: Writer): boolean =>
    writers.some((other) => other !== writer && other.checkpoint.succeeds?.includes(writer.checkpoint.stamp));
  const predecessors = writers.filter(
    (writer) => (writer.isDeleted || writer.checkpoint.rows === heir.rows) && !isSucceeded(writer),
  );
  // Such a sink saves the row that it overwrites, so its own retraction would bring a predecessor's back.
  const savesRows = heir.keyed || winner !== null;
  const legacies = (track: Track): Legacy[] =>
    predecessors
      .flatMap((writer) => legaciesOf(writer, heir, track))
      .map((one) => ({ ...one, isRedone: !savesRows && (boundsOf(heir, track.chain)?.first ?? 0) <= one.from }));
  const succeeded = writers.filter((writer) => predecessors.includes(writer) || isSucceeded(writer));
  return { ...withLegacies(heir, legacies), succeeds: succeeded.map(({ checkpoint }) => checkpoint.stamp) };
}

/** A predecessor that has written since is at work, and retracts its rows itself. */
const withoutRevived = (heir: Checkpoint, writers: readonly Writer[]): Checkpoint =>
  withLegacies(heir, ({ legacies = [] }) =>
    legacies.filter(
      ({ isDeleted, stamp }) => isDeleted || writers.some(({ checkpoint }) => checkpoint.stamp === stamp),
    ),
  );

/** Null if the sink cannot tell, or is down. */
async function writersOf(resumption: Resumption, sink: string, checkpoint: Checkpoint): Promise<Writer[] | null> {
  const { catalog, definition, sightings, stored, writers } = resumption;
  const rows = writers.get(sink);
  if (rows) return writersStored(catalog, rows);
  if (!sightings.get(sink)) return null;
  return stored.get(sink) ? writersKnown(catalog, definition.name, checkpoint) : [];
}

export async function withPredecessors(
  resumption: Resumption,
  cursor: Cursor,
  checkpoint: Checkpoint,
): Promise<Checkpoint> {
  const { sink, acked, pending } = cursor;
  const position = resumption.stored.get(sink);
  const isNew = !acked && pending.length === 0 && (!position || position === 'unkept');
  const isWatching = checkpoint.tracks.some(({ legacies }) => legacies?.length);
  const writers = isNew || isWatching ? await writersOf(resumption, sink, checkpoint) : null;
  if (!writers) return checkpoint;
  const output = resumption.plan.outputs.find((one) => one.sink === sink) as Output;
  return isNew ? inherited(checkpoint, output, writers) : withoutRevived(checkpoint, writers);
}

/** Starting over says that the orphaned rows at which the last run stopped have been deleted. */
export const withoutReported = ({ reported, ...checkpoint }: Checkpoint): Checkpoint =>
  withLegacies(checkpoint, ({ legacies }) => legacies?.filter(({ tip }) => !reported?.includes(tip.hash)));
