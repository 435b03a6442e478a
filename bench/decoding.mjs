// Times decoding against viem's decodeEventLog, in CPU time on one thread, and checks that both give the same values.
// Usage: node bench/decoding.mjs [--logs 200000]
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { buildSync } from 'esbuild';
import { decodeEventLog, encodeAbiParameters, parseAbi, toEventSelector } from 'viem';

const ABI = parseAbi([
  'event Transfer(address indexed from, address indexed to, uint256 value)',
  'event Swap(address indexed sender, address indexed to, int256 a, int256 b, uint160 price, uint128 liquidity, int24 tick)',
  'event TransferBatch(address indexed operator, address indexed from, address indexed to, uint256[] ids, uint256[] values)',
  'event NameRegistered(string name, bytes32 indexed label, address indexed owner, uint256 cost, uint256 expires)',
]);
const RUNS = 3;
const count = Number(parseArgs({ options: { logs: { type: 'string', default: '200000' } } }).values.logs);

const bundle = new URL('../dist/bench-decoding.mjs', import.meta.url);
const modules = ['engine/engine', 'definition/to-definition', 'transforms/planner', 'transforms/plan', 'lake/tables'];
buildSync({
  stdin: {
    contents: modules.map((name) => `export * from '../src/${name}.ts';`).join(''),
    resolveDir: fileURLToPath(new URL('.', import.meta.url)),
  },
  outfile: fileURLToPath(bundle),
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
});
const { openEngine, toDefinition, planPipeline, rawInput, selectFromJson } = await import(bundle);
rmSync(bundle);

let draws = 0;
const hex = (digits) => `0x${createHash('sha256').update(String(draws++)).digest('hex').slice(0, digits)}`;

function draw(type) {
  if (type === 'uint256[]') return [0, 1, 2].map(() => BigInt(hex(8)));
  if (type === 'string') return `name-${hex(10)}`;
  if (type === 'int24') return Number(hex(5)) - 2 ** 19;
  if (type.includes('int')) return BigInt(hex(20)) - (type === 'int256' ? 2n ** 79n : 0n);
  return hex(type === 'address' ? 40 : 64);
}

const encode = (inputs) =>
  encodeAbiParameters(
    inputs,
    inputs.map(({ type }) => draw(type)),
  );

async function microsecondsOf(work) {
  const times = [];
  for (let run = 0; run < RUNS; run++) {
    const before = process.cpuUsage();
    await work();
    const { user, system } = process.cpuUsage(before);
    times.push((user + system) / count);
  }
  return times.sort((a, b) => a - b)[RUNS >> 1];
}

const folder = mkdtempSync(join(tmpdir(), 'chainmirror-bench-'));
const engine = await openEngine({ folders: [folder] });
const [json, parquet] = ['logs.json', 'logs.parquet'].map((name) => join(folder, name));

for (const event of ABI) {
  const [topic, indexed] = [toEventSelector(event), event.inputs.filter((input) => input.indexed)];
  const logs = Array.from({ length: count }, (_, logIndex) => ({
    blockNumber: 1,
    logIndex,
    topics: [topic, ...indexed.map((input) => encode([input]))],
    data: encode(event.inputs.filter((input) => !input.indexed)),
  }));
  writeFileSync(json, logs.map((log) => JSON.stringify(log)).join('\n'));
  await engine.run(`COPY (${selectFromJson('logs', json, 2 ** 18)}) TO '${parquet}' (COMPRESSION zstd)`);

  // Ours chooses among all four events, and viem is given the right one.
  const sql = `SELECT log_index, decoded.event_params FROM
    (SELECT *, _gs_log_decode('${JSON.stringify(ABI)}', topics, data) AS decoded FROM logs) WHERE decoded IS NOT NULL`;
  const file = {
    name: 'bench',
    sources: { logs: { dataset_name: 'bench.raw_logs' } },
    transforms: { decoded: { sql, primary_key: 'log_index' } },
    sinks: { out: { type: 'blackhole', from: 'decoded' } },
  };
  const { query } = (await planPipeline(toDefinition(file, { cwd: folder }), engine)).outputs[0];
  const ours = await microsecondsOf(() =>
    engine.run(
      `CREATE OR REPLACE TABLE decoded AS WITH ${rawInput('logs')} AS NOT MATERIALIZED (FROM '${parquet}') FROM (${query})`,
    ),
  );
  let expected = [];
  const viem = await microsecondsOf(() => {
    expected = logs.map(({ topics, data }) => decodeEventLog({ abi: [event], topics, data }).args);
  });

  const rows = await engine.all('SELECT event_params FROM decoded ORDER BY log_index');
  const asText = (value) => (Array.isArray(value) ? `[${value}]` : String(value).toLowerCase());
  const correct = expected.every(
    (args, index) => rows[index]?.event_params === JSON.stringify(event.inputs.map(({ name }) => asText(args[name]))),
  );
  const figures = Object.entries({ microseconds: ours, viemMicroseconds: viem, times: viem / ours });
  console.log(
    JSON.stringify({
      name: event.name,
      ...Object.fromEntries(figures.map(([name, value]) => [name, Number(value.toFixed(1))])),
      correct,
    }),
  );
  if (!correct) process.exitCode = 1;
}
engine.close();
rmSync(folder, { recursive: true });
