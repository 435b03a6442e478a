import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openCatalog } from '../../src/catalog/catalog.ts';
import { Contact } from '../../src/cluster/contact.ts';
import { LogWriter } from '../../src/cluster/log-writer.ts';
import { chooseWorker, SILENT_MS, usedBytes } from '../../src/cluster/roster.ts';
import { installed, SDK_VERSION, temporalAccess } from '../../src/cluster/temporal.ts';
import { lackOfRoom } from '../../src/cluster/waiting.ts';
import { startWorker, withCluster } from '../support/cluster.ts';
import { workspace } from '../support/program.ts';
import { twoSinks } from '../support/served.ts';
import { commandsIn } from '../support/server.ts';
import { findProgram, needs } from '../support/skip.ts';
import { useClusterScenes } from './rig.ts';

describe("Temporal's address", () => {
  const accessOf = (address, more = {}) => temporalAccess({ CHAINMIRROR_TEMPORAL: address, ...more });

  test.for([
    ['temporal', { address: 'temporal:7233', namespace: 'default', tls: false }],
    [' 10.0.0.1:99/ \r\n', { address: '10.0.0.1:99', namespace: 'default', tls: false }],
    ['http://[::1]:7233/prod', { address: '[::1]:7233', namespace: 'prod', tls: false }],
    ['HTTPS://eu.example.com/prod.a1b2', { address: 'eu.example.com:7233', namespace: 'prod.a1b2', tls: {} }],
  ])('%j', ([typed, expected]) => expect(accessOf(typed)).toMatchObject(expected));

  test('an API key goes over TLS, unless the address says otherwise', () => {
    const key = { CHAINMIRROR_TEMPORAL_API_KEY: 'sesame\n' };
    expect(accessOf('temporal', key)).toMatchObject({ tls: expect.any(Object), apiKey: 'sesame' });
    expect(accessOf('http://temporal', key).tls).toBe(false);
  });

  test('a mistake is named, and its value is not shown', () => {
    for (const typed of ['me:sesame@temporal', 'temporal:99999', 'ftp://temporal', 'a b'])
      expect(() => accessOf(typed)).toThrow(/^CHAINMIRROR_TEMPORAL is not an address\.$/);
    expect(() => accessOf('temporal', { CHAINMIRROR_TEMPORAL_CA: 'sesame' })).toThrow(/^[^s]*CA names \(ENOENT\)\.$/);
    expect(() => accessOf('temporal', { CHAINMIRROR_TEMPORAL_CERT: 'package.json' })).toThrow('go together');
  });
});

