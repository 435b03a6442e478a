import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/eventually.ts';
import { HOLDERS, ModelChain, TOKENS } from '../support/model-chain.ts';
import { serveChain } from '../support/model-node.ts';
import { query, startPostgres } from '../support/postgres.ts';
import { workspace } from '../support/program.ts';

/** A chain, a workspace that knows it as "model", and the requests that its node has had. */
async function scene(blocks, variables = {}) {
  const chain = new ModelChain(7, 1).mine(blocks);
  const requests = [];
  const url = await serveChain(chain, (request, honest) => {
    requests.push(...[request].flat());
    return { json: honest() };
  });
  return { chain, requests, space: workspace({ CHAINMIRROR_RPC_MODEL: url, ...variables }) };
}

const keeping = (where, source = {}) => ({
  name: 'kept',
  sources: { logs: { dataset_name: 'model.raw_logs', ...source } },
  transforms: {
    slim: { sql: 'SELECT id, block_number, lower(address) AS token FROM logs' },
    kept: { sql: `SELECT * FROM slim WHERE ${where}` },
  },
  sinks: { out: { type: 'sqlite', from: 'kept', path: 'out.db' } },
});

const idsOf = (chain, test) =>
  chain
    .logs()
    .filter((log) => test(log.address, log.block.number))
    .map((log) => `log_${log.block.hash}_${log.logIndex}`)
    .sort();

async function idsAfterRun(space, pipeline, ...flags) {
  const { code, stderr } = await space.run('run', space.write(pipeline), ...flags);
  expect(code, stderr).toBe(0);
  return space.sqlite('SELECT id FROM out ORDER BY id').map(({ id }) => id);
}

describe("a transform's WHERE", () => {
  const [A, B] = TOKENS;

  test('narrows the fetch; a wider one applies from the position, and to the past on request', async () => {
    const { chain, requests, space } = await scene(600);
    const narrow = { ...keeping(`token = '${A}' AND block_number BETWEEN 100 AND 200`), job: true };
    const isEarly = (token, block) => token === A && block >= 100 && block <= 200;
    expect(await idsAfterRun(space, narrow)).toEqual(idsOf(chain, isEarly));
    const asked = requests.filter(({ method }) => method === 'eth_getLogs').map(({ params: [filter] }) => filter);
    // A sample may ask for one log of one block, whoever's it is.
    const ranges = asked.filter(({ fromBlock, toBlock }) => fromBlock !== toBlock);
    expect(new Set(ranges.flatMap(({ address }) => address))).toEqual(new Set([A]));
    expect(asked.every(({ fromBlock, toBlock }) => fromBlock >= 100 && toBlock <= 200)).toBe(true);
    expect(requests.filter(({ method }) => /Receipt/.test(method)).length).toBeLessThan(20);

    const wide = keeping(`token IN ('${A}', '${B}') AND block_number BETWEEN 50 AND 300`);
    const isWide = (token, block) => [A, B].includes(token) && block >= 50 && block <= 300;
    expect(await idsAfterRun(space, wide)).toEqual(
      idsOf(chain, (token, block) => (block > 200 ? isWide : isEarly)(token, block)),
    );
    expect(await idsAfterRun(space, wide, '--start-over')).toEqual(idsOf(chain, isWide));
  });

  test('skips nothing when a first block that was never reached is lowered', async () => {
    const { chain, space } = await scene(100);
    const waiting = space.start('run', space.write(keeping('block_number > 5000')));
    const positions = () => space.sqlite('SELECT checkpoint FROM lanes', 'home/catalog.db');
    await eventually(waiting, () => expect(positions()).toHaveLength(1));
    await waiting.stop();
    const ids = idsOf(chain, (_, block) => block >= 10 && block <= 20);
    expect(await idsAfterRun(space, keeping('block_number BETWEEN 10 AND 20'))).toEqual(ids);
  });
});

test('a job whose source has no end is refused', async () => {
  const space = workspace();
  const { code, stderr } = await space.run('run', space.write({ ...keeping('true'), job: true }));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/job: A job has to end, and the source logs has no last/)]);
});

test('a legacy file runs, and print takes a sample', async () => {
  const { chain, space } = await scene(100);
  const definition = {
    sources: [{ type: 'dataset', referenceName: 'model.raw_logs', endBlock: 20 }],
    sinks: [{ type: 'print', sourceStreamName: 'model.raw_logs', sampleEvery: 7 }],
  };
  const { stdout } = await space.run('run', space.write(JSON.stringify({ name: 'old', definition }), 'old.json'));
  const sampled = chain.logs().filter(({ block }, index) => block.number <= 20 && index % 7 === 0);
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).id),
  ).toEqual(sampled.map(({ block, logIndex }) => `log_${block.hash}_${logIndex}`));
});

