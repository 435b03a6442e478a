// Sets aside the rows that a sink can never take: those that it names, or that rehearsing halves of a batch finds.
import { randomUUID } from 'node:crypto';
import { critical } from '../base/errors.ts';
import { POSITION } from '../engine/columns.ts';
import { quoteName, quoteText } from '../engine/quote.ts';
import { type Batch, OP, type Refused, RowRefused, type Sink } from '../sinks/sink.ts';
import type { Lane } from './lane.ts';
import type { MadeBatch } from './make-batch.ts';
import { keyText, rowText } from './queries.ts';
import { clearRefused, describeAside, gatherAside, refusedKeys, saveAside } from './set-aside.ts';
import type { Workbench } from './workbench.ts';

const NUMBER = '_cm_number';

type Origin = Pick<MadeBatch, 'chainOf'> & { lane: Lane };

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
  { catalog, engine, clock, log }: Workbench,
  { lane, chainOf }: Origin,
  batch: Batch,
  refused: readonly Refused[],
): Promise<number> {
  if (refused.length === 0) return 0;
  const causes = new Map(refused.map(({ key, cause }) => [key, cause]));
  const identity = keyText(lane.output.key);
  const found = await engine.all<{ identity: string; block: number; row: string; op: string }>(`
    SELECT ${identity} AS identity, ${POSITION.block}::DOUBLE AS block, ${rowText(batch.columns)} AS row, ${OP} AS op
    FROM (${batch.query}) WHERE ${identity} IN (${[...causes.keys()].map(quoteText).join()}) ORDER BY 2`);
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
  log('warn', describeAside(lane.sink, aside.rows));
  return aside.rows.length;
}

/**
 * Sets aside the rows that the sink refuses, writes the rest, and answers how many were left out. A delete is never
 * left out, as a wrong row would stay.
 */
export async function writeAroundRefused(
  bench: Workbench,
  { sink, lane, chainOf }: Origin & { sink: Sink },
  batch: Batch,
): Promise<number> {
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
    // An earlier row of a key is still a row of the chain, but an earlier total is only wrong.
    const bare = [...lane.output.key.map(quoteName), ...Object.values(POSITION), `'d' AS ${OP}`];
    const stale = lane.output.totals ? aside.rows.length : 0;
    const deletes = `SELECT ${bare.join(', ')} FROM ${table} WHERE ${isRefused} AND ${stale > 0}`;
    const rest = {
      ...batch,
      query: `SELECT * FROM (${where(`NOT ${isRefused}`)} UNION ALL BY NAME ${deletes})`,
      rows: batch.rows - aside.rows.length + stale,
      deletes: batch.deletes + stale,
    };
    const named = await encoded(sink, rest, async (load) => (await sink.write(rest, load)) ?? []);
    if (aside.rows.length > 0) log('warn', describeAside(lane.sink, aside.rows));
    return aside.rows.length + (await setAsideNamed(bench, { lane, chainOf }, rest, named));
  } finally {
    await engine.run(`DROP TABLE ${table}`);
  }
}
