// Tries the limits of docs/limits.md through the program: at half of each, just under it, and just over it.
// Usage: node bench/limits.mjs [limit…]. It needs Linux. Each run may take 120 seconds of processor time and 4 GiB of data.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { ROOT } from '../scripts/checkout.js';
import { MEASURED, usageIn } from './rig.mjs';
import { withServer } from './served.mjs';
import { compiled } from './servers.mjs';

const MIB = 2 ** 20;
const CAPS = ['--cpu=120', `--data=${4096 * MIB}`];

const folder = mkdtempSync(join(tmpdir(), 'chainmirror-limits-'));
symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
const env = { ...process.env, CHAINMIRROR_HOME: join(folder, 'home') };
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function command(words, variables = {}) {
  rmSync(env.CHAINMIRROR_HOME, { recursive: true, force: true });
  const program = [process.execPath, ...MEASURED, ...words];
  const child = spawn('prlimit', [...CAPS, ...program], { cwd: folder, env: { ...env, ...variables } });
  let said = '';
  // A reply that is refused is asked for again, for as long as the node is at fault.
  child.stderr.on('data', (text) => {
    said += text;
    if (/WARN/.test(text)) child.kill();
  });
  const [out, [code]] = await Promise.all([child.stdout.toArray(), once(child, 'close')]);
  return { isTaken: code === 0 && !child.killed, ...usageIn(out.join('')), said };
}

const pipelineWith = ({ source, transforms = {} }) => ({
  name: 'limits',
  sources: { t: { dataset_name: 'base.raw_logs', ...source } },
  transforms,
  sinks: { out: { type: 'blackhole', from: Object.keys(transforms).at(-1) ?? 't' } },
});

function validate(content) {
  writeFileSync(join(folder, 'p.yaml'), typeof content === 'string' ? content : JSON.stringify(content));
  return command(['pipeline', 'validate', 'p.yaml']);
}

const validateSql = (sql) => validate(pipelineWith({ transforms: { x: { primary_key: 'id', sql } } }));
const eventOf = (index, type = 'uint256') => ({ type: 'event', name: `E${index}`, inputs: [{ name: 'a', type }] });

function validateAbi(text) {
  writeFileSync(join(folder, 'abi.json'), text);
  return validate(pipelineWith({ source: { abi: 'abi.json', event: 'E0' } }));
}

