import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { eventually } from './eventually.ts';
import { freePort } from './postgres.ts';
import { findProgram } from './skip.ts';

/** Low, so that tests can pass it. A server that is given must have `http.max_content_length` set to it. */
export const REQUEST_BYTES_MAX = 4 * 2 ** 20;

const runningPort = Number(process.env.CHAINMIRROR_TEST_OPENSEARCH_PORT);

/** For `needs`: conda-forge's build, or the port of a server on loopback that the tests may fill. */
export const withOpenSearch = { opensearch: runningPort || findProgram('opensearch') };

export async function startOpenSearch() {
  if (runningPort) return { port: runningPort, close: async () => undefined };
  const prefix = dirname(dirname(withOpenSearch.opensearch));
  const home = realpathSync(join(prefix, 'libexec/opensearch'));
  const folder = mkdtempSync(join(tmpdir(), 'chainmirror-opensearch-'));
  const [port, transport] = await Promise.all([freePort(), freePort()]);
  mkdirSync(join(home, 'plugins'), { recursive: true });
  chmodSync(folder, 0o777);
  writeFileSync(join(folder, 'log4j2.properties'), 'status = error\n');
  const jvm = ['-Xms512m', '-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];
  const own = readFileSync(join(home, 'config/jvm.options'), 'utf8').split('\n');
  const needed = own.filter((line) => !line.startsWith('#') && /javaagent|--add-/.test(line));
  writeFileSync(join(folder, 'jvm.options'), [...jvm, ...needed].join('\n'));
  const settings = {
    ...{ 'discovery.type': 'single-node', 'network.host': '127.0.0.1', 'http.port': port, 'transport.port': transport },
    ...{ 'path.data': join(folder, 'data'), 'path.logs': join(folder, 'logs') },
    'cluster.routing.allocation.disk.threshold_enabled': false,
    'http.max_content_length': `${REQUEST_BYTES_MAX}b`,
  };
  writeFileSync(join(folder, 'opensearch.yml'), JSON.stringify(settings));
  // It refuses to run as root.
  const idOf = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  const user = process.getuid() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : {};
  const env = { PATH: process.env.PATH, OPENSEARCH_JAVA_HOME: join(prefix, 'lib/jvm'), OPENSEARCH_PATH_CONF: folder };
  const child = spawn(join(home, 'bin/opensearch'), [], {
    ...user,
    env,
    cwd: folder,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const running = { ended: once(child, 'exit'), stderr: '' };
  child.stderr.on('data', (text) => {
    running.stderr += text;
  });
  async function close() {
    child.kill('SIGKILL');
    await running.ended;
    rmSync(folder, { recursive: true, force: true });
  }
  const isReady = async () => {
    if (!(await fetch(`http://127.0.0.1:${port}/_cluster/health?wait_for_status=yellow`)).ok)
      throw new Error('Not ready.');
  };
  // On a busy machine it takes longer than one wait.
  await eventually(running, isReady)
    .catch(() => eventually(running, isReady))
    .catch((error) => close().then(() => Promise.reject(error)));
  return { port, close };
}
