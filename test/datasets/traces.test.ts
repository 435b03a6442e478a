import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { startAnvil } from '../../demo/anvil.js';
import { flatten, nest } from '../../src/chain/trace-frames.ts';
import { withAnvil } from '../support/anvil.ts';
import { at, DEPLOYS, EVERYTHING, FAILS, PAYEE, PROGRAMS, RECURSES } from '../support/call-programs.ts';
import { readEtlFile } from '../support/ethereum-etl.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/program.ts';
import { readRecordings, serveRecordings } from '../support/recordings.ts';
import { NO_SUCH_METHOD, rewritingNode } from '../support/rewriting-node.ts';
import { needs, referenceDir } from '../support/skip.ts';
import { intoSqlite, viewsOf } from './rig.ts';

const TOO_BIG = { error: { code: -32008, message: 'Response is too big', data: 'Exceeded max limit of 157286400' } };
const isTracing = (method) => /^(debug_)?trace/.test(method);

async function chainOfCalls() {
  const anvil = await startAnvil({ chainId: 5555 });
  onTestFinished(anvil.stop);
  for (const [address, code] of Object.entries(PROGRAMS)) {
    await anvil.call('anvil_setCode', address, `0x${code}`);
    await anvil.call('anvil_setBalance', address, '0xffff');
  }
  const [from] = await anvil.call('eth_accounts');
  async function mine(...transactions) {
    for (const one of transactions) await anvil.call('eth_sendTransaction', { from, gas: '0x500000', ...one });
    await anvil.call('evm_mine');
  }
  await mine(
    { to: EVERYTHING, value: '0x9', data: '0x0012' },
    { data: DEPLOYS },
    { to: at(4), data: '0x12' },
    { to: FAILS },
  );
  return { ...anvil, mine };
}

/** A node that traces only by these methods. */
const tracingBy = (url, methods, otherwise = () => NO_SUCH_METHOD) =>
  rewritingNode(url, ({ method }) => (isTracing(method) && !methods.includes(method) ? otherwise(method) : undefined));

const tracesIn = (space, table) => space.sqlite(`SELECT * FROM ${table} ORDER BY id`);