/** Runs a pipeline on a node that pads each answer to `method` with the JSON text `extra`, inside its first object. */
async function runPadded(method, extra) {
  const helpers = join(folder, 'helpers.mjs');
  writeFileSync(helpers, await compiled("export * from './model-chain.ts';"));
  const chain = new (await import(helpers)).ModelChain(8453, 1).mine(60);
  const block = chain.transfers()[0].block.number;
  const node = createServer(async (request, reply) => {
    const calls = await json(request);
    const text = JSON.stringify(chain.answer(calls));
    const isPadded = [calls].flat().some((call) => method.test(call.method));
    reply.end(isPadded ? text.replace(/"result":\[?\{/, (opening) => `${opening}"extra":${extra},`) : text);
  });
  await once(node.listen(0, '127.0.0.1'), 'listening');
  writeFileSync(
    join(folder, 'p.yaml'),
    JSON.stringify(pipelineWith({ source: { start_at: block, end_block: block } })),
  );
  const variables = { CHAINMIRROR_RPC_BASE: `http://127.0.0.1:${node.address().port}` };
  return command(['run', 'p.yaml'], variables).finally(() => node.close().closeAllConnections());
}

const ask = (count, path, body) =>
  withServer({ folder, env }, async ({ pid }) => {
    execFileSync('prlimit', [...CAPS, `--pid=${pid}`]);
    const { url } = JSON.parse(readFileSync(join(env.CHAINMIRROR_HOME, 'server.json')));
    const headers = { authorization: `Bearer ${readFileSync(join(env.CHAINMIRROR_HOME, 'token'), 'utf8').trim()}` };
    let [left, said] = [count, ''];
    const asking = times(16, async () => {
      while (left-- > 0 && !said) {
        const reply = await fetch(`${url}/api/v1${path}`, { headers, body, method: body ? 'POST' : 'GET' });
        const text = await reply.text();
        if (!reply.ok) said = `${reply.status} ${text}`;
      }
    });
    await Promise.all(asking);
    const peakMb = Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
    return { isTaken: !said, peakMb, said };
  });

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const askToValidate = (body) => ask(1, '/pipelines/validate', body);
const PLAIN = JSON.stringify(pipelineWith({}));

/** Each is `[under, over, what a refusal says, a trial of any size]`. */
const LIMITS = {
  fileBytes: [4 * MIB, 4 * MIB + 1, /larger than 4 MiB/, (bytes) => validate(`${PLAIN}\n#`.padEnd(bytes, 'x'))],
  fileTokens: [199_000, 200_001, /YAML tokens/, (tokens) => validate(`${PLAIN}\n${'#\n'.repeat(tokens / 2)}`)],
  nodes: [
    1000,
    1001,
    /1,?000/,
    (count) => {
      const transforms = times(count - 2, (index) => [`x${index}`, { primary_key: 'id', sql: 'SELECT id FROM t' }]);
      return validate(pipelineWith({ transforms: Object.fromEntries(transforms) }));
    },
  ],
  sqlBytes: [
    999_000,
    1_001_000,
    /longer than/,
    (bytes) => {
      const addresses = times(Math.floor(bytes / 45), (index) => `'0x${String(index).padStart(40, '0')}'`);
      return validateSql(`SELECT id FROM t WHERE address IN (${addresses})`);
    },
  ],
  sqlNesting: [
    196,
    201,
    /nested more than 200/,
    (depth) => validateSql(`SELECT id, ${'abs('.repeat(depth)}log_index${')'.repeat(depth)} AS v FROM t`),
  ],
  abiBytes: [
    32 * MIB,
    32 * MIB + 1,
    /larger than 32 MiB/,
    (bytes) =>
      validateAbi(
        JSON.stringify({ abi: [eventOf(0)], ast: times(bytes / 40, (id) => ({ id, src: '1:2:3' })) }).padEnd(bytes),
      ),
  ],
  abiEvents: [1000, 1001, /more than 1000 events/, (count) => validateAbi(JSON.stringify(times(count, eventOf)))],
  abiNesting: [
    16,
    17,
    /nest more than 16/,
    (depth) => validateAbi(JSON.stringify([eventOf(0, `uint8${'[]'.repeat(depth)}`)])),
  ],
  replyBytes: [255 * MIB, 256 * MIB, /over 256/, (bytes) => runPadded(/Receipt/, `"${'f'.repeat(bytes)}"`)],
  replyNesting: [2090, 2101, /nested more than 2100/, (depth) => runPadded(/ByNumber/, nested(depth))],
  requestNesting: [
    64,
    65,
    /^400.*nested/,
    async (depth) => {
      // No operation takes anything so deep, so a body within the limit gets as far as the check of its keys.
      const outcome = await askToValidate(`{"definition":${PLAIN},"extra":${nested(depth - 1)}}`);
      return { ...outcome, isTaken: /Unrecognized key/.test(outcome.said) };
    },
  ],
  requestBytes: [8 * MIB, 8 * MIB + 1, /^413/, (bytes) => askToValidate(`{"definition":${PLAIN}}`.padEnd(bytes))],
  requestRate: [2000, 100_000, /^429/, (count) => ask(count, '/tokens')],
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(LIMITS);
try {
  for (const name of names) {
    const [under, over, refusal, trial] = LIMITS[name];
    for (const size of [Math.floor(under / 2), under, over]) {
      const { isTaken, said, ...cost } = await trial(size);
      const correct = size === over ? !isTaken && refusal.test(said) : isTaken;
      console.log(JSON.stringify({ name, size, ...cost, correct, said: isTaken ? undefined : said.slice(0, 300) }));
      if (!correct) process.exitCode = 1;
    }
  }
} finally {
  rmSync(folder, { recursive: true });
}
