import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSecret } from '../../src/sinks/postgres/secret.ts';
import { expectFailure } from './rig.ts';

const JDBC = {
  type: 'jdbc',
  protocol: 'postgresql',
  host: 'db.invalid',
  databaseName: 'chain',
  user: 'me',
  password: 'hunter2',
};
const json = (changes = {}) => JSON.stringify({ ...JDBC, ...changes });

test.each([
  json(),
  `\ufeff${JSON.stringify({ ...JDBC, port: '5432', protocol: 'postgres' }, null, 2).replaceAll('\n', '\r\n')}\r\n`,
  'postgres://me:hunter2@db.invalid/chain',
  ' PostgreSQL://me:hunter2@db.invalid:5432/chain?pgbouncer=true\n',
  'jdbc:postgresql://db.invalid:5432/chain?user=me&password=hunter2',
])('reads %j', (secret) => {
  const server = { host: 'db.invalid', port: 5432, database: 'chain', user: 'me', password: 'hunter2' };
  expect(parseSecret('DB', secret)).toMatchObject(server);
});

test('reads any password, and an IPv6 address', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme-ascii' }), (password) => {
      const encoded = encodeURIComponent(password);
      for (const secret of [
        json({ password, host: '::1' }),
        `postgres://me:${encoded}@[::1]/db`,
        `postgres://me@[::1]/db?password=${encoded}`,
      ]) {
        expect(parseSecret('DB', secret)).toMatchObject({ password, host: '::1' });
      }
    }),
    { seed: 49 },
  );
});

test.each([
  [json(), ['unchecked', 'plain']],
  [json({ ssl: true }), ['unchecked']],
  [json({ ssl: false }), ['plain']],
  [json({ ssl: true, sslmode: 'verify-full' }), ['checked']],
  ['postgres://me@db.invalid/chain?ssl=true', ['unchecked']],
  ['jdbc:postgresql://db.invalid/chain?user=me&ssl=true', ['checked']],
])('chooses the transports of %s', (secret, expected) => {
  const nameOf = (tls) => (tls ? `${tls.rejectUnauthorized ? '' : 'un'}checked` : 'plain');
  expect(parseSecret('DB', secret).transports.map(nameOf)).toEqual(expected);
});

test.each([
  ['hunter2', /neither a Postgres URL nor JSON/],
  ['mysql://me:hunter2@db.invalid/chain', /neither/],
  ['{"password": hunter2}', /not valid JSON/],
  [json({ type: 'kafka' }), /"type" must be "jdbc"/],
  [json({ protocol: 'mysql' }), /"protocol"/],
  [json({ databaseName: undefined }), /"databaseName"/],
  [json({ host: 'postgres://me:hunter2@db.invalid' }), /"host"/],
  [json({ port: 'hunter2' }), /port/],
  ['postgres://me:hunter2/x@db.invalid/chain', /%2F/],
  ['postgres://me:12/hunter2@db.invalid/chain', /%2F/],
  ['postgres://me:12?hunter2@db.invalid/chain', /%3F/],
  ['postgres://me:a@hunter2#@db.invalid/chain', /%23/],
  ['postgres://me:hunter2@/chain', /no host/],
  ['postgres://db.invalid/chain?password=hunter2', /no user/],
  ['postgres://me:hunter2@db.invalid/chain?sslmode=verify_full', /sslmode is unknown/],
  ['postgres://me:hunter2@db.invalid/chain?ssl_mode=verify-full', /ssl_mode is not supported/],
  ['postgres://me:hunter2@db.invalid/chain?sslmode=verify-ca', /needs sslrootcert/],
  ['postgres://me:hunter2@db.invalid/chain?sslmode=require&sslrootcert=system', /needs sslmode=verify-full/],
  ['postgres://me:hunter2@db.invalid/chain?sslrootcert=absent.pem', /sslrootcert cannot be read/],
])('refuses %s without repeating it', async (secret, cause) => {
  const error = await expectFailure((async () => parseSecret('DB', secret))(), 'critical', cause);
  expect(error.message).toMatch(/^Cannot use the secret DB: /);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain('hunter2');
});
