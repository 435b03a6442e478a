import { afterAll, beforeAll, describe } from 'vitest';
import { quoteName } from '../../src/engine/quote.ts';
import {
  type Postgres,
  pgbouncerProgram,
  postgresIsEmbedded,
  query,
  realPostgres,
  startPgBouncer,
  startPostgres,
} from '../support/postgres.ts';
import { needs } from '../support/skip.ts';
import { conformance, conformanceOfValues } from './conformance.ts';
import { selectAll, tableConformance } from './conformance-tables.ts';
import { ALWAYS_COPY, postgresTable, useRig } from './rig.ts';

const rig = useRig();
let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.close());

function conformanceWith(tuning, route = (url) => url) {
  let url: string;
  beforeAll(async () => {
    url = await postgres.createDatabase();
  });
  tableConformance({
    dialect: 'postgres',
    positions: 'chainmirror.positions',
    sink: (table, context) => rig.sinkFor(postgresTable(table), { secret: route(url), tuning, ...context }),
    run: (sql) => query(url, sql),
    async read(table, names) {
      const texts = `ARRAY[${names.map((name) => `${quoteName(name)}::text`).join(', ')}] AS texts`;
      return (await query(url, selectAll(table, [texts]))).map((row) => row.texts);
    },
  });
}

describe('Postgres', () => {
  let url: string;
  beforeAll(async () => {
    url = await postgres.createDatabase();
    await query(url, "CREATE ROLE stranger LOGIN PASSWORD 'right'");
  });
  const secret = (port) => url.replace(`:${postgres.port}/`, `:${port}/`);
  const destination = {
    keys: (table) => ({ type: 'postgres', secret_name: 'OUT', schema: 'public', table }),
    port: () => postgres.port,
    secret,
    wrongSecret: postgresIsEmbedded
      ? undefined
      : (port) => secret(port).replace('postgres:postgres', 'stranger:hunter2'),
    dropsNul: true,
    read: (table, { columns }) =>
      query(
        url,
        selectAll(
          table,
          columns.map(({ name }) => `${quoteName(name)}::text`),
        ),
      ),
  };
  conformance(destination);
  describe('by COPY', () => conformanceOfValues({ ...destination, context: { tuning: ALWAYS_COPY } }));
});

describe('Postgres, by COPY', () => conformanceWith(ALWAYS_COPY));

describe('Postgres, by parameter', () => conformanceWith({ copyFromRows: Infinity, parameterBytes: 4096 }));

needs({ ...realPostgres, pgbouncer: pgbouncerProgram }).describe('Postgres, through PgBouncer', () => {
  let pooler: Awaited<ReturnType<typeof startPgBouncer>>;
  beforeAll(async () => {
    pooler = await startPgBouncer(postgres);
  });
  afterAll(() => pooler.close());
  conformanceWith({ copyFromRows: 2 }, (url) => pooler.through(url));
});
