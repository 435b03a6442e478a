import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { findProgram } from './skip.ts';

function findKcat() {
  const path = process.env.CHAINMIRROR_TEST_KCAT ?? findProgram('kcat');
  const [, major, minor] = /librdkafka (\d+)\.(\d+)/.exec(path ? `${spawnSync(path, ['-V']).stdout}` : '') ?? [];
  return Number(major) * 100 + Number(minor) >= 213 ? path : undefined;
}

const kcat = findKcat();

/** For `needs`. Older mocks lack the versions of the protocol that the client speaks. */
export const withKcat = { 'kcat with librdkafka 2.13': kcat };

/** librdkafka's mock cluster, inside a kcat that waits for input. Each topic has four partitions. */
export async function startMockCluster() {
  const child = spawn(kcat, ['-b', '127.0.0.1:1', '-X', 'test.mock.num.brokers=3', '-P', '-t', 'idle']);
  const ended = once(child, 'exit');
  let said = '';
  const servers = await new Promise<string>((resolve, reject) => {
    void ended.then(() => reject(new Error(said)));
    child.stderr.on('data', (text) => {
      said += text;
      const [, found] = /replaced with (\S+)\s/.exec(said) ?? [];
      if (found) resolve(found);
    });
  });
  const run = (...words) =>
    promisify(execFile)(kcat, ['-b', servers, ...words], { encoding: 'buffer', maxBuffer: 2 ** 28 });

  return {
    ports: servers.split(',').map((server) => Number(server.split(':')[1])),
    /** Each partition's messages are in their order. */
    async read(topic) {
      const settings = ['check.crcs=true', 'fetch.wait.max.ms=5', 'allow.auto.create.topics=true'];
      const { stdout } = await run(
        '-C',
        '-t',
        topic,
        '-eq',
        '-f',
        '%p %K %S %h\\n%k%s',
        ...settings.flatMap((one) => ['-X', one]),
      );
      const messages = [];
      for (let at = 0; at < stdout.length; ) {
        const take = (length) => {
          at += Math.max(length, 0);
          return length < 0 ? null : stdout.subarray(at - length, at);
        };
        const [partition, keyBytes, valueBytes, headers] = `${take(stdout.indexOf('\n', at) + 1 - at)}`
          .trim()
          .split(' ');
        messages.push({
          partition: Number(partition),
          headers,
          key: `${take(Number(keyBytes))}`,
          value: take(Number(valueBytes)),
        });
      }
      return messages;
    },
    /** Has librdkafka place keys as Kafka's Java client would. */
    async produceKeys(topic, keys) {
      const producing = run('-P', '-t', topic, '-K', '|', '-X', 'partitioner=murmur2');
      producing.child.stdin.end(keys.map((key) => `${key}|x\n`).join(''));
      await producing;
    },
    async close() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}