needs(withAnvil).describe('traces from anvil', () => {
  test('every method gives the same rows, also one transaction at a time, and however deep the calls', async () => {
    const chain = await chainOfCalls();
    await chain.mine();
    await chain.mine({ to: RECURSES, gas: '0x30000' });
    const tooBig = (refused) => (method) => (method === refused ? TOO_BIG : NO_SUCH_METHOD);
    const nodes = {
      by_number: await tracingBy(chain.url, ['debug_traceBlockByNumber']),
      by_hash: await tracingBy(chain.url, ['debug_traceBlockByHash']),
      flat: await tracingBy(chain.url, ['trace_block']),
      singly: await tracingBy(chain.url, ['debug_traceTransaction'], tooBig('debug_traceBlockByNumber')),
      flat_singly: await tracingBy(chain.url, ['trace_transaction'], tooBig('trace_block')),
    };
    const names = Object.keys(nodes);
    const space = workspace(
      Object.fromEntries(names.map((name) => [`CHAINMIRROR_RPC_${name.toUpperCase()}`, nodes[name].url])),
    );
    const sources = Object.fromEntries(names.map((name) => [name, { dataset_name: `${name}.traces`, end_block: 3 }]));
    sources.filtered = { ...sources.flat, filter: "error LIKE 'Bad%' AND lower(error) <> error" };
    const { code, stderr } = await space.run('run', space.write(intoSqlite(sources)));
    expect(code, stderr).toBe(0);
    const rows = tracesIn(space, 'by_number');
    for (const name of names) expect(tracesIn(space, name), name).toEqual(rows);
    expect(tracesIn(space, 'filtered')).toHaveLength(2);

    const receipts = await chain.call('eth_getBlockReceipts', '0x1');
    const of = (index) => rows.filter((row) => row.transaction_hash === receipts[index].transactionHash);
    const byAddress = Object.fromEntries(
      of(0).map((row) => [
        row.trace_address,
        [row.call_type ?? row.trace_type, row.value, row.status, row.error].join(' ').trim(),
      ]),
    );
    // The call to the identity precompile, which moves nothing, has no row and no number.
    expect(byAddress).toEqual({
      '': 'call 9 1',
      0: 'call 3 1',
      1: 'callcode 3 1',
      2: 'delegatecall 9 1',
      3: 'staticcall 0 1',
      4: 'call 5 1',
      5: 'call 0 0 Reverted',
      6: 'call 0 0 Out of gas',
      7: 'call 0 0 Bad instruction',
      8: 'call 0 0 Bad jump destination',
      9: 'call 0 0 Stack underflow',
      10: 'call 0 0 Reverted',
      '10,0': 'call 1 0',
      11: 'staticcall 0 0 Mutable call in static context',
      12: `call ${2n ** 160n - 1n} 0 Insufficient balance for transfer`,
      13: 'create 2 1',
      14: 'create 2 1',
      15: 'create 2 0 Reverted',
      16: 'call 7 1',
      '16,0': `suicide ${0xffff + 7} 1`,
    });
    expect(of(0).find((row) => row.trace_type === 'suicide')).toMatchObject({
      id: `trace_suicide_${receipts[0].transactionHash}_16_0`,
      to_address: PAYEE,
      block_hash: receipts[0].blockHash,
    });
    expect(of(1)).toMatchObject([{ trace_type: 'create', to_address: receipts[1].contractAddress, input: DEPLOYS }]);
    expect(receipts.map((_, index) => of(index)[0].gas_used)).toEqual(receipts.map(({ gasUsed }) => Number(gasUsed)));
    expect(rows.filter((row) => row.block_number === 3).length).toBeGreaterThan(100);

    const counted = await space.run('sql', 'SELECT count(*) AS traces FROM flat.raw_traces', '--output', 'json');
    expect(Number(JSON.parse(counted.stdout)[0].traces)).toBe(rows.length);
  });

  test('without any method the error says so, and with one endpoint that has one, it is used', async () => {
    const chain = await chainOfCalls();
    const without = await tracingBy(chain.url, []);
    const space = workspace({ CHAINMIRROR_RPC_LOCAL: without.url });
    const file = space.write(intoSqlite({ traces: { dataset_name: 'local.raw_traces', end_block: 1 } }));
    const { code, stderr } = await space.run('run', file);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/No endpoint serves traces.*Method not found/)]);
    space.env.CHAINMIRROR_RPC_LOCAL += `,${chain.url}`;
    expect((await space.run('run', file)).code).toBe(0);
    expect(tracesIn(space, 'traces')).toHaveLength(24);
  });

  test('traces that are not those of the block are asked for again, and a reorg retracts', async () => {
    const chain = await chainOfCalls();
    const spoiling = (method, spoil) => {
      let spoiled = false;
      return rewritingNode(chain.url, async (call, ask) => {
        if (call.method !== method) return isTracing(call.method) ? NO_SUCH_METHOD : undefined;
        if (spoiled) return undefined;
        spoiled = true;
        return { result: spoil((await ask()).result) };
      });
    };
    const nodes = await Promise.all([
      spoiling('debug_traceBlockByNumber', (traces) => traces.slice(1)),
      spoiling('debug_traceBlockByNumber', (traces) => traces.toReversed().map(({ result }) => ({ result }))),
      spoiling('debug_traceBlockByNumber', (traces) => [...traces, traces[0]]),
      spoiling('debug_traceBlockByNumber', (traces) =>
        traces.map(({ txHash }) => ({ txHash, error: 'execution timeout' })),
      ),
      spoiling('trace_block', () => []),
      spoiling('trace_block', (traces) => traces.toSpliced(3, 1)),
      spoiling('trace_block', (traces) =>
        traces.map((trace) => ({ ...trace, blockHash: `0x${'1'.repeat(64)}`, error: 'x' })),
      ),
    ]);
    const urls = [chain.url, ...nodes.map(({ url }) => url)];
    const space = workspace(Object.fromEntries(urls.map((url, index) => [`CHAINMIRROR_RPC_C${index}`, url])));
    const sources = urls.map((_, index) => [
      `c${index}`,
      { dataset_name: `c${index}.traces`, ...(index > 0 && { end_block: 1 }) },
    ]);
    const running = space.start('run', space.write(intoSqlite(Object.fromEntries(sources))));
    await eventually(running, () => {
      expect(tracesIn(space, 'c0')).toHaveLength(24);
      for (const [name] of sources) expect(tracesIn(space, name), name).toEqual(tracesIn(space, 'c0'));
    });
    const second = () => space.sqlite('SELECT to_address FROM c0 WHERE block_number = 2');
    await chain.mine({ to: FAILS });
    await eventually(running, () => expect(second()).toHaveLength(2));
    await chain.call('anvil_rollback', 1);
    await chain.mine({ to: PAYEE, value: '0x1' });
    await eventually(running, () => expect(second()).toEqual([{ to_address: PAYEE }]));
  });
});

test('calls nest as deep as the EVM allows, and no deeper', () => {
  const nested = (depth) =>
    Array.from({ length: depth }).reduce((inner) => ({ type: 'CALL', calls: [inner] }), { type: 'CALL' });
  const transaction = { type: '0x7e', succeeded: true };
  expect(flatten(nested(1024), transaction).at(-1).traceAddress).toBe(Array(1024).fill(0).join());
  expect(() => flatten(nested(100_000), transaction)).toThrow('deeper than the EVM allows');
});

