import { expect, test } from 'vitest';
import { changes, columnsOf, expectFailure, pairs } from './rig.ts';

/** What every sink into a SQL table must do. `create` makes a table of the user's own, which is `$t` to `run`. */
export function sqlConformance({ make, opened, held, run, create }) {
  test("adds a gained column, and still takes an earlier version's batch", async () => {
    await (await opened()).send(changes('i', 'a=1'));
    const sink = await opened({ columns: columnsOf({ note: 'text', id: 'text', amount: 'wide' }) });
    await sink.send([['i', 'b', 'x', 2]], { columns: columnsOf({ id: 'text', dropped: 'text', amount: 'wide' }) });
    await sink.send([['i', 'new', 'c', 3]]);
    expect((await held(['id', 'amount', 'note'])).map(String)).toEqual(['a,1,', 'b,2,', 'c,3,new']);
  });

  test("does not take a filled table for an aggregate's", async () => {
    await create();
    await run("INSERT INTO $t (id, amount) VALUES ('a', '1')");
    await expectFailure((await make({ holdsTotals: true })).open(), 'critical', /never overwrites totals/);
  });

  test('a repair leaves each row that the writer has changed since the comparison', async () => {
    const sink = await opened();
    await sink.send(changes('i', 'a=1 b=2 x=9'));
    const between = () => sink.send([...changes('u', 'a=7 x=7'), ...changes('i', 'c=7')]);
    await (await sink.reader()).repair(pairs('a=5 b=5 c=5'), { between });
    expect(await held()).toEqual(pairs('a=7 b=5 c=7 x=7'));
  });
}
