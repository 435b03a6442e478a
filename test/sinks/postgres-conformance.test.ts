import { afterAll, beforeAll, describe } from 'vitest';
import { quoteName } from '../../src/engine/quote.ts';
import {
  type Postgres,
  pgbouncerProgram,
  query,
  realPostgres,
  startPgBouncer,
  startPostgres,
} from '../support/postgres.ts';
import { needs } from '../support/skip.ts';
import { conformance, selectAll } from './conformance.ts';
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
  conformance({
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
