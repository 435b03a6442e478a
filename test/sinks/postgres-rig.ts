import pg from 'pg';
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { query, startPostgres } from '../support/postgres.ts';
import { ALWAYS_COPY, postgresTable, useRig } from './rig.ts';

/** A server for one test file. `fresh` moves to a new database. */
export function usePostgres(options = async () => ({})) {
  const rig = useRig();
  let roles = 0;
  const self = {
    folder: rig.folder,
    server: undefined,
    url: '',
    async fresh() {
      self.url = await self.server.createDatabase();
    },
    sql: (text, values?) => query(self.url, text, values),
    /** The first value of each row. */
    values: async (text) => (await self.sql(text)).map((row) => Object.values(row)[0]),
    sink: ({ table = 't', definition = {}, ...context } = {}) =>
      rig.sinkFor(postgresTable(table, definition), { secret: self.url, tuning: ALWAYS_COPY, ...context }),
    async opened(context = {}) {
      const sink = await self.sink(context);
      await sink.open();
      return sink;
    },
    /** A new role that can log in. ROLE in `grants` stands for it. */
    async role(grants = '') {
      const name = `role_${++roles}`;
      await self.sql(`CREATE ROLE ${name} LOGIN PASSWORD 'hunter2'; ${grants.replaceAll(/\bROLE\b(?! ROLE)/g, name)}`);
      return { name, secret: self.url.replace('postgres:postgres@', `${name}:hunter2@`) };
    },
    /** A connection that stays open until the test ends. */
    async session() {
      const client = new pg.Client(self.url);
      await client.connect();
      onTestFinished(() => client.end());
      return client;
    },
    /** Resolves once a sink's connection is in some state. */
    untilSink: (condition) =>
      vi.waitUntil(
        async () =>
          (await self.sql(`SELECT FROM pg_stat_activity WHERE application_name = 'chainmirror' AND ${condition}`))
            .length,
        { timeout: 30_000 },
      ),
  };
  beforeAll(async () => {
    self.server = await startPostgres(await options(rig.folder));
    await self.fresh();
  });
  afterAll(() => self.server.close());
  return self;
}

/** A trigger that runs a PL/pgSQL body for each row of `t`. */
export const trigger = (name, when, body) => `
  CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER ${name} ${when} ON t FOR EACH ROW EXECUTE FUNCTION ${name}();`;

export const PLAIN_TABLE = 'CREATE TABLE t (id text PRIMARY KEY, amount numeric);';

/** Changes of one kind, to keys that are single letters. */
export const changes = (op, ids, amount = 1) => [...ids].map((id) => [op, id, amount]);

export const CONTENTS = 'SELECT id || amount FROM t ORDER BY id';
