import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { columnsOf, expectFailure, listOf, MAX_UINT256, useRig } from './rig.ts';

const rig = useRig();
const MANY = Array.from({ length: 5000 }, (_, id) => ['i', `${id}`.padEnd(100), id]);

async function printer(stdout, context = {}) {
  const sink = await rig.sinkFor({ type: 'print' }, { stdout, ...context });
  expect(await sink.open()).toBe('unkept');
  return sink;
}

function collector() {
  const pieces = [];
  const stdout = new Writable({
    write(piece, _encoding, done) {
      pieces.push(piece);
      void setImmediate().then(() => done());
    },
  });
  return { stdout, lines: () => Buffer.concat(pieces).toString().split('\n').slice(0, -1) };
}

test('prints each row as JSON, in chain order', async () => {
  const { stdout, lines } = collector();
  const columns = columnsOf({
    ...{ 'a"b\'%': 'text', wide: 'wide', n: 'int64', ok: 'boolean', f: 'float', bytes: 'binary', at: 'timestamp' },
    ...{ price: { kind: 'decimal', precision: 38, scale: 2 }, list: listOf('double') },
  });
  const sink = await printer(stdout, { columns });
  const rows = [
    ['d', null, null, null, null, '-inf', null, null, null, null],
    [
      'i',
      'x\n\0"é',
      MAX_UINT256,
      '9223372036854775807',
      true,
      0.1,
      '\\x00\\xFF',
      '2024-01-02 03:04:05',
      1.5,
      '[1.5,NaN]',
    ],
  ];
  await sink.send(rows, { blocks: [9, 2] });
  await sink.send([]);
  expect(lines()).toEqual([
    `{"a\\"b'%":"x\\n\\u0000\\"é","wide":"${MAX_UINT256}","n":9223372036854775807,"ok":true,"f":0.1,"bytes":"0x00ff",` +
      '"at":"2024-01-02 03:04:05","price":"1.50","list":[1.5,"NaN"],"_gs_op":"i"}',
    `{"a\\"b'%":null,"wide":null,"n":null,"ok":null,"f":"-Infinity","bytes":null,"at":null,"price":null,"list":null,"_gs_op":"d"}`,
  ]);
});

test('two sinks on one stream keep their lines whole', async () => {
  const { stdout, lines } = collector();
  await Promise.all([1, 2].map(async () => (await printer(stdout)).send([...MANY, ['i', 'x'.repeat(200_000), 0]])));
  expect(lines().map((line) => JSON.parse(line))).toHaveLength(2 * MANY.length + 2);
});

test('waits for a slow reader, until it is closed', async () => {
  const stdout = new Writable({ write: () => undefined });
  const sink = await printer(stdout);
  const failing = expectFailure(sink.send(MANY), 'critical', /closed before/);
  await vi.waitUntil(() => stdout.writableLength > 0, { timeout: 30_000 });
  expect(stdout.writableLength).toBeLessThanOrEqual(64 * 1024);
  await sink.close();
  await failing;
});

test('a closed pipe is a critical error', async () => {
  const reader = spawn(process.execPath, ['-e', "fs.closeSync(0); console.log('closed'); setInterval(() => {}, 1000)"]);
  onTestFinished(() => void reader.kill());
  await once(reader.stdout, 'data');
  await expectFailure((await printer(reader.stdin)).send(MANY), 'critical', /output is closed.*EPIPE/);
});

test('blackhole takes a batch without running its query', async () => {
  const sink = await rig.sinkFor({ type: 'blackhole' }, { engine: null });
  expect(await sink.open()).toBe('unkept');
  await expect(sink.send(MANY)).resolves.toBeUndefined();
});
