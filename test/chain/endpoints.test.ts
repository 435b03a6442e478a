import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { addressesOf, parseEndpoints } from '../../src/chain/endpoints/addresses.ts';
import { httpTransport } from '../../src/chain/endpoints/transport.ts';
import { chainNamed } from '../../src/chain/known-chains.ts';
import { settingsOf } from '../../src/chain/settings.ts';
import { eventually } from '../support/eventually.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { behind, losing } from '../support/node-faults.ts';
import { workspace } from '../support/program.ts';

const newChain = () => new ModelChain(7, 'endpoints').mine(200);
const addresses = (text) => addressesOf(parseEndpoints([text], '--rpc'));
const total = (sums) => Object.values(sums).reduce((sum, calls) => sum + calls, 0);

const pipelineFile = (more = { end_block: 199 }) => ({
  name: 'transfers',
  apiVersion: 3,
  sources: { rows: { type: 'dataset', dataset_name: 'model.erc20_transfers', ...more } },
  sinks: { out: { type: 'sqlite', from: 'rows', path: 'out.db', table: 'rows' } },
});

const expectRows = (space, chain) =>
  expect(space.sqlite('SELECT id FROM rows ORDER BY block_number, log_index').map(({ id }) => id)).toEqual(
    chain.transfers().map(({ id }) => id),
  );

