import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseResult } from '../../src/chain/endpoints/reply.ts';
import { splitAnswers } from '../../src/chain/endpoints/split-reply.ts';
import { flatten, Misfit, nest } from '../../src/chain/trace-frames.ts';
import { writeLines } from '../../src/lake/block-lines.ts';
import { seedsOr, spoilData, spoilText } from '../support/fuzz.ts';
import { HOLDERS, ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { workspace } from '../support/program.ts';
import { seeded } from '../support/random.ts';

const PIECES = [...'"\\,:[]{} \n0aFx', 'é', 'null', '},{', '"jsonrpc":"2.0",', '"logs":[],', '"data":"0x",'];

const spoiledJson = (random, data) =>
  random.chance(0.6)
    ? JSON.stringify(spoilData(random, data) ?? null)
    : spoilText(random, JSON.stringify(data), PIECES);

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

test.each(seedsOr(1))('spoiled receipts fail their proof, or give the logs of the block, seed %i', (seed) => {
  const [random, chain] = [seeded(`receipts ${seed}`), new ModelChain(1, seed).mine(30)];
  const file = join(workspace().folder, 'logs');
  const outcomes = new Set();
  for (let round = 0; round < 1000; round++) {
    const block = random.pick(chain.blocks.filter(({ transactions }) => transactions.length > 1));
    const raw = chain.methods.eth_getBlockByNumber(block.number, false);
    const text = spoiledJson(random, chain.methods.eth_getBlockReceipts(block.number));
    const body = { chainId: 1, header: { ...block, raw }, receipts: Buffer.from(text), isProvable: true };
    writeFileSync(file, '');
    const done = writeLines({ bodies: [body], filter: { addresses: null, topics: [] }, files: { logs: file } });
    const isProven = done.findings?.every(({ passed }) => passed) ?? false;
    outcomes.add(isProven);
    if (!isProven) continue;
    const logs = readFileSync(file, 'utf8').split('\n').slice(0, -1).map(parsed);
    const shown = (log) => [log.transactionHash, Number(log.logIndex), log.address, log.topics, log.data].join();
    expect(logs.map((log) => shown(log).toLowerCase()).sort(), text).toEqual(chain.logs([block]).map(shown).sort());
  }
  expect(outcomes).toEqual(new Set([true, false]));
});

test.each(seedsOr(1))('a spoiled batch that is still JSON is never cut into other results, seed %i', (seed) => {
  const random = seeded(`batch ${seed}`);
  const answers = [1, 2, 3].map((id) => ({ jsonrpc: '2.0', id, result: [{ id: id + 1, logs: ['0x1'] }] }));
  let compared = 0;
  for (let round = 0; round < 3000; round++) {
    const text = spoiledJson(random, answers);
    const cut = splitAnswers(Buffer.from(text))?.map(({ id, result }) => ({ id, result: parsed(result) }));
    if (!cut?.every(({ result }) => result) || !parsed(text)) continue;
    compared++;
    const whole = [parsed(text)].flat().map((answer) => ({ id: Number(answer?.id), result: answer?.result }));
    expect(whole, text).toEqual(expect.arrayContaining(cut));
  }
  expect(compared).toBeGreaterThan(100);
});

function randomFrame(random, depth = 0) {
  const calls = Array.from({ length: depth < 3 ? random.int(0, 3) : 0 }, () => randomFrame(random, depth + 1));
  const [from, to] = [HOLDERS[30], random.pick(HOLDERS)];
  const error = depth > 0 && random.chance(0.2) ? 'Reverted' : undefined;
  const type = random.pick(['call', 'delegatecall', 'staticcall']);
  return { type, from, to, value: '0x1', gas: '0x9', gasUsed: '0x2', input: '0xab', output: '0xcd', error, calls };
}

/** The same calls as `trace_block` lists them. */
const listed = ({ type, calls, gasUsed, output, error, ...action }, traceAddress = []) => [
  {
    type: 'call',
    action: { ...action, callType: type },
    result: { gasUsed, output },
    error,
    traceAddress,
    subtraces: calls.length,
  },
  ...calls.flatMap((call, index) => listed(call, [...traceAddress, index])),
];

test.each(seedsOr(1))(
  'both layouts of traces give the same rows, and spoiled ones rows or a misfit, seed %i',
  (seed) => {
    const random = seeded(`traces ${seed}`);
    let misfits = 0;
    for (let round = 0; round < 300; round++) {
      const root = randomFrame(random);
      const transaction = { ...root, hash: '0x1', index: 0, type: '0x2', succeeded: true };
      const rows = flatten(root, transaction);
      expect(flatten(nest(listed(root)), transaction)).toEqual(rows);
      const fromList = (list) => flatten(nest(list.filter(Boolean)) ?? root, transaction);
      const reordered = listed(root);
      reordered.push(...reordered.splice(random.int(0, reordered.length - 1), 1));
      const received = (data) => parseResult(JSON.stringify(spoilData(random, data))) ?? data;
      for (const read of [
        () => flatten(received(root), transaction),
        () => fromList(received(listed(root))),
        () => expect(fromList(reordered)).toEqual(rows),
      ]) {
        try {
          read();
        } catch (error) {
          if (!(error instanceof Misfit)) throw error;
          misfits++;
        }
      }
    }
    expect(misfits).toBeGreaterThan(20);
  },
);

const FIRST_LOGS = {
  name: 'spoiled',
  sources: { logs: { type: 'dataset', dataset_name: 'model.raw_logs', start_at: 'earliest', end_block: 15 } },
  sinks: { out: { type: 'sqlite', from: 'logs', path: 'out.db', table: 'logs' } },
};

test.each([
  ['nests without end', (key) => `"extra":${'['.repeat(100_000)}${']'.repeat(100_000)},${key}`],
  ['has an object with its own toString', (key) => `${key}:{"toString":1},"extra"`],
])('a reply that %s is asked for again', async (_, spoil) => {
  const chain = new ModelChain(31_337, 1).mine(40);
  const pending = new Set(['eth_getBlockByNumber', 'eth_getBlockReceipts']);
  const url = await serveChain(chain, (request, honest) => {
    const [{ method, params }] = [request].flat();
    const isSpoiled = params[0]?.startsWith?.('0x') && pending.delete(method);
    return { body: JSON.stringify(honest()).replaceAll('"logsBloom"', (key) => (isSpoiled ? spoil(key) : key)) };
  });
  const space = workspace({ CHAINMIRROR_RPC_MODEL: url });
  const { code, stderr } = await space.run('run', space.write(FIRST_LOGS));
  expect([code, pending.size], stderr).toEqual([0, 0]);
  expect(space.sqlite('SELECT id FROM logs')).toHaveLength(chain.logs(chain.blocks.slice(0, 16)).length);
});

test.each(seedsOr(2))('a run through spoiled replies has every row, or stops and says why, seed %i', async (seed) => {
  const chain = new ModelChain(31_337, seed).mine(40);
  const [sent, seen] = [[], new Set()];
  const url = await serveChain(chain, (request, honest) => {
    // Each request has its own draws, so that the order of requests does not matter.
    const asked = JSON.stringify(request);
    const [random, isNew] = [seeded(`${seed} ${asked}`), !seen.has(asked)];
    seen.add(asked);
    if (!isNew || !random.chance(0.5)) return { json: honest() };
    const [whole, body] = [JSON.stringify(honest()), spoiledJson(random, honest())];
    const at = [...body].findIndex((letter, index) => letter !== whole[index]);
    sent.push(`${asked.slice(0, 120)}: ${body.slice(Math.max(0, at - 60), at + 60)}`);
    return { body };
  });
  const space = workspace({ CHAINMIRROR_RPC_MODEL: url });
  const { code, stderr } = await space.run('run', space.write(FIRST_LOGS));
  const story = [...sent, stderr].join('\n');
  expect(stderr, story).not.toMatch(/^\s+at |CHAINMIRROR_DEBUG|Cannot (read|convert)|is not (a function|iterable)/m);
  if (code !== 0) return expect(stderr, story).toMatch(/^error: /im);
  const wanted = chain.logs(chain.blocks.slice(0, 16)).map(({ block, logIndex, address, topics, data }) => ({
    ...{ id: `log_${block.hash}_${logIndex}`, block_timestamp: block.timestamp },
    ...{ address, topics: topics.join(), data },
  }));
  const sql = 'SELECT id, block_timestamp, address, topics, data FROM logs ORDER BY block_number, log_index';
  expect(space.sqlite(sql), story).toEqual(wanted);
});

test.each([
  ['a key that sums like it', '"status":"0x0","statvT":"0x1"'],
  ['an escape', String.raw`"status":"0x1","st\u0061tus":"0x0"`],
])('a second status, under %s, does not replace the proven one', (_, doubled) => {
  const chain = new ModelChain(1, 1).mine(30);
  const block = chain.blocks.find(({ transactions }) => transactions.length > 1);
  const file = join(workspace().folder, 'transactions');
  const linesOf = (receipts) => {
    const header = { ...block, raw: chain.methods.eth_getBlockByNumber(block.number, true) };
    const body = { chainId: 1, header, receipts: Buffer.from(receipts), isProvable: true };
    writeFileSync(file, '');
    writeLines({ bodies: [body], filter: { addresses: null, topics: [] }, files: { transactions: file } });
    return readFileSync(file, 'utf8');
  };
  const honest = JSON.stringify(chain.methods.eth_getBlockReceipts(block.number));
  expect(linesOf(honest)).toContain('"status":"0x1"');
  expect(linesOf(honest.replace('"status":"0x1"', doubled))).toBe(linesOf(honest));
});
