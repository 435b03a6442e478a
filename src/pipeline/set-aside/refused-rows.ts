// Sets aside the rows that a sink can never take: those that it names, or that rehearsing halves of a batch finds.
import { hash, randomUUID } from 'node:crypto';
import { critical } from '../../base/errors.ts';
import { POSITION, storageType } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { type Batch, keyText, OP, type Refused, RowRefused, type Sink } from '../../sinks/sink.ts';
import type { MadeBatch } from '../delivery/make-batch.ts';
import type { Lane } from '../lane.ts';
import { rowText } from '../queries.ts';
import type { Workbench } from '../workbench.ts';
import { clearRefused, describeAside, gatherAside, refusedKeys, saveAside } from './set-aside.ts';

const NUMBER = '_cm_number';

type Origin = Pick<MadeBatch, 'chainOf'> & { sink: Sink; lane: Lane };

/** Encodes a batch, hands it to `use`, and frees it. */
async function encoded<T>(sink: Sink, batch: Batch, use: (load: unknown) => Promise<T>): Promise<T> {
  const load = await sink.encode(batch);
  try {
    return await use(load);
  } finally {
    await sink.discard?.(load);
  }
}

async function* refusedIn(
  sink: Sink,
  part: (from: number, to: number) => Batch,
  from: number,
  to: number,
): AsyncGenerator<{ number: number; cause: string }> {
  const batch = part(from, to);
  try {
    await encoded(sink, batch, async (load) => sink.rehearse?.(batch, load));
  } catch (error) {
    if (!(error instanceof RowRefused)) throw error;
    if (from === to) return yield { number: from, cause: error.message };
    const middle = Math.floor((from + to) / 2);
    yield* refusedIn(sink, part, from, middle);
    yield* refusedIn(sink, part, middle + 1, to);
  }
}

/**
 * A query that deletes the keys of another's rows. An earlier row of a key is still a row of the chain, so it stays when
 * a later one is refused; but an earlier total is only wrong.
 */
function staleTotals({ output }: Lane, { columns }: Batch, refused: string): string {
  const values = columns.map(({ name, type }) =>
    output.key.includes(name) ? quoteName(name) : `NULL::${storageType(type)} AS ${quoteName(name)}`,
  );
  return `SELECT ${[...values, ...Object.values(POSITION)].join(', ')}, 'd' AS ${OP} FROM (${refused})`;
}

/** A later change to a key takes the place of its row that was set aside. */
export async function forgetOvertaken({ catalog, engine }: Workbench, lane: Lane, batch: Batch): Promise<void> {
  const keys = batch.rows > 0 ? await refusedKeys(catalog, lane) : [];
  if (keys.length === 0) return;
  const found = await engine.all<{ key: string }>(
    `SELECT * FROM (SELECT ${keyText(lane.output.key)} AS key FROM (${batch.query})) WHERE key IN (${keys.map(quoteText).join()})`,
  );
  await clearRefused(
    catalog,
    lane,
    found.map(({ key }) => key),
  );
}

/** Sets aside the rows that a sink has left out of a batch, and answers how many they are. */
export async function setAsideNamed(
  bench: Workbench,
  origin: Origin,
  batch: Batch,
  refused: readonly Refused[],
): Promise<number> {
  if (refused.length === 0) return 0;
  const { catalog, engine, clock, log } = bench;
  const { lane, chainOf } = origin;
  const causes = new Map(refused.map(({ key, cause }) => [key, cause]));
  const identity = keyText(lane.output.key);
  const named = `SELECT * FROM (${batch.query}) WHERE ${identity} IN (${[...causes.keys()].map(quoteText).join()})`;
  const found = await engine.all<{ identity: string; block: number; row: string; op: string }>(`
    SELECT ${identity} AS identity, ${POSITION.block}::DOUBLE AS block, ${rowText(batch.columns)} AS row, ${OP} AS op
    FROM (${named}) ORDER BY 2`);
  if (found.length < causes.size) throw new Error('A sink named a row that is not in its batch.');
  const aside = await gatherAside(catalog, lane);
  for (const { op, ...row } of found) {
    const cause = causes.get(row.identity) as string;
    if (op === 'd') {
      const hint = 'Mend the destination and start again. A delete is never set aside, as a wrong row would stay.';
      throw critical(`It refuses to delete a row of block ${row.block}: ${cause}`, { hint });
    }
    aside.add({ ...row, stage: 'sink', chain: await chainOf(row.identity), cause });
  }
  await catalog.transaction().execute((db) => saveAside(db, lane, aside.rows, clock.now()));
  if (lane.output.totals) {
    const [query, id, rows] = [staleTotals(lane, batch, named), hash('md5', `${batch.id} stale`), found.length];
    await writeAndSetAside(bench, origin, { ...batch, query, id, rows, deletes: rows });
  }
  log('warn', describeAside(lane.sink, aside.rows));
  return aside.rows.length;
}

async function writeAndSetAside(bench: Workbench, origin: Origin, batch: Batch): Promise<number> {
  const named = await encoded(origin.sink, batch, async (load) => (await origin.sink.write(batch, load)) ?? []);
  return setAsideNamed(bench, origin, batch, named);
}

/**
 * Sets aside the rows that the sink refuses, writes the rest, and answers how many were left out. A delete is never
 * left out, as a wrong row would stay.
 */
export async function writeAroundRefused(bench: Workbench, origin: Origin, batch: Batch): Promise<number> {
  const { sink, lane, chainOf } = origin;
  const { catalog, engine, clock, log } = bench;
  const table = quoteName(`batch ${randomUUID()}`);
  await engine.run(`CREATE TABLE ${table} AS
    SELECT *, row_number() OVER (ORDER BY ${OP} = 'd', ${POSITION.block}) AS ${NUMBER} FROM (${batch.query})`);
  const where = (condition: string): string => `SELECT * EXCLUDE (${NUMBER}) FROM ${table} WHERE ${condition}`;
  const part = (from: number, to: number): Batch => ({
    ...batch,
    query: where(`${NUMBER} BETWEEN ${from} AND ${to}`),
    rows: to - from + 1,
    deletes: 0,
  });
  try {
    const aside = await gatherAside(catalog, lane);
    const numbers = [0];
    const upserts = batch.rows - batch.deletes;
    for await (const { number, cause } of upserts > 0 ? refusedIn(sink, part, 1, upserts) : []) {
      const [found] = (await engine.all(`
        SELECT ${keyText(lane.output.key)} AS identity, ${POSITION.block}::DOUBLE AS block, ${rowText(batch.columns)} AS row
        FROM ${table} WHERE ${NUMBER} = ${number}`)) as [{ identity: string; block: number; row: string }];
      aside.add({ ...found, stage: 'sink', chain: await chainOf(found.identity), cause });
      numbers.push(number);
    }
    await catalog.transaction().execute((db) => saveAside(db, lane, aside.rows, clock.now()));
    const isRefused = `${NUMBER} IN (${numbers.join()})`;
    const stale = lane.output.totals ? aside.rows.length : 0;
    const deletes = staleTotals(lane, batch, where(`${isRefused} AND ${stale > 0}`));
    const rest = {
      ...batch,
      query: `SELECT * FROM (${where(`NOT ${isRefused}`)} UNION ALL BY NAME ${deletes})`,
      rows: batch.rows - aside.rows.length + stale,
      deletes: batch.deletes + stale,
    };
    const named = await writeAndSetAside(bench, origin, rest);
    if (aside.rows.length > 0) log('warn', describeAside(lane.sink, aside.rows));
    return aside.rows.length + named;
  } finally {
    await engine.run(`DROP TABLE ${table}`);
  }
}
