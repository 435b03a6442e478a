import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { trySearch } from '../../src/sinks/search/cluster.ts';
import { RowRefused } from '../../src/sinks/sink.ts';
import { auditing, faults } from '../audit/support.ts';
import { ModelChain } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { REQUEST_BYTES_MAX, startOpenSearch, withOpenSearch } from '../support/opensearch.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';
import { conformance } from './conformance.ts';
import { HOSTILE } from './conformance-values.ts';
import { columnsOf, expectFailure, listOf, MAX_UINT256, positionAt, useRig } from './rig.ts';

const urlOf = (port, login = '') => `http://${login}127.0.0.1:${port}`;

needs(withOpenSearch).describe('OpenSearch', () => {
  const rig = useRig();
  const prefix = `test${Date.now()}-`;
  let server = null;
  /** Stands before the server to ask for a password, which its test build cannot, and to spoil answers. */
  let front = null;
  let spoil = null;

  async function call(method, path, body = undefined) {
    const options = { method, headers: { 'content-type': 'application/json' }, body: body && JSON.stringify(body) };
    const text = await (await fetch(`${urlOf(server.port)}/${prefix}${path}`, options)).text();
    return JSON.parse(text.replace(/(?<=":)-?\d{16,}(?=[,}])/g, '"$&"'));
  }

  async function read(index) {
    await call('POST', `${index}/_refresh`);
    return (await call('GET', `${index}/_search?size=1000`)).hits.hits.map(({ _source }) => _source);
  }

  async function opened(index, context = {}) {
    const definition = { type: 'opensearch', secretName: 'OUT', index: prefix + index };
    const sink = await rig.sinkFor(definition, { secret: urlOf(server.port), ...context });
    await sink.open();
    return sink;
  }

  beforeAll(async () => {
    server = await startOpenSearch();
    front = createServer(async (request, response) => {
      const { method, url, headers } = request;
      const body = Buffer.concat(await request.toArray());
      if (headers.authorization !== `Basic ${btoa('me:p@ss')}`) return response.writeHead(401).end('Unauthorized');
      const options = { method, headers: { 'content-type': headers['content-type'] }, body: body.length ? body : null };
      const answer = await fetch(urlOf(server.port) + url, options);
      const json = await answer.json();
      if (url.includes('_bulk')) spoil?.(json.items);
      response.writeHead(answer.status).end(JSON.stringify(json));
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
  }, 180_000);
  afterAll(async () => {
    front?.close();
    if (server) await call('DELETE', '*').finally(server.close);
  });

  conformance({
    keys: (place) => ({ type: 'opensearch', secret_name: 'OUT', index: prefix + place }),
    port: () => server.port,
    secret: urlOf,
    wrongSecret: () => urlOf(front.address().port, 'me:hunter2@'),
    read,
    oversized: REQUEST_BYTES_MAX,
  });

  test('a 256-bit value is found by its digits and by no neighbour, and a time by its range', async () => {
    const sink = await opened('exact', { columns: columnsOf({ id: 'text', amount: 'wide', at: 'timestamp' }) });
    await sink.send([
      ['i', 'a', MAX_UINT256, '2024-01-02 03:04:05.678901'],
      ['i', 'b', `${BigInt(MAX_UINT256) - 1n}`, '2023-01-01 00:00:00'],
    ]);
    await read('exact');
    for (const query of [{ term: { amount: MAX_UINT256 } }, { range: { at: { gte: '2024-01-01' } } }])
      expect((await call('POST', 'exact/_search', { query })).hits.hits.map(({ _id }) => _id)).toEqual(['a']);
  });

  test('an index that would round is refused, and so is each document that one cannot take', async () => {
    const create = (index, type) => call('PUT', index, { mappings: { properties: { amount: { type } } } });
    await Promise.all([create('rounding', 'double'), create('narrow', 'long')]);
    await expectFailure(opened('rounding'), 'critical', /amount is double/);
    const sink = await opened('narrow');
    const rows = [
      ['i', 'a', 1],
      ['i', 'b', MAX_UINT256],
    ];
    await expect(sink.send(rows)).rejects.toBeInstanceOf(RowRefused);
    expect(await sink.open('keep')).toBeNull();
  });

  test('one failed or missing item fails the batch, which is then sent again', async () => {
    const secret = JSON.stringify({
      type: 'elasticsearch',
      host: urlOf(front.address().port),
      username: 'me',
      password: 'p@ss',
    });
    const sink = await opened('items', { secret });
    onTestFinished(() => {
      spoil = null;
    });
    const send = () =>
      sink.send(
        [...'abc'].map((id) => ['i', id, 1]),
        { position: positionAt(1) },
      );
    const failing = (status, type) => (items) => Object.assign(items[1].index, { status, error: { type } });
    for (const [how, kind] of [
      [failing(429, 'es_rejected_execution_exception'), 'transient'],
      [failing(403, 'cluster_block_exception'), 'transient'],
      [failing(403, 'security_exception'), 'critical'],
      [(items) => items.pop(), 'transient'],
    ]) {
      spoil = how;
      await expectFailure(send(), kind, /Cannot write/);
    }
    expect(await sink.open('keep')).toBeNull();
    spoil = null;
    await send();
    expect(await sink.open('keep')).toEqual(positionAt(1));
    expect(await trySearch('OUT', secret)).toMatch(/^OpenSearch \d.* accepts the login/);
  });

  test('a late batch undoes nothing; a second writer and a deleted index are noticed', async () => {
    const first = await opened('late');
    await first.send([['i', 'a', 2]], { position: positionAt(5) });
    await first.send([['u', 'a', 1]], { position: positionAt(4, 2) });
    expect(await read('late')).toEqual([{ id: 'a', amount: '2' }]);
    await expectFailure(opened('late', { pipeline: 'sums', holdsTotals: true }), 'critical', /has documents already/);
    const second = await opened('late', { writer: 'second' });
    await expectFailure(first.send([['i', 'b', 1]]), 'critical', /taken over/);
    await call('DELETE', 'late');
    await expectFailure(second.send([['i', 'b', 1]]), 'transient', /dropped or replaced/);
    expect(await second.open('keep')).toBeNull();
  });

  test('a reader finds what was written, and repairs beside the writer', async () => {
    const types = { id: 'text', large: 'int64', tiny: 'double', bytes: 'binary', at: 'timestamp' };
    const rows = [...HOSTILE, 'a\0b'].map((text, at) => [
      ...[text, '9007199254740993', ['1e-18', 'nan', '1e+300', null][at % 4], '\\x00\\xFF', '2024-01-02 03:04:05.678'],
      JSON.stringify([text]),
    ]);
    const sink = await opened('read', { columns: columnsOf({ ...types, 'a/"list"': listOf('text') }) });
    await sink.send(rows.map((row) => ['i', ...row]));
    const reader = await sink.reader();
    expect(await reader.compare(rows)).toMatchObject({ same: rows.length, narrowed: false });
    const near = (row) => row.with(1, '9007199254740992');
    const wanted = [near(rows[0]), near(rows[1]), ...rows.slice(3), rows[2].with(0, 'new')];
    expect(await reader.compare(wanted)).toMatchObject({ changed: 2, missing: 1, extra: 1 });
    const overtaken = rows[1].with(1, '7');
    await reader.repair(wanted, { between: () => sink.send([['u', ...overtaken]]) });
    expect(await reader.compare(wanted.with(1, overtaken))).toMatchObject({ same: rows.length, narrowed: false });
  });

  test('the program sets aside what an index refuses, and audits and repairs another', async () => {
    const chain = new ModelChain(7, 'search').mine(60);
    const space = workspace({
      CHAINMIRROR_RPC_MODEL: await serveChain(chain),
      CHAINMIRROR_SECRET_OUT: urlOf(server.port),
    });
    await call('PUT', 'small', { mappings: { properties: { size: { type: 'byte' } } } });
    const transfers = chain.transfers().filter(({ block }) => block.number <= 30);
    const sinkTo = (index, from) => ({ type: 'elasticsearch', from, secret_name: 'OUT', index: prefix + index });
    const file = space.write({
      name: 'p',
      sources: { transfers: { dataset_name: 'model.erc20_transfers', end_block: 30 } },
      transforms: {
        sized: { sql: `SELECT id, CASE id WHEN '${transfers[3].id}' THEN 999 ELSE 1 END AS size FROM transfers` },
      },
      sinks: { all: sinkTo('all', 'transfers'), small: sinkTo('small', 'sized') },
    });
    const { stderr } = await space.run('run', file);
    expect(stderr).toMatch(/set aside/i);
    expect(await read('small')).toHaveLength(transfers.length - 1);

    const before = await read('all');
    await call('DELETE', `all/_doc/${transfers[0].id}`);
    await call('POST', `all/_update/${transfers[1].id}`, { doc: { amount: '7' } });
    await call('PUT', 'all/_doc/stray', { id: 'stray', block_number: 5 });
    expect(await auditing(space)('p', '--repair')).toMatchObject({
      ...{ code: 0, small: { outcome: 'clean' } },
      all: { outcome: 'repaired', found: faults(1, 1, 1), same: transfers.length },
    });
    expect(new Set(await read('all'))).toEqual(new Set(before));
  });
});
