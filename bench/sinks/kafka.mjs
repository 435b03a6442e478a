// kafka=HOST:PORT, without a login, or kafka alone for the tests' mock cluster. JSON, against the client's own sends.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { ProduceAcks, Producer } from '@platformatic/kafka';
import { build } from 'esbuild';
import { ROOT } from '../../scripts/checkout.js';
import { objectOf } from '../messages.mjs';
import { inChunks } from '../rig.mjs';

const KCAT = process.env.CHAINMIRROR_TEST_KCAT ?? 'kcat';
const ROWS_A_SEND = 5000;
const LAST_FETCH_MS = 2000;

const MOCK = `import { startMockCluster } from './test/support/kafka.ts';
  import { startKafkaFront } from './test/support/kafka-front.ts';
  const mock = await startMockCluster();
  const front = Object.assign(await startKafkaFront(mock.ports), { mostBytes: Infinity });
  console.log(front.ports[0], mock.ports[0]);
  process.stdin.resume().on('end', () => mock.close().then(front.down));`;

/** In a process of its own, so that it takes no time from the bare client. */
async function startMock() {
  const options = { bundle: true, packages: 'external', platform: 'node', format: 'esm', write: false };
  const { outputFiles } = await build({ stdin: { contents: MOCK, resolveDir: ROOT }, ...options });
  const child = spawn(process.execPath, ['--input-type=module', '-e', outputFiles[0].text], { cwd: ROOT });
  const [line] = await once(createInterface(child.stdout), 'line');
  const [writes, reads] = line.split(' ').map((port) => `127.0.0.1:${port}`);
  return { writes, reads, close: () => child.stdin.end() };
}

export async function open({ address, folder }) {
  const cluster = address ? { writes: address, reads: address } : await startMock();
  const producer = new Producer({ clientId: 'bench', bootstrapBrokers: [cluster.writes] });
  let reader;
  return {
    keys: (topic) => ({ type: 'kafka', secret_name: 'OUT', topic, data_format: 'json' }),
    secret: `kafka://${cluster.writes}`,
    // The mock keeps only the last 5 MB of a partition, so a reader follows both writers.
    async prepare(topic) {
      await producer.metadata({ topics: [topic], autocreateTopics: true });
      const words = ['-b', cluster.reads, '-C', '-q', '-t', topic, '-o', 'beginning', '-X', 'fetch.wait.max.ms=20'];
      reader = spawn(KCAT, words, { stdio: ['ignore', openSync(join(folder, topic), 'w'), 'inherit'] });
    },
    async bare(topic, rows) {
      const { partitionsCount } = (await producer.metadata({ topics: [topic] })).topics.get(topic);
      const headers = new Map([[Buffer.from('dbz.op'), Buffer.from('c')]]);
      const messages = rows.map((row, at) => ({
        ...{ topic, headers, key: Buffer.from(row[0]), partition: at % partitionsCount },
        value: Buffer.from(JSON.stringify(objectOf(row))),
      }));
      const packs = inChunks(messages, ROWS_A_SEND);
      return async () => {
        for (const pack of packs) await producer.send({ messages: pack, acks: ProduceAcks.ALL, compression: 'lz4' });
      };
    },
    async *read(topic) {
      await setTimeout(LAST_FETCH_MS);
      reader.kill();
      await once(reader, 'exit');
      for await (const line of createInterface(createReadStream(join(folder, topic))))
        yield Object.values(JSON.parse(line));
    },
    remove: (topic) => rmSync(join(folder, topic)),
    close: () => producer.close().then(cluster.close),
  };
}
