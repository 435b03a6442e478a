import { beforeEach, expect, test } from 'vitest';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { realPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';
import { CONTENTS, changes, PLAIN_TABLE, trigger, usePostgres } from './postgres-rig.ts';
import { columnsOf, expectFailure, positionAt } from './rig.ts';

const DML = 'GRANT SELECT, INSERT, UPDATE, DELETE ON t TO ROLE;';
const MAY_CREATE = 'GRANT CREATE ON SCHEMA public TO ROLE;';

needs(realPostgres).describe('hosted Postgres', () => {
  const db = usePostgres();
  let database: string;
  beforeEach(async () => {
    await db.fresh();
    database = new URL(db.url).pathname.slice(1);
    await db.sql(`REVOKE TEMP ON DATABASE ${database} FROM PUBLIC; REVOKE CREATE ON SCHEMA public FROM PUBLIC`);
  });

  const shelves = () =>
    db.values("SELECT schemaname || '.' || tablename FROM pg_tables WHERE tablename ~ 'positions$' ORDER BY 1");
  const followHint = ({ hint }) => db.sql(hint.replace(/^.*?(run|such as): /, ''));

  async function exercise(context) {
    const sink = await db.opened(context);
    await sink.send(changes('i', 'abc'));
    await sink.send(changes('i', 'cd', 2));
    await sink.send([...changes('d', 'a'), ...changes('u', 'b', 3)]);
    expect(await db.values(CONTENTS)).toEqual(['b3', 'c2', 'd2']);
  }

  test('a role with nothing but DML on one table writes, and keeps no position', async () => {
    await db.sql(PLAIN_TABLE);
    const { secret } = await db.role(DML);
    await exercise({ secret });
    expect(await (await db.sink({ secret })).open()).toBe('unkept');
  });

  test('such a role goes on with its own totals, and refuses those of another pipeline', async () => {
    await db.sql('CREATE TABLE t (address text PRIMARY KEY, transfers bigint)');
    const chain = new ModelChain(7, 'hosted').mine(30);
    const { secret } = await db.role(DML);
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain), CHAINMIRROR_SECRET_DB: secret });
    const runTo = (name, end_block) => {
      const file = space.write({
        ...{
          name,
          apiVersion: 3,
          sources: { erc20: { type: 'dataset', dataset_name: 'model.erc20_transfers', end_block } },
        },
        transforms: {
          totals: { primary_key: 'address', sql: 'SELECT address, count(*) AS transfers FROM erc20 GROUP BY address' },
        },
        sinks: { out: { type: 'postgres', from: 'totals', schema: 'public', table: 't', secret_name: 'DB' } },
      });
      return space.run('run', file);
    };
    for (const end of [10, 20]) expect(await runTo('own', end)).toMatchObject({ code: 0 });
    expect(await runTo('another', 30)).toMatchObject({ code: 1, stderr: expect.stringContaining('has rows already') });
    const counted = chain.transfers().filter(({ block }) => block.number <= 20).length;
    expect(await db.values('SELECT sum(transfers)::int FROM t')).toEqual([counted]);
  });

  test('such a role is told what it needs to bring rows back, and that is enough', async () => {
    await db.sql(PLAIN_TABLE);
    const context = { secret: (await db.role(DML)).secret, keyRepeats: true };
    await (await db.opened(context)).send(changes('i', 'a'));
    expect(await (await db.sink(context)).open('keep')).toBe('unkept');
    await followHint(await expectFailure(db.opened(context), 'critical', /nowhere to keep them/));
    const sink = await db.opened(context);
    await sink.send(changes('i', 'a', 2));
    await sink.send(changes('d', 'a', 2));
    expect(await db.values(CONTENTS)).toEqual(['a1']);
    expect(await (await db.sink(context)).open()).toEqual(positionAt(2));
  });

  test('each missing privilege comes with the statement that settles it', async () => {
    const { name, secret } = await db.role('CREATE SCHEMA s;');
    const context = { secret, definition: { schema: 's' } };
    await followHint(await expectFailure(db.opened(context), 'critical', /may not create it/));
    await db.sql(`GRANT SELECT, INSERT ON s.t TO ${name}`);
    await followHint(
      await expectFailure(db.opened(context), 'critical', /lacks USAGE ON SCHEMA "s" and UPDATE, DELETE/),
    );
    const wider = { ...context, columns: columnsOf({ id: 'text', note: 'text' }) };
    await followHint(await expectFailure(db.opened(wider), 'critical', /lacks the column note/));
    const sink = await db.opened(wider);
    await sink.send([['i', 'a', 'b']]);
    expect(await db.values('SELECT note FROM s.t')).toEqual(['b']);
    await db.sql(`REVOKE INSERT ON s.t FROM ${name}`);
    await expectFailure(sink.send([['i', 'c', 'd']]), 'critical', /permission denied/);
  });

  test('bookkeeping goes beside the table, and is found there after privileges change', async () => {
    const { name, secret } = await db.role(MAY_CREATE);
    await exercise({ secret });
    await db.sql(`GRANT CREATE ON DATABASE ${database} TO ${name}; REVOKE CREATE ON SCHEMA public FROM ${name}`);
    expect(await (await db.sink({ secret })).open()).toEqual(positionAt(3));
    expect(await shelves()).toEqual(['public._chainmirror_positions']);
    await db.opened({ secret, pipeline: 'other' });
    expect(await shelves()).toEqual(['chainmirror.positions', 'public._chainmirror_positions']);
    expect(await (await db.sink({ secret })).open()).toEqual(positionAt(3));
    expect(await (await db.sink()).open()).toEqual(positionAt(3));
  });

  test('a role that is shut out of its bookkeeping starts no other', async () => {
    await db.opened({ table: 'first' });
    const { name, secret } = await db.role(`${MAY_CREATE} GRANT USAGE ON SCHEMA chainmirror TO ROLE;
      GRANT ALL ON ALL TABLES IN SCHEMA chainmirror TO ROLE`);
    await exercise({ secret });
    for (const lost of ['USAGE ON SCHEMA chainmirror', 'UPDATE ON chainmirror.positions']) {
      await db.sql(`REVOKE ${lost} FROM ${name}`);
      await followHint(await expectFailure(db.opened({ secret }), 'critical', /cannot use the bookkeeping/));
      expect(await (await db.sink({ secret })).open()).toEqual(positionAt(3));
    }
  });

  test('several roles share a database and a schema', async () => {
    const grants = `${MAY_CREATE} GRANT CREATE ON DATABASE ${database} TO ROLE`;
    const roles = [await db.role(grants), await db.role(grants), await db.role(grants)];
    await Promise.all(
      roles.map(async ({ name, secret }) => (await db.opened({ secret, table: name })).send(changes('i', 'a'))),
    );
    for (const { name, secret } of roles)
      expect(await (await db.sink({ secret, table: name })).open()).toEqual(positionAt(1));
    expect(await shelves()).toHaveLength(3);
  });

  test("a table that another role's sink made anew has no position", async () => {
    const [first, second] = [await db.role(MAY_CREATE), await db.role(MAY_CREATE)];
    await exercise({ secret: first.secret });
    await db.sql('DROP TABLE t');
    await exercise({ secret: second.secret, pipeline: 'other' });
    await db.sql(`GRANT ALL ON t TO ${first.name}`);
    expect(await (await db.sink({ secret: first.secret })).open()).toBeNull();
  });

  test.each([
    ['with', 'GRANT TEMP ON DATABASE NAME TO ROLE;'],
    ['without', ''],
  ])('row security, %s TEMP, is obeyed and hides no failure', async (_, temp) => {
    await db.sql(`${PLAIN_TABLE} ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY seen ON t FOR SELECT USING (true);
      CREATE POLICY added ON t FOR INSERT WITH CHECK (id <> 'x'); CREATE POLICY changed ON t FOR UPDATE USING (true)`);
    const { secret } = await db.role(DML + MAY_CREATE + temp.replace('NAME', database));
    const context = { secret, tuning: { copyFromRows: 1, parameterBytes: 16 } };
    await followHint(await expectFailure(exercise(context), 'critical', /from deleting a retracted row/));
    await exercise(context);
    const refused = (await db.opened(context)).send(changes('i', 'efx'));
    await expectFailure(refused, 'critical', /violates row-level security policy/);
    expect(await db.values(CONTENTS)).toEqual(['b3', 'c2', 'd2']);
  });

  test("writes outlast the database's statement timeout", async () => {
    await db.sql(
      PLAIN_TABLE +
        trigger(
          'slow',
          'BEFORE INSERT OR DELETE',
          "IF coalesce(NEW.id, OLD.id) = 'a' THEN PERFORM pg_sleep(0.4); END IF",
        ),
    );
    const { secret } = await db.role(`${DML} ${MAY_CREATE} ALTER ROLE ROLE SET statement_timeout = '300ms';
      ALTER ROLE ROLE SET default_transaction_isolation = 'serializable'; ALTER ROLE ROLE SET search_path = ''`);
    await exercise({ secret });
  });
});