needs({ CHAINMIRROR_REFERENCE_DIR: referenceDir }).describe('recorded traces', () => {
  test('each recorded frame has its row', async () => {
    const tracesOf = (name) => JSON.parse(gunzipSync(readFileSync(join(referenceDir, `${name}.json.gz`)))).callTraces;
    const recordings = readRecordings(referenceDir, 'chain').filter(({ name }) => tracesOf(name));
    expect(recordings.length).toBeGreaterThan(20);
    const node = await serveRecordings(recordings);
    onTestFinished(node.close);
    const [space, sources] = [workspace(), {}];
    for (const [index, { name, block }] of recordings.entries()) {
      const answer = ({ method }) => (method === 'debug_traceBlockByNumber' ? { result: tracesOf(name) } : undefined);
      space.env[`CHAINMIRROR_RPC_C${index}`] = (await rewritingNode(node.urlOf(index), answer)).url;
      const number = Number(block.number);
      sources[`c${index}`] = { dataset_name: `c${index}.traces`, start_at: number, end_block: number };
    }
    const { code, stderr } = await space.run('run', space.write(intoSqlite(sources)));
    expect(code, stderr).toBe(0);

    const isFree = ({ to, type, value }) =>
      BigInt(to) > 0 && BigInt(to) <= 17 && /CALL/.test(type) && !Number(value ?? 0);
    const walk = (frame, path, failed) => [
      { frame, path, failed: failed || Boolean(frame.error) },
      ...(frame.calls ?? [])
        .filter((call) => !isFree(call))
        .flatMap((call, index) => walk(call, [...path, index], failed || Boolean(frame.error))),
    ];
    for (const [index, { name, block }] of recordings.entries()) {
      const expected = tracesOf(name).flatMap(({ result }, position) =>
        walk(result, [], false).map(({ frame, path, failed }) =>
          [block.transactions[position].hash, path.join(), frame.from, frame.to, failed ? 0 : 1]
            .concat(frame.type === 'DELEGATECALL' ? '' : BigInt(frame.value ?? 0))
            .concat(frame.type === 'SELFDESTRUCT' ? '' : frame.input)
            .join(' '),
        ),
      );
      const ours = tracesIn(space, `c${index}`).map((row) =>
        [row.transaction_hash, row.trace_address, row.from_address, row.to_address, row.status]
          .concat(row.call_type === 'delegatecall' ? '' : row.value, row.input)
          .join(' '),
      );
      expect.soft(ours.sort(), name).toEqual(expected.sort());
    }
  });

  test("rows agree with ethereum-etl's, from either method", async () => {
    const root = join(referenceDir, 'chain-expected/ethereum-etl');
    const files = readdirSync(root, { recursive: true });
    let compared = 0;
    for (const path of files.filter((file) => /expected_traces\./.test(file) && !file.includes('without'))) {
      const replyPath = files.find(
        (file) => file.startsWith(join(path, '../web3_response.')) && /trace_?block/i.test(file),
      );
      const { result: reply } = JSON.parse(readFileSync(join(root, replyPath), 'utf8'));
      const expected = (await readEtlFile(join(root, path))).filter((row) => row.trace_type !== 'reward');
      const isFlat = replyPath.includes('trace_block');
      const objects = expected
        .filter((row) => String(row.trace_address ?? '') === '')
        .flatMap((row, index) => {
          const frame = isFlat
            ? nest(reply.filter((trace) => trace.transactionPosition === index))
            : reply[index].result;
          // These blocks were recorded without their transactions, which give a first call its gas.
          const [gas, gasUsed] = [row.gas, row.gas_used].map((digits) => digits && `0x${Number(digits).toString(16)}`);
          const { from_address: from, to_address: to, transaction_hash: hash } = row;
          return flatten(frame, {
            hash,
            index,
            from,
            to,
            value: `0x${BigInt(row.value).toString(16)}`,
            gas,
            gasUsed,
            succeeded: null,
          });
        });
      const [ours] = await viewsOf(
        objects.map((one) => ({
          ...one,
          blockNumber: 1,
          blockHash: '0x',
          transactionHash: one.transactionHash ?? '0x',
        })),
        'raw_traces',
      );
      const skipped = /^(block_|item_timestamp|type$|trace_index)/;
      // From callTracer, ethereum-etl leaves these empty, and keeps geth's wording.
      const flatOnly = ['transaction_hash', 'status', 'trace_id', 'error'];
      const comparable = (row, names) => names.map((name) => String(row[name] ?? (name === 'item_id' ? row.id : '')));
      const names = Object.keys(expected[0]).filter(
        (name) => !skipped.test(name) && (isFlat || !flatOnly.includes(name)),
      );
      expect
        .soft(
          ours.map((row) => comparable(row, names)),
          path,
        )
        .toEqual(expected.map((row) => comparable(row, names)));
      compared += expected.length;
    }
    expect(compared).toBeGreaterThan(20);
  });
});
