import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parseAbi } from 'viem';
import { expect, onTestFinished, test } from 'vitest';
import { readAbiFile } from '../../src/control/abis/reading.ts';
import { entriesOf } from '../../src/transforms/abi/abi.ts';
import { intoSqlite } from '../datasets/rig.ts';
import { tokenChain, withAnvil } from '../support/anvil.ts';
import { eventually } from '../support/eventually.ts';
import { workspace } from '../support/program.ts';
import { needs } from '../support/skip.ts';
import { capitals } from '../transforms/support.ts';

const SIGNATURES = [
  'event Transfer(address indexed from, address indexed to, uint256 value)',
  'event OrderFilled(uint256 indexed id, (address who, int24[2] ticks)[] legs, string)',
];
const ABI = parseAbi(SIGNATURES);
const JSON_TEXT = JSON.stringify(ABI, null, 2);
const KEY = 'hunter2hunter2';

test.each([
  ['a BOM and CRLF', `\ufeff${JSON_TEXT.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\ufeff${JSON_TEXT}`, 'utf16le')],
  ["a compiler's file", JSON.stringify({ contractName: 'Token', abi: ABI, bytecode: '0x' })],
  ["an explorer's answer", JSON.stringify({ status: '1', result: JSON_TEXT })],
  ['JSON in a JSON string', JSON.stringify(JSON_TEXT)],
  ['uint for uint256, and entries twice', JSON.stringify([...ABI, ...ABI]).replaceAll('uint256', 'uint')],
  ['comments', `/** a\n * b */\n${SIGNATURES.join('; // c\nfunction f() external\n')}`],
  ['a list of signatures', JSON.stringify(SIGNATURES)],
  [
    'Solidity',
    `${SIGNATURES.join(';\r\n\r\n').replaceAll(', ', ',\r\n\t').replace('Transfer(', 'Transfer (\r\n  ')};\r\n`,
  ],
])('an ABI file with %s reads as a plain one', async (_, content) => {
  const path = join(workspace().folder, 'abi.json');
  writeFileSync(path, content);
  expect(entriesOf(await readAbiFile(path), 'event')).toEqual(entriesOf(JSON_TEXT, 'event'));
});

test.each([
  [`\`\`\`json\n${JSON_TEXT}\n\`\`\``, /Markdown code fence/],
  [JSON.stringify([...ABI, { type: 'event', inputs: [] }]), /An event has no "name"/],
])('the cause is named for file %#', async (content, cause) => {
  const path = join(workspace().folder, 'abi.json');
  writeFileSync(path, content);
  await expect(readAbiFile(path)).rejects.toThrow(cause);
});

test.each([`PASSWORD=${KEY}`, `{"password": ${KEY}}`, `{"password": "${KEY}"}`, ''])(
  'a file of %j is refused, and not shown',
  async (content) => {
    const path = join(workspace().folder, 'abi.json');
    writeFileSync(path, content);
    const { message, hint } = await readAbiFile(path).catch((error) => error);
    expect(message).toContain(`No ABI could be read from ${path}`);
    expect(message + hint).not.toContain(KEY);
  },
);