test('validate reports on each file of a folder', async () => {
  const space = workspace();
  mkdirSync(join(space.folder, 'all'));
  space.write(keeping('true'), 'all/good.YML');
  space.write({ ...keeping('true'), sinks: { out: { type: 'pubsub', from: 'kept' } } }, 'all/later.yaml');
  space.write({ ...keeping('tokn = 1'), sinks: { out: { type: 'pubsub', from: 'kept' } } }, 'all/twice.yaml');
  space.write('a: [', 'all/broken.yaml');
  space.write('[{"type": "event"}]', 'all/abi.json');
  const { code, stdout, stderr } = await space.run('pipeline', 'validate', 'all', '--output', 'json');
  expect([code, stderr]).toEqual([1, 'Error: 3 of 4 files are not valid.\n']);
  expect(JSON.parse(stdout)).toMatchObject([
    { valid: false, error: expect.stringContaining('broken.yaml:1:') },
    { valid: true, dialect: 'turbo' },
    { valid: false, error: expect.stringContaining('"pubsub" is not supported'), sinks: [{ primary_key: ['id'] }] },
    { valid: false, error: expect.stringMatching(/Did you mean token\?.*"pubsub" is not supported/s) },
  ]);
});

describe('preview', () => {
  const previewOf = async (space, pipeline, ...flags) => {
    const { code, stdout } = await space.run('pipeline', 'preview', space.write(pipeline), '-o', 'json', ...flags);
    return { code, ...JSON.parse(stdout) };
  };

  test("prints each node's rows, and leaves no trace but in the lake", async () => {
    const { chain, space } = await scene(100);
    const pipeline = keeping(`token = '${TOKENS[0]}' AND block_number % 2 = 0`);
    pipeline.sinks.latest = {
      type: 'postgres',
      from: 'kept',
      primary_key: 'token',
      secret_name: 'UNSET',
      schema: 's',
      table: 't',
    };
    const { code, blocks, nodes } = await previewOf(space, pipeline, '--limit', '1000');
    expect([code, blocks]).toEqual([0, [{ chain: 'model', from: chain.head - 9, to: chain.head }]]);
    const fetched = (token, block) => token === TOKENS[0] && block > chain.head - 10;
    const kept = idsOf(chain, (token, block) => fetched(token, block) && block % 2 === 0);
    expect(kept.length).toBeGreaterThan(1);
    expect(Object.fromEntries(nodes.map(({ name, rows }) => [name, rows.map(({ id }) => id).sort()]))).toEqual({
      logs: idsOf(chain, fetched),
      slim: idsOf(chain, fetched),
      kept,
      out: kept,
      latest: [nodes[2].rows.at(-1).id],
    });
    expect(readdirSync(space.folder).sort()).toEqual(['home', 'pipeline.yaml']);
    expect(readdirSync(space.home).filter((name) => /preview|pipelines/.test(name))).toEqual([]);
  });

  test('names the node whose SQL fails, and still shows the others', async () => {
    const { space } = await scene(100);
    const { code, nodes } = await previewOf(space, keeping('CAST(id AS INT) > 0'), '--from', '3', '-n', 'slim,kept');
    expect(code).toBe(1);
    expect(nodes).toMatchObject([{ error: null, rows: { length: 5 } }, { error: expect.stringContaining('log_0x') }]);
  });
});

describe('a rule for the rows of a key, in Postgres', () => {
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.close());

  const RULES = {
    nothing: [{ on_conflict: 'nothing' }, () => false],
    highest: [{ conditional_upsert_column: 'score' }, (next, held) => next >= held],
    lowest: [{ update_where: { score: '<' } }, (next, held) => next < held],
  };

  test.each(['recipient', 'id'])('holds through reorgs, and against rows that were there, by %s', async (key) => {
    const url = await postgres.createDatabase();
    const sql = (text) => query({ connectionString: url }, text);
    const { chain, space } = await scene(8, { CHAINMIRROR_SECRET_DB: url });
    const scored = () =>
      chain.transfers().map(({ id, recipient, amount }) => ({ id, recipient, score: Number(BigInt(amount) % 10n) }));
    const strangers = (key === 'id' ? scored().map(({ id }) => id) : HOLDERS)
      .filter((_, index) => index % 3 > 0)
      .map((value, index) => ({ id: 'theirs', recipient: 'theirs', [key]: value, score: (index * 3) % 10 }));
    const sinks = {};
    for (const [table, [keys]] of Object.entries(RULES)) {
      await sql(`CREATE TABLE "${table}" (id text, recipient text, score int, PRIMARY KEY (${key}))`);
      await sql(
        `INSERT INTO "${table}" VALUES ${strangers.map((row) => `('${row.id}', '${row.recipient}', ${row.score})`)}`,
      );
      sinks[table] = { type: 'postgres', from: 'scored', secret_name: 'DB', schema: 'public', table, ...keys };
    }
    const file = space.write({
      name: 'rules',
      sources: { transfers: { dataset_name: 'model.erc20_transfers' } },
      transforms: {
        scored: { primary_key: key, sql: 'SELECT id, recipient, CAST(amount % 10 AS INT) AS score FROM transfers' },
      },
      sinks,
    });
    const running = space.start('run', file);
    const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
    for (const change of [() => {}, () => chain.mine(30), () => chain.reorg(33, 1), () => chain.reorg(4, 40)]) {
      change();
      for (const [table, [, replaces]] of Object.entries(RULES)) {
        const held = new Map();
        for (const row of [...strangers, ...scored()])
          if (!held.has(row[key]) || replaces(row.score, held.get(row[key]).score)) held.set(row[key], row);
        await eventually(running, async () =>
          expect(sorted(await sql(`SELECT * FROM "${table}"`)), table).toEqual(sorted([...held.values()])),
        );
      }
    }
  });
});
