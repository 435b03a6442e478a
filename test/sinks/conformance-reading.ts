import { expect, test } from 'vitest';
import { transient } from '../../src/base/errors.ts';
import { realPostgres } from '../support/postgres.ts';
import { needs } from '../support/skip.ts';
import { HOSTILE } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, listOf, MAX_UINT256, pairs, positionAt } from './rig.ts';

/** A comparison that finds so many rows the same, by their digests alone, and nothing else. */
export const counts = (same, more = {}) => ({
  ...{ same, missing: 0, changed: 0, moved: 0, extra: 0, listed: [], narrowed: false },
  ...more,
});

/** What the table reader of every sink must do. In the SQL given to `run`, `$t` is the table. */
export function readingConformance({ dialect, make, opened, held, run }) {
  async function written(text) {
    const sink = await opened();
    await sink.send(changes('i', text));
    return { sink, reader: await sink.reader() };
  }

  test('a reader sees the position, who made the table and who else writes it', async () => {
    expect(await (await (await make()).reader()).view()).toBeNull();
    const { sink, reader } = await written('a=1');
    expect(await reader.view()).toMatchObject({ position: positionAt(1), isCreated: true, otherWriters: [] });
    await (await opened({ pipeline: 'other' })).send(changes('i', 'b=2'));
    expect((await reader.view()).otherWriters).toEqual(['sink out of pipeline other']);
    // Reading has claimed nothing.
    await sink.send(changes('i', 'c=3'));
  });

  test('a table that the sink found is not one that it created', async () => {
    await run('CREATE TABLE $t (id TEXT PRIMARY KEY, amount TEXT)');
    expect(await (await written('a=1')).reader.view()).toMatchObject({ isCreated: false, isIndexed: true });
  });

  const { test: concurrently } = needs(dialect === 'postgres' ? realPostgres : {});
  concurrently('a comparison does not see what is written after its snapshot', async () => {
    const { sink, reader } = await written('a=1 b=2');
    const write = () => sink.send([...changes('u', 'a=9'), ...changes('d', 'b=2'), ...changes('i', 'c=3')]);
    expect(await reader.compare(pairs('a=1 b=2'), undefined, undefined, write)).toEqual(counts(2));
    expect(await reader.compare(pairs('a=1 b=2'))).toMatchObject({ same: 0, changed: 1, missing: 1, extra: 1 });
  });

  test('finds unchanged whatever the sink wrote, and repairs it to the same', async () => {
    const types = { id: 'text', block: 'int64', flag: 'boolean', amount: 'wide', tiny: 'double', bytes: 'binary' };
    const columns = columnsOf({ ...types, at: 'timestamp', 'a "list"': listOf('text') });
    const rows = [...HOSTILE, 'a\0b'].map((text, at) => [
      ...[text, at, at % 2 === 0, MAX_UINT256, ['1e-18', 'nan', 'inf', null][at % 4], '\\x00\\xFF'],
      ...['2024-01-02 03:04:05.678', JSON.stringify([text])],
    ]);
    const sink = await opened({ columns, key: ['id', 'block'] });
    await sink.send(rows.map((row) => ['i', ...row]));
    const reader = await sink.reader();
    const clean = { same: rows.length, listed: [] };
    expect(await reader.compare(rows)).toMatchObject(clean);
    const offByOne = rows.map((row) => row.with(3, BigInt(MAX_UINT256) - 1n));
    expect(await reader.compare(offByOne)).toMatchObject({ same: 0, changed: rows.length });
    await run('UPDATE $t SET tiny = 2e-18; DELETE FROM $t WHERE block % 2 = 0');
    await reader.repair(rows);
    expect(await reader.compare(rows)).toMatchObject(clean);
  });

  test('a repair writes, overwrites and deletes, and leaves the position and the writer', async () => {
    const { sink, reader } = await written('a=1 b=2 x=9');
    await reader.repair(pairs('a=1 b=5 c=3'));
    expect(await held()).toEqual(pairs('a=1 b=5 c=3'));
    expect((await reader.view()).position).toEqual(positionAt(1));
    await sink.send(changes('i', 'd=4'));
  });

  test('the fence gets the position as it is now, and can call the repair off', async () => {
    const { sink, reader } = await written('a=1 x=9');
    const fence = async ({ entry }) => Promise.reject(transient(`at entry ${entry}`));
    await expectFailure(reader.repair(pairs('a=5'), { between: () => sink.send([]), fence }), 'transient', /entry 2/);
    expect(await held()).toEqual(pairs('a=1 x=9'));
  });
}
