// kafka=HOST:PORT, without a login. JSON, against the client's own sends.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ProduceAcks, Producer } from '@platformatic/kafka';
import { objectOf } from '../messages.mjs';
import { inChunks } from '../rig.mjs';

const KCAT = process.env.CHAINMIRROR_TEST_KCAT ?? 'kcat';
const ROWS_A_SEND = 5000;
const LAST_FETCH_MS = 1000;

export const RUNS = 1;

/** The mock takes writes through the tests' front, and reads by itself. */
export const SERVER = `import { startMockCluster } from './kafka.ts';
  import { startKafkaFront } from './kafka-front.ts';
  const mock = await startMockCluster();
  const front = Object.assign(await startKafkaFront(mock.ports), { mostBytes: Infinity });
  const address = [front, mock].map(({ ports }) => '127.0.0.1:' + ports[0]).join(' ');
  const close = () => mock.close().then(front.down)`;

export async function open({ address, folder }) {
  const [writes, reads = writes] = address.split(' ');
  const producer = new Producer({ clientId: 'bench', bootstrapBrokers: [writes] });
  let reader;
  return {
    keys: (topic) => ({ type: 'kafka', secret_name: 'OUT', topic, data_format: 'json' }),
    secret: `kafka://${writes}`,
    // The mock keeps only the last 5 MB of a partition, so a reader follows both writers.
    async prepare(topic) {
      await producer.metadata({ topics: [topic], autocreateTopics: true });
      const words = ['-b', reads, '-C', '-q', '-t', topic, '-o', 'beginning', '-X', 'fetch.wait.max.ms=20'];
      reader = spawn(KCAT, words, { stdio: ['ignore', openSync(join(folder, topic), 'w'), 'inherit'] });
    },
    bare(rows) {
      const headers = new Map([[Buffer.from('dbz.op'), Buffer.from('c')]]);
      const messages = rows.map((row) => ({
        ...{ topic: '', partition: 0, headers, key: Buffer.from(row[0]) },
        value: Buffer.from(JSON.stringify(objectOf(row))),
      }));
      const packs = inChunks(messages, ROWS_A_SEND);
      return async (topic) => {
        const { partitionsCount } = (await producer.metadata({ topics: [topic] })).topics.get(topic);
        for (const [at, message] of messages.entries())
          Object.assign(message, { topic, partition: at % partitionsCount });
        return async () => {
          for (const pack of packs) await producer.send({ messages: pack, acks: ProduceAcks.ALL, compression: 'lz4' });
        };
      };
    },
    async *read(topic) {
      await setTimeout(LAST_FETCH_MS);
      reader.kill();
      await once(reader, 'exit');
      const lines = readFileSync(join(folder, topic), 'latin1').trimEnd().split('\n');
      yield lines.map((line) => Object.values(JSON.parse(line)).join());
    },
    remove: (topic) => rmSync(join(folder, topic)),
    close: () => producer.close(),
  };
}