async function ok(space, ...words) {
  const result = await space.run(...words);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

const listed = async (space) => JSON.parse((await ok(space, 'chain', 'list', '-o', 'json')).stdout)[0];

describe('options and settings', () => {
  test('options are read as people type them, and are no part of the address', () => {
    const [one] = addresses(
      ' https://host/v2/key#Role=Archive&per_day=100_000&header=Authorization: Bearer a+b/c=%2C& ',
    );
    expect(one).toMatchObject({
      role: 'archive',
      ceilings: { day: 100_000 },
      headers: { authorization: 'Bearer a+b/c=,' },
    });
    expect(one.url.href).toBe('https://host/v2/key');
  });

  test.each([
    'hush',
    'per-day=0',
    'per-second=hush',
    'role=hush',
    'header=hush',
    'header=a:hush%0D%0Ab:c',
    'name=hush!',
  ])('#%s is refused, and not repeated', (options) => {
    expect(() => addresses(`http://a,http://b#${options}`)).toThrow(/^Endpoint 2 of --rpc: (?!.*hush)/);
  });

  test('endpoints of one origin have distinct labels', () => {
    expect(
      addresses('http://a/1,http://a/2,http://a/3#name=paid,http://a/4#name=paid').map(({ label }) => label),
    ).toEqual(['http://a', 'http://a#2', 'http://a#paid', 'http://a#3']);
  });

  test('a header goes to the WebSocket of its own host, and of no other', async () => {
    expect(addresses('http://a#header=key:hush,ws://b')[0].socket.headers).toEqual({});
    const sockets = new WebSocketServer({ port: 0, host: '127.0.0.1' });
    onTestFinished(() => sockets.close());
    await new Promise((resolve) => sockets.on('listening', resolve));
    const transport = httpTransport(addresses(`http://127.0.0.1:${sockets.address().port}#header=key:hush`)[0]);
    onTestFinished(() => transport.close());
    void transport.watchHeads(() => undefined);
    const headers = await new Promise((resolve) => sockets.on('connection', (_, request) => resolve(request.headers)));
    expect(headers.key).toBe('hush');
  });

  test('a variable can ask for full proof, and cannot take it away', () => {
    const of = (env, stored) => settingsOf(chainNamed('base'), env, stored);
    const interval = { CHAINMIRROR_HEAD_INTERVAL_BASE: '10s' };
    expect(of(interval)).toEqual({ verify: 'default', headIntervalMs: 10_000 });
    expect(of({ ...interval, CHAINMIRROR_VERIFY: ' Full' })).toEqual({ verify: 'full', headIntervalMs: null });
    expect(of({ CHAINMIRROR_VERIFY: 'default' }, { verify: 'full', headIntervalMs: null }).verify).toBe('full');
    expect(() => of({ CHAINMIRROR_VERIFY: 'yes' })).toThrow('CHAINMIRROR_VERIFY is');
  });
});

describe('through the program', () => {
  test('chain list shows health and every call made, and a header is sent and never shown', async () => {
    const chain = newChain();
    const echoing = await serveChain(chain, (_request, _honest, { headers }) => ({
      status: 502,
      body: headers.authorization,
    }));
    const guarded = await serveChain(chain, (_request, honest, { headers }) =>
      headers.authorization === 'Bearer hushed' ? { json: honest() } : { status: 401, body: '' },
    );
    const space = workspace();
    const header = '#header=Authorization:Bearer hushed';
    await ok(space, 'chain', 'add', 'model', '--rpc', echoing + header, `${guarded}${header}&per-month=5000`);
    await ok(space, 'run', space.write(pipelineFile()));
    expectRows(space, chain);
    await ok(space, 'chain', 'update', 'model', '--verify', 'full');

    const { verify, endpoints } = await listed(space);
    const [failing, { calls, ...well }] = endpoints;
    expect([verify, failing.health, well.health, well.head]).toEqual(['full', 'failing', 'well', 199]);
    expect([total(calls.by_method), total(calls.by_purpose)]).toEqual([calls.month, calls.month]);
    // A call that the end of the run cut off is counted, and may not have arrived.
    expect(calls.month).toBeGreaterThanOrEqual(chain.calls.length);
    expect(calls.month).toBeLessThan(1.5 * chain.calls.length);
    expect(Object.keys(calls.by_purpose)).toEqual(expect.arrayContaining(['backfill', 'head', 'verification']));
    const { stdout } = await ok(space, 'chain', 'list');
    expect(stdout).toMatch(/ of 5,000\n[\s\S]*Cause .*HTTP 502[\s\S]*By purpose/);
    expect(stdout).not.toContain('hushed');
  });

  test('a ceiling holds across runs, with a warning and one alert', async () => {
    const chain = newChain();
    const space = workspace({ CHAINMIRROR_RPC_MODEL: `${await serveChain(chain)}#per-month=40` });
    await ok(space, 'alerts', 'add', 'ops@example.com');
    for (let runs = 0; runs < 2; runs++) {
      const running = space.start('run', space.write(pipelineFile()));
      await eventually(running, () => expect(running.stderr).toMatch(/ceiling of 40 calls a month/));
      expect((await running.stop()).stderr).toMatch(/has used \d+ of its 40 calls a month/);
    }
    expect(chain.calls.length).toBeLessThanOrEqual(40);
    expect(JSON.parse((await ok(space, 'alerts', 'list', '-o', 'json')).stdout)).toMatchObject([{ kind: 'ceiling' }]);
  });

  test('an endpoint that loses logs is distrusted, also by the next run, until it is given anew', async () => {
    const chain = newChain();
    const url = await serveChain(
      chain,
      losing(() => true),
    );
    const space = workspace();
    await ok(space, 'chain', 'add', 'model', '--rpc', url);
    expect((await ok(space, 'run', space.write(pipelineFile({ end_block: 99 })))).stderr).toContain('is distrusted');
    chain.calls = [];
    await ok(space, 'run', space.write(pipelineFile()));
    expectRows(space, chain);
    expect([chain.count('eth_getLogs'), (await listed(space)).endpoints[0].health]).toEqual([0, 'distrusted']);
    await ok(space, 'chain', 'update', 'model', '--rpc', url);
    expect((await listed(space)).endpoints[0].health).toBe('well');
  });

  test('with full proof, one log that eth_getLogs leaves out arrives', async () => {
    const chain = newChain();
    const lost = chain.transfers()[40];
    const url = await serveChain(
      chain,
      losing((log) => log.blockHash === lost.block.hash && Number(log.logIndex) === lost.logIndex),
    );
    const space = workspace({ CHAINMIRROR_RPC_MODEL: url, CHAINMIRROR_VERIFY: 'full' });
    await ok(space, 'run', space.write(pipelineFile()));
    expectRows(space, chain);
  });

  test('run --retract-to follows a chain that was rolled back, and leaves alone what the node has', async () => {
    const chain = newChain();
    const space = workspace({ CHAINMIRROR_RPC_MODEL: await serveChain(chain) });
    const file = space.write(pipelineFile());
    await ok(space, 'run', file);
    expect((await space.run('run', file, '--retract-to', '120')).stderr).toMatch(
      /needs a chain of the pipeline \(model\)/,
    );
    expect((await ok(space, 'run', file, '--retract-to', 'model:120')).stderr).toContain('keeps its rows');
    expectRows(space, chain);

    chain.reorg(79, 0);
    const running = space.start('run', file, '--retract-to', 'model:120');
    await eventually(running, () => expectRows(space, chain));
    chain.mine(79);
    expect((await running.ended).code).toBe(0);
    expectRows(space, chain);
  });

  test('on a server, a node that is behind takes no row back until pipeline restart --retract-to', async () => {
    const chain = newChain();
    let head = 199;
    const space = workspace({
      CHAINMIRROR_RPC_MODEL: await serveChain(
        chain,
        behind(() => head),
      ),
    });
    const server = space.start('server', 'start', '--foreground', '--port', '0');
    await eventually(server, async () => expect((await space.run('server', 'status')).code).toBe(0));
    await ok(space, 'pipeline', 'apply', space.write(pipelineFile({})), '--status', 'ACTIVE');
    await eventually(server, () => expectRows(space, chain));
    head = 120;
    await eventually(server, async () =>
      expect((await ok(space, 'pipeline', 'info', 'transfers')).stdout).toContain('behind our block 199'),
    );
    expectRows(space, chain);
    expect((await listed(space)).endpoints[0].head).toBe(120);

    chain.reorg(79, 0);
    await ok(space, 'pipeline', 'restart', 'transfers', '--retract-to', 'model:120');
    await eventually(server, () => expectRows(space, chain));
    await ok(space, 'server', 'stop');
  });
});

test('a reply longer than a string can be is cut off as it arrives, and less is asked for', async () => {
  const chain = newChain();
  const filler = Buffer.alloc(2 ** 20, ' ');
  const floods = [];
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== 'POST') return response.writeHead(405).end();
    const request = JSON.parse(Buffer.concat(await incoming.toArray()));
    const wide = [request].flat().some(({ params: [asked] }) => asked?.toBlock - asked?.fromBlock > 20);
    if (!wide || floods.length > 0) return response.end(JSON.stringify(chain.answer(request)));
    floods.push(0);
    const pour = () => {
      while (floods[0]++ < 600) if (!response.write(filler)) return;
      response.end();
    };
    response.on('drain', pour);
    pour();
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => server.close().closeAllConnections());
  const space = workspace({ CHAINMIRROR_RPC_MODEL: `http://127.0.0.1:${server.address().port}` });
  await ok(space, 'run', space.write(pipelineFile()));
  expectRows(space, chain);
  expect(floods[0]).toBeLessThan(300);
});