/** Answers as an explorer does, to the right key only. */
async function explorer() {
  const asked = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    if (url.startsWith('/moved')) return response.writeHead(302, { location: '/api' }).end();
    const key = new URL(url, 'http://localhost').searchParams.get('apikey');
    response.end(
      JSON.stringify(
        key === KEY ? { status: '1', result: JSON_TEXT } : { status: '0', result: `Invalid API Key ${key}` },
      ),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { asked, origin: `http://127.0.0.1:${server.address().port}` };
}

const decodingBy = (location, source = {}) => ({
  name: 'decoded',
  sources: { logs: { dataset_name: 'base.raw_logs', ...source } },
  transforms: {
    amounts: {
      sql: `SELECT id, d.event_params[3] AS amount FROM
        (SELECT id, _gs_log_decode(_gs_fetch_abi('${location}', 'etherscan'), topics, data) AS d FROM logs)`,
    },
  },
  sinks: { amounts: { type: 'sqlite', from: 'amounts', path: 'out.db' } },
});

async function scene() {
  const [chain, { asked, origin }] = await Promise.all([tokenChain(), explorer()]);
  await chain.mine(3);
  const space = workspace({ CHAINMIRROR_RPC_BASE: chain.url, EXPLORER_KEY: KEY });
  const byId = (rows) => Object.fromEntries(rows.map(({ id, amount }) => [id, amount]));
  const expectAmounts = async () =>
    expect(byId(space.sqlite('SELECT * FROM amounts'))).toEqual(byId(await chain.transfers()));
  async function ok(...words) {
    const { code, stdout, stderr } = await space.run(...words);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  return { chain, asked, origin, url: `${origin}/api?apikey=\${EXPLORER_KEY}`, space, expectAmounts, ok };
}

needs(withAnvil).describe('ABIs through the program', () => {
  test('run fetches an ABI once, and validate never', async () => {
    const { chain, asked, origin, url, space, expectAmounts, ok } = await scene();
    const upToHead = async (location) => space.write(decodingBy(location, { end_block: await chain.height() }));
    expect(await ok('pipeline', 'validate', await upToHead(url))).toContain('An ABI at a URL is fetched when');
    expect(asked).toEqual([]);

    const refused = await space.run('run', await upToHead(`${origin}/api?apikey=wrong-key-123`));
    expect(refused.stderr).toMatch(/pipeline\.yaml:\d+.*No ABI could be read from the URL.*Invalid API Key/s);
    expect(refused.stderr).not.toContain('wrong-key-123');
    expect((await space.run('run', await upToHead(`${origin}/moved`))).stderr).toContain('Redirects are not followed');
    expect(asked.splice(0)).toHaveLength(2);

    await ok('run', await upToHead(url));
    await chain.mine(2);
    await ok('run', await upToHead(url));
    await expectAmounts();
    expect(asked).toEqual([`/api?apikey=${KEY}`]);
  });

  test('a source says when it leaves out logs that have another layout', async () => {
    const { chain, space } = await scene();
    const source = { dataset_name: 'base.raw_logs', end_block: await chain.height() };
    const sources = {
      right: { ...source, event: SIGNATURES[0] },
      wrong: { ...source, event: SIGNATURES[0].replace('indexed', '') },
    };
    const { code, stderr } = await space.run('run', space.write(intoSqlite(sources)));
    expect([code, stderr]).toEqual([0, expect.stringMatching(/Source wrong has left out \d+ of the logs/)]);
    expect(stderr).not.toContain('Source right');
    const { length } = await chain.transfers();
    expect(space.sqlite('SELECT id FROM "right"')).toHaveLength(length);
    const query = `SELECT address, count(*) AS logs FROM base.raw_logs WHERE _gs_log_decode('${sources.wrong.event}', topics, data) IS NULL GROUP BY 1`;
    expect(Number(JSON.parse((await space.run('sql', query, '--output', 'json')).stdout)[0].logs)).toBe(length);
  });

  test('the server keeps ABIs with each version, and makes a pipeline from one', async () => {
    const { chain, asked, url, space, expectAmounts, ok } = await scene();
    const server = space.start('server', 'start', '--foreground', '--port', '0');
    await eventually(server, () => expect(server.stderr).toContain('listening at'));
    const apply = async (location) => ok('pipeline', 'apply', space.write(decodingBy(location)));
    await apply(url);
    await eventually(server, expectAmounts);
    expect(await apply(url)).toContain('is unchanged');
    expect(asked).toHaveLength(1);

    space.write(JSON_TEXT, 'abi.json');
    expect(await apply('abi.json')).toContain('version 2');
    space.write(JSON.stringify(ABI.slice(0, 1)), 'abi.json');
    expect(await apply('abi.json')).toMatch(/version 3.*An ABI is changed/s);
    rmSync(join(space.folder, 'abi.json'));
    await ok('pipeline', 'restart', 'decoded', '--from-snapshot', 'last');
    await chain.reorg(2, 3);
    await eventually(server, expectAmounts);
    expect(await ok('pipeline', 'get', 'decoded', '--version', '2')).toContain('OrderFilled');

    const flags = ['--chain', 'base', '--address', capitals(chain.token.address), '--sqlite', 'out.db'];
    await ok('pipeline', 'create', 'my-token', '--abi', url, ...flags);
    expect(readFileSync(join(space.folder, 'my-token.yaml'), 'utf8')).not.toContain('apikey');
    const expected = (await chain.transfers()).map(({ sender, recipient, amount, ...rest }) => ({
      ...rest,
      from: sender,
      to: recipient,
      value: amount,
    }));
    await eventually(server, () => {
      expect(space.sqlite('SELECT * FROM my_token_transfer ORDER BY block_number, log_index')).toEqual(expected);
      expect(space.sqlite('SELECT param_id, legs, param_3 FROM my_token_order_filled')).toEqual([]);
    });
  });
});