test("without Temporal's libraries, the advice names the versions that the workflows were built with", async () => {
  const { peerDependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const missing = Object.assign(new Error('Cannot find package'), { code: 'ERR_MODULE_NOT_FOUND' });
  const { hint } = await installed(Promise.reject(missing)).catch((error) => error);
  for (const [name, version] of Object.entries(peerDependencies)) {
    expect([version, devDependencies[name]]).toEqual([SDK_VERSION, SDK_VERSION]);
    expect(hint).toContain(`${name}@${version}`);
  }
});

describe('placement', () => {
  const worker = (id, more = {}) => ({ id, capacity: 4, draining: 0, silentMs: 0, ...more });

  test('never overfills a worker or picks an absent one, and waits only when it can say why', () => {
    const workers = fc.array(
      fc.record({
        capacity: fc.integer({ min: 1, max: 16 }),
        draining: fc.constantFrom(0, 0, 1),
        silentMs: fc.constantFrom(0, 0, SILENT_MS),
      }),
      { maxLength: 5 },
    );
    fc.assert(
      fc.property(workers, fc.array(fc.constantFrom(1, 2, 4, 8)), (all, sizes) => {
        const roster = { workers: all.map((one, index) => worker(`w${index}`, one)), duties: [] };
        for (const bytes of sizes) {
          const duty = { kind: 'pipeline', bytes, worker: null, running: 0 };
          const chosen = chooseWorker(roster, duty, []);
          expect(lackOfRoom(roster, duty) === null).toBe(chosen !== undefined);
          if (!chosen) continue;
          roster.duties.push({ ...duty, worker: chosen.id });
          expect(chosen).toMatchObject({ draining: 0, silentMs: 0 });
          expect(usedBytes(roster, chosen)).toBeLessThanOrEqual(chosen.capacity);
        }
      }),
      { seed: 8 },
    );
  });

  test('takes the emptiest worker, and leaves a duty with one that still reports', () => {
    const duty = { kind: 'pipeline', bytes: 1, worker: 'a', running: 1 };
    const others = ['a', 'b'].map((id) => ({ ...duty, worker: id }));
    const choose = (first, own, failedOn) =>
      chooseWorker({ workers: [worker('a', first), worker('b'), worker('c')], duties: [own, ...others] }, own, failedOn)
        .id;
    expect(choose({}, duty, ['a'])).toBe('a');
    expect(choose({ silentMs: SILENT_MS }, duty, ['a'])).toBe('c');
    const waiting = { ...duty, running: 0 };
    expect([choose({}, waiting, []), choose({}, waiting, ['a']), choose({ draining: 1 }, waiting, [])]).toEqual([
      'a',
      'c',
      'c',
    ]);
    // Two that do not hear Temporal must not pass it between them.
    expect([choose({}, waiting, ['c', 'a']), choose({}, waiting, ['b', 'c', 'a'])]).toEqual(['b', 'b']);
  });

  test('no worker is judged just after an outage of the catalog', () => {
    const contact = new Contact();
    const steadyAfter = (now) => {
      contact.made(now);
      return contact.isSteady(now);
    };
    expect([0, 2000, 3000, 9000, 11_000, 12_000].map(steadyAfter)).toEqual([false, false, true, false, false, true]);
    expect(contact.isSteady(15_000)).toBe(false);
  });
});

test('a flood of log lines takes few transactions and keeps its end, and a deleted pipeline gets none', async () => {
  const catalog = await openCatalog(join(workspace().folder, 'catalog.db'));
  onTestFinished(() => catalog.destroy());
  const pipeline = { name: 'printer', version: 1, data: '{}', lifecycle: '{}', created_at: 0, updated_at: 0 };
  await catalog.insertInto('pipelines').values(pipeline).execute();
  const [logs, transactions] = [new LogWriter(catalog), vi.spyOn(catalog, 'transaction')];
  for (let at = 0; at < 50_000; at++) void logs.add('printer', { at, level: 'info', message: 'A row.' });
  await logs.add('deleted', { at: 0, level: 'warn', message: 'A late word.' });
  expect(transactions.mock.calls.length).toBeLessThan(5);
  expect(await catalog.selectFrom('logs').select(['pipeline', 'at']).orderBy('id').execute()).toEqual(
    Array.from({ length: 1000 }, (_, index) => ({ pipeline: 'printer', at: 49_000 + index })),
  );
});

test('a worker outside a cluster, or with a mistyped capacity, is told what to do', async () => {
  const { refused } = commandsIn(workspace());
  expect(await refused('worker')).toMatch(/part of a cluster.*CHAINMIRROR_CATALOG/s);
  expect(await refused('worker', '--capacity', 'lots')).toContain('number of GiB');
});

needs({ ...withCluster, openssl: findProgram('openssl') }).describe('reaching Temporal', () => {
  const newScene = useClusterScenes();

  /** Temporal's own server has no TLS, so this stands before it and asks for a client's certificate. */
  async function tlsFront(address) {
    const [cert, key] = ['cert', 'key'].map((name) => join(workspace().folder, name));
    const subject = [
      '-subj',
      '/CN=localhost',
      '-addext',
      'subjectAltName=DNS:localhost',
      '-addext',
      'basicConstraints=CA:FALSE',
    ];
    const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
    execFileSync('openssl', ['req', '-x509', ...newKey, '-out', cert, ...subject], { stdio: 'ignore' });
    const pem = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(cert) };
    const front = createServer({ ...pem, requestCert: true, ALPNProtocols: ['h2'] }, (outer) => {
      const inner = connect(Number(address.split(':')[1]), '127.0.0.1');
      for (const [from, to] of [
        [outer, inner],
        [inner, outer],
      ])
        from.on('error', () => to.destroy()).pipe(to);
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void front.close());
    return {
      CHAINMIRROR_TEMPORAL: `https://localhost:${front.address().port}/default`,
      CHAINMIRROR_TEMPORAL_CA: cert,
      CHAINMIRROR_TEMPORAL_CERT: cert,
      CHAINMIRROR_TEMPORAL_CERT_KEY: key,
    };
  }

  test('over TLS, through an outage and the loss of its state; a wrong namespace is refused', async () => {
    const { temporal, machine, chain, sinks, env, startServer } = await newScene('tls');
    const astray = commandsIn(machine({ CHAINMIRROR_TEMPORAL: `${temporal.address}/nowhere` }));
    expect(await astray.refused('worker')).toMatch(/refuses this worker.*namespace nowhere/s);
    Object.assign(env, await tlsFront(temporal.address));
    const space = machine();
    const [server] = await Promise.all([startServer(), startWorker(space, 'only')]);
    expect(await commandsIn(space).refused('worker')).toContain('a folder of its own');

    await server.apply(twoSinks('secure'), '--wait');

    await temporal.stop();
    const late = machine().start('worker');
    await server.ok('pipeline', 'pause', 'secure');
    await server.ok('pipeline', 'start', 'secure');
    await server.until(async () =>
      expect((await server.view('secure')).errors[0].message).toMatch(/^Temporal at localhost/),
    );
    await server.until(() => expect(late.stderr).toContain('Waiting for Temporal at localhost'));
    expect((await late.stop()).code).toBe(0);
    await temporal.start();
    await server.reaches('secure', 'ACTIVE', 'RUNNING');

    await temporal.wipe();
    process.kill((await server.view('secure')).process_id, 'SIGKILL');
    chain.reorg(10, 20);
    await server.until(() => sinks.expectChain('secure'));
  });
});
