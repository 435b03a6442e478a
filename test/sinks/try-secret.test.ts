import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { tryClickHouse } from '../../src/sinks/clickhouse/trial.ts';
import { tryDynamodb } from '../../src/sinks/dynamodb/trial.ts';
import { tryS3 } from '../../src/sinks/files/s3-access.ts';
import { trySqs } from '../../src/sinks/sqs/trial.ts';
import { freePort, type Postgres, query, realPostgres, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { startServer } from '../support/server.ts';
import { needs } from '../support/skip.ts';
import { expectFailure } from './rig.ts';

needs(realPostgres).describe('secret test', () => {
  let postgres: Postgres;
  let url: string;
  beforeAll(async () => {
    postgres = await startPostgres();
    url = await postgres.createDatabase();
    await query(url, "CREATE ROLE reader LOGIN PASSWORD 'hunter2'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
  });
  afterAll(() => postgres.close());

  test('says which of host, TLS, password and permission is wrong', async () => {
    const wrong = {
      HOST: [url.replace(`${postgres.port}`, `${await freePort()}`), /ECONNREFUSED.*host and port/s],
      TLS: [`${url}?sslmode=require`, /Turn on TLS/],
      PASSWORD: [url.replace('postgres:postgres', 'reader:hunter2x'), /password authentication failed/],
      PERMISSION: [url.replace('postgres:postgres', 'reader:hunter2'), /reader has no permission/],
      PLAIN: ['https://me:hunter2@127.0.0.1:1', /Give --sink and one of .*postgres/],
    };
    const space = workspace(
      Object.fromEntries(Object.entries(wrong).map(([name, [value]]) => [`CHAINMIRROR_SECRET_${name}`, value])),
    );
    for (const [name, [, cause]] of Object.entries(wrong)) {
      const { code, stderr } = await space.run('secret', 'test', name);
      expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
      expect(stderr).not.toContain('hunter2');
    }
  });

  test('tries a stored secret through the server, and changes nothing', async () => {
    const server = await startServer(workspace());
    await server.ok('secret', 'create', '--name', 'db', '--value', url);
    expect(await server.ok('secret', 'test', 'db')).toMatch(/^Postgres .* lets postgres write to/);
    expect(await query(url, 'SELECT FROM pg_stat_user_tables')).toEqual([]);
  });
});

test('each type of secret reaches the trial of its sink', async () => {
  const server = createServer((socket) => socket.resetAndDestroy());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const place = `127.0.0.1:${server.address().port}`;
  const secrets = {
    MYSQL: [`mysql://me:hunter2@${place}/chain`],
    CLICKHOUSE: [`http://me:hunter2@${place}/chain`, '--sink', 'clickhouse'],
    OPENSEARCH: [
      JSON.stringify({ type: 'elasticSearch', host: `http://${place}`, username: 'me', password: 'hunter2' }),
    ],
  };
  for (const [name, [value, ...flags]] of Object.entries(secrets)) {
    const { code, stderr } = await workspace({ CHAINMIRROR_SECRET_OUT: value }).run('secret', 'test', 'out', ...flags);
    expect([code, stderr], name).toEqual([1, expect.stringContaining(place)]);
    expect(stderr).not.toContain('hunter2');
  }
});

async function answering(answer) {
  const server = createHttpServer(async (request, response) => response.end(answer(await text(request))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test.each([
  ['s3', tryS3],
  ['sqs', trySqs],
  ['dynamodb', tryDynamodb],
])('does not take a host that accepts anything for %s', async (type, trial) => {
  const keys = { accessKey: 'key', accessKeyId: 'key', secretAccessKey: 'secret', region: 'us-east-1' };
  const secret = JSON.stringify({ type, ...keys, endpoint: await answering(() => '') });
  await expectFailure(trial('OUT', secret), 'critical', /does not answer as/);
});

// ClickHouse's engine alone has no users, so a fake lists the grants.
test.each([
  ['GRANT SELECT ON chain.* TO me', /no permission to write/],
  ['GRANT SELECT, INSERT ON chain.* TO me', /lets me into/],
  ['GRANT ALL ON *.* TO me', /lets me into/],
  ['GRANT writer TO me', /lets me into/],
])("judges ClickHouse's %s", async (grant, said) => {
  const url = await answering((query) => `${JSON.stringify([query.includes('GRANTS') ? grant : '0'])}\n`);
  expect(await tryClickHouse('OUT', url.replace('//', '//me@')).catch(({ message }) => message)).toMatch(said);
});
