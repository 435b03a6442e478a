// What can be checked of deploy/ without a container runtime.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { clusterSettingsIn } from '../../src/base/cluster-settings.ts';
import { eventually } from '../support/eventually.ts';
import { freePort } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';
import { findProgram, needs } from '../support/skip.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const read = (name) => readFileSync(join(ROOT, 'deploy', name), 'utf8');
const compose = findProgram('docker-compose');
const dockerfile = read('Dockerfile');

const containers = ['cluster', 'embedded']
  .flatMap((name) => parseAllDocuments(read(`kubernetes/${name}.yaml`)))
  .flatMap((document) => document.toJS().spec.template?.spec.containers ?? []);

/** Outside a cluster, that is the furthest that a worker with sound flags gets. */
const expectWorker = async (words) =>
  expect((await workspace().run(...words)).stderr).toContain('A worker is part of a cluster');

test('the image copies only what its build context has', () => {
  const copied = [...dockerfile.matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, sources]) => sources.split(' '));
  expect([...new Set(copied)].sort()).toEqual(read('Dockerfile.dockerignore').match(/(?<=^!).+/gm));
  expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test("the image's command passes its health check and the manifests' probes, and their workers' flags exist", async () => {
  const port = String(await freePort());
  const [check, command] = [...dockerfile.matchAll(/CMD (\[.+\])$/gm)].map(([, words]) =>
    JSON.parse(words.replaceAll('7437', port).replace('0.0.0.0', '127.0.0.1')),
  );
  const health = () => spawnSync(process.execPath, check.slice(1)).status;
  expect(health()).toBe(1);
  const server = workspace().start(...command);
  await eventually(server, () => expect(server.stderr).toContain('listening'));
  expect(health()).toBe(0);
  const probes = containers.flatMap((one) => [one.startupProbe, one.livenessProbe, one.readinessProbe].filter(Boolean));
  expect(probes).not.toEqual([]);
  for (const { httpGet } of probes)
    expect(await (await fetch(`http://127.0.0.1:${port}${httpGet.path}`)).text()).toBe('ok\n');
  await expectWorker(containers.find(({ name }) => name === 'worker').args);
});

needs({ 'docker-compose': compose }).test(
  'the Compose file has no default secret, and opens one port, on loopback',
  async () => {
    const config = (env) =>
      spawnSync(
        compose,
        ['-f', join(ROOT, 'deploy/compose.yaml'), '--env-file', '/dev/null', 'config', '--format', 'json'],
        { env, encoding: 'utf8' },
      );
    expect(config({ CHAINMIRROR_KEY: 'k' }).stderr).toContain('CATALOG_PASSWORD is missing');
    expect(config({ CATALOG_PASSWORD: 'p' }).stderr).toContain('CHAINMIRROR_KEY is missing');
    const { services } = JSON.parse(config({ CATALOG_PASSWORD: 'p', CHAINMIRROR_KEY: 'k' }).stdout);
    expect(Object.values(services).flatMap(({ ports = [] }) => ports)).toMatchObject([{ host_ip: '127.0.0.1' }]);
    for (const { environment, volumes } of [services.server, services.worker])
      expect(volumes).toContainEqual(
        expect.objectContaining({ source: 'lake', target: clusterSettingsIn(environment).lake }),
      );
    await expectWorker(services.worker.command);
  },
);
