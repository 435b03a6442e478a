// Makes one batch of some entries, with the last change of each key.
import { hash, randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { sumOf } from '../../base/lists.ts';
import { readParquet } from '../../engine/parquet.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { type Batch, keyText, OP, type Rows } from '../../sinks/sink.ts';
import type { Lane, Parcel } from '../lane.ts';
import { selectParcel } from '../past/history.ts';
import { writeEntryFile } from '../queries.ts';
import type { Workbench } from '../workbench.ts';

const [ENTRY, FILE, FIRST, LAST] = ['_cm_entry', '_cm_file', '_cm_first_op', '_cm_last_op'];

export interface MadeBatch {
  batch: Batch;
  /** The chain of the row that has a `keyText`. */
  chainOf(key: string): Promise<string>;
  free(): Promise<void>;
}

/** Their rows, each with its `ENTRY`. Files are read as one list, as there may be thousands. */
async function selectAll(bench: Workbench, lane: Lane, parcels: readonly Parcel[]): Promise<string> {
  const paths = parcels.flatMap(({ file }) => (file ? quoteText(bench.outbox.pathOf(file)) : []));
  const selects =
    paths.length === 0
      ? []
      : [
          `SELECT * EXCLUDE (${FILE}), split_part(parse_filename(${FILE}), '-', 1)::BIGINT AS ${ENTRY}
    FROM read_parquet([${paths.join(', ')}], filename = '${FILE}', hive_partitioning = false)`,
        ];
  for (const parcel of parcels.filter(({ file }) => !file))
    selects.push(`SELECT *, ${parcel.entry}::BIGINT AS ${ENTRY} FROM (${await selectParcel(bench, lane, parcel)})`);
  return selects.join(' UNION ALL BY NAME ');
}

/**
 * A key is new only if its first change says so, and a delete is of the row that the sink was last sent. Where keys
 * repeat, one that came and went is left out: its delete would take a row that someone else had there.
 */
function selectNet(all: string, { output, checkpoint }: Lane, repeat: boolean): string {
  const ofKey = `PARTITION BY ${output.key.map(quoteName).join(', ')}`;
  const marked = `SELECT *, arg_min(${OP}, ${ENTRY}) OVER (${ofKey}) AS ${FIRST}, arg_max(${OP}, ${ENTRY}) OVER (${ofKey}) AS ${LAST} FROM (${all})`;
  const op = `CASE WHEN ${LAST} = 'd' THEN 'd' WHEN ${FIRST} = 'i' THEN 'i' ELSE 'u' END`;
  const order = `CASE WHEN ${FIRST} = 'd' AND ${LAST} = 'd' THEN ${ENTRY} ELSE -${ENTRY} END`;
  return `SELECT * EXCLUDE (${ENTRY}, ${FIRST}, ${LAST}) REPLACE (${op} AS ${OP}) FROM (${marked})
    ${checkpoint.keyed && !repeat ? `WHERE NOT (${FIRST} = 'i' AND ${LAST} = 'd')` : ''}
    QUALIFY row_number() OVER (${ofKey} ORDER BY ${order}) = 1`;
}

async function rowsOf(
  bench: Workbench,
  lane: Lane,
  parts: readonly Parcel[],
): Promise<Omit<Rows, 'columns'> & { path?: string }> {
  const [first] = parts as [Parcel];
  const [rows, deletes] = [sumOf(parts, ({ rows }) => rows), sumOf(parts, ({ deletes }) => deletes)];
  if (parts.length === 1) return { query: await selectParcel(bench, lane, first), rows, deletes };
  const all = await selectAll(bench, lane, parts);
  const keysDiffer = !lane.checkpoint.keyed && !first.repeat && deletes === 0;
  if (keysDiffer) return { query: `SELECT * EXCLUDE (${ENTRY}) FROM (${all})`, rows, deletes };
  const path = join(bench.scratch, `batch-${randomUUID()}`);
  const net = await writeEntryFile(bench, selectNet(all, lane, first.repeat), path);
  const query = `SELECT * FROM ${readParquet([path])}`;
  const [counted] = await bench.engine.all<{ rows: number }>(
    `SELECT count(*)::DOUBLE AS rows FROM (${query}) WHERE ${OP} = 'd'`,
  );
  return { query, rows: net, deletes: counted?.rows ?? 0, path };
}

export async function makeBatch(bench: Workbench, lane: Lane, parcels: readonly Parcel[]): Promise<MadeBatch> {
  const last = parcels.at(-1) as Parcel;
  const { entry, repeat, live, columns, checkpoint } = last;
  const filled = parcels.filter(({ rows }) => rows > 0);
  const { path, ...rows } = await rowsOf(bench, lane, filled.length > 0 ? filled : [last]);
  return {
    batch: {
      ...rows,
      columns,
      repeat,
      live,
      version: checkpoint.stamp,
      position: { epoch: checkpoint.epoch, entry, checkpoint: JSON.stringify(checkpoint) },
      id: hash('md5', `${lane.id} ${checkpoint.epoch} ${checkpoint.stamp}`),
    },
    async chainOf(key) {
      if (parcels.every(({ chain }) => chain === last.chain)) return last.chain;
      const [found] = await bench.engine.all<{ entry: number }>(`SELECT max(${ENTRY})::DOUBLE AS entry
        FROM (${await selectAll(bench, lane, filled)}) WHERE ${keyText(lane.output.key)} = ${quoteText(key)}`);
      return (parcels.find((parcel) => parcel.entry === found?.entry) as Parcel).chain;
    },
    free: async () => (path ? rm(path, { force: true }) : undefined),
  };
}
