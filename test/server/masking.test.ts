import { once } from 'node:events';
import { createServer } from 'node:http';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { masked, withCredentials, withoutCredentials } from '../../src/control/secrets/masking.ts';
import { useServers } from '../support/served.ts';
import { commandsIn } from '../support/server.ts';

const unmarked = (text) => text.replace(/#[\da-f]{4}\b/g, '#');
const abi = (key) => `_gs_fetch_abi('https://abi.invalid/api?apikey=${key}', 'raw')`;

test.each([
  ['url', 'https://hooks.invalid/services/T0/B0/hush', 'https://hooks.invalid/***#'],
  ['url', 'https://me:hush@h.invalid:8/?hush', 'https://***@h.invalid:8/***#'],
  ['url', 'https://eo8x3k2m9q7w1z5.m.invalid', 'https://***.m.invalid#'],
  ['url', `\${BASE}/hush/\${KEY}?a=hush&b=\${B}`, `\${BASE}/***\${KEY}?a=***&b=\${B}#`],
  ['abi', ' HTTPS://abi.invalid/hush', ' HTTPS://abi.invalid/***#'],
  ['sql', `SELECT ${abi('hush')}`, "SELECT _gs_fetch_abi('https://abi.invalid/***?apikey=***#', 'raw')"],
  ['sql', "FETCH_ABI(/* it's */\n $$http://a/hush$$)", "FETCH_ABI(/* it's */\n $$http://a/***#$$)"],
  ['sql', `"it's", "fetch_abi"('http://a/hush')`, `"it's", "fetch_abi"('http://a/***#')`],
  ['filter', "true -- fetch_abi('http://a/hush')", "true -- fetch_abi('http://a/***#')"],
  ['script', '// see http://a/?key=hush', '// see http://a/?key=***#'],
  ['description', 'see postgres://me:hush@db/x.', 'see postgres://***@db/x.'],
  ['description', 'Posts to (https://h.invalid/Xk29fLq0Zm81hush7).', 'Posts to (https://h.invalid/***#).'],
])('%s: %s is shown as %s, and comes back', (key, text, shown) => {
  const once = masked(text, [key]);
  expect(unmarked(once)).toBe(shown);
  expect(masked(once, [key])).toBe(once);
  expect(withCredentials({ moved: { [key]: once } }, { [key]: text })).toEqual({ moved: { [key]: text } });
});

test.each([
  ['url', `https://h.invalid/\${HOOK}`],
  ['abi', 'abis/pool.json'],
  ['sql', "SELECT 'https://a@b/?tx=' || hash, fetch_abi('pool.json'), 'http://a/b' FROM logs"],
  ['description', `https://docs.invalid/v3/NonfungiblePositionManager https://scan.invalid/0x${'5a'.repeat(20)}`],
])('%s: %s is shown as it is', (key, text) => expect(masked(text, [key])).toBe(text));

test('no key is shown, and each URL comes back to its own call, however a query is rearranged', () => {
  const keys = fc.uniqueArray(fc.stringMatching(/^KEY[\w%/&.~+=-]{1,30}$/), { minLength: 2, maxLength: 4 });
  const file = (all) => ({
    transforms: { t: { sql: `SELECT ${all.map(abi).join(',\n')}` } },
    abis: Object.fromEntries(all.map((key) => [`https://abi.invalid/api?apikey=${key}`, '[]'])),
  });
  const property = fc.property(keys, (all) => {
    const shown = withoutCredentials(file(all.toReversed()));
    expect(JSON.stringify(shown)).not.toContain('KEY');
    expect(withCredentials(shown, file(all))).toEqual(file(all.toReversed()));
  });
  fc.assert(property, { seed: 7 });
});

test("a masked URL never stands for another that has since taken its node's name", () => {
  const shown = withoutCredentials({ hook: { url: 'https://h.invalid/one' } });
  expect(withCredentials(shown, { hook: { url: 'https://h.invalid/two' } })).toEqual(shown);
});

describe('keys in URLs', () => {
  const setUp = useServers();

  test('are in nothing that is shown, and outlast an edit from the command line and from the builder', async () => {
    const { server, space } = await setUp(3);
    const asked = [];
    const site = createServer(({ method, url }, reply) => {
      asked.push(url);
      if (method === 'GET') return reply.end('event Transfer(address indexed a, address indexed b, uint256 value)');
      reply.writeHead(404).end(`Cannot POST ${url}, as ${url.split('/').at(-1)} is unknown`);
    });
    await once(site.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => site.close().closeAllConnections());
    const origin = `http://127.0.0.1:${site.address().port}`;
    const { apply, ok, refused, printed } = commandsIn(space);
    await apply(`name: keyed
sources:
  logs: { dataset_name: base.raw_logs, start_at: earliest }
transforms:
  decoded:
    sql: |
      SELECT id,
        _gs_log_decode(_gs_fetch_abi('${origin}/abi?apikey=SECRET1'), topics, data).event_signature AS event
      FROM logs
sinks:
  # url: ${origin}/services/SECRET2
  hook: { type: webhook, from: decoded, url: '${origin}/services/T0/SECRET3' }
`);
    await server.reaches('keyed', { errors: [{ message: expect.stringContaining('Cannot POST ***') }] });
    const file = await ok('pipeline', 'get', 'keyed');
    await apply(file.replace('AS event', 'AS first'), '--status', 'PAUSED');
    expect(await refused('pipeline', 'apply', space.write(file.replace('/***#', '/other/***#')))).toContain('masked');

    const { text } = await server.call('pipelineText', { name: 'keyed' });
    const typo = text.replace('topics,', 'topix,');
    const { problems } = await server.call('checkDraft', { text: typo, pipeline: 'keyed' });
    expect(typo.slice(problems[0].at)).toMatch(/^topix/);
    await server.call('deployDraft', { text: text.replace('hook:', 'moved:'), pipeline: 'keyed', status: 'ACTIVE' });
    await server.reaches('keyed', { errors: [{ message: expect.stringContaining('moved') }] });
    expect([...new Set(asked)]).toEqual(['/abi?apikey=SECRET1', '/services/T0/SECRET3']);

    const reads = ['getPipeline', 'pipelineText', 'pipelineLogs', 'pipelineStatus', 'pipelineGraph', 'listAlerts'];
    const shown = await Promise.all(
      reads.map((read) => server.call(read, read === 'listAlerts' ? {} : { name: 'keyed' })),
    );
    expect(JSON.stringify([shown, text, problems, printed, server.running.stderr])).not.toContain('SECRET');
  });
});
