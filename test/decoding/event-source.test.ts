import { toEventSelector } from 'viem';
import { expect, test } from 'vitest';
import { toDefinition } from '../../src/definition/to-definition.ts';
import { planPipeline } from '../../src/transforms/planner.ts';
import { address, bound, capitals, engine, log, plan, TOKEN, TRANSFER, word } from '../transforms/support.ts';

const ERC20 = 'Transfer(address indexed from, address indexed to, uint256 value)';
const ERC721 = 'Transfer(address indexed from, address indexed to, uint256 indexed id)';
const APPROVAL = 'Approval(address indexed owner, address indexed spender, uint256 value)';

async function planned(source) {
  const file = {
    name: 'p',
    sources: { s: { dataset_name: 'base.logs', ...source } },
    sinks: { out: { type: 'blackhole', from: 's' } },
  };
  return planPipeline(toDefinition(file, { cwd: '/' }), engine);
}

test("a source fetches and keeps only its event's logs of its contracts, and its filter reads the parameters", async () => {
  const source = await planned({
    abi: [APPROVAL, ERC20],
    event: 'Transfer',
    address: capitals(TOKEN),
    filter: 'value > 1',
  });
  expect(source.sources[0].logFilter).toEqual({ addresses: [TOKEN], topics: [[TRANSFER]] });
  const others = [{ address: address(1) }, { topic3: word(9) }, { topic2: null }, { data: '0x' }, { topic0: word(1) }];
  const raw = [log(1, 0, 1n), log(1, 1, 2n), ...others.map((changes, index) => log(2, index, 3n, changes))];
  expect(await engine.all(bound(source, raw))).toMatchObject([{ from: address(0xaa), to: address(0xbb), value: '2' }]);
});

test.each([
  [{ event: 'Transfer' }, 'does not say what'],
  [{ event: 'Transfer(address,address,uint256)' }, 'which are indexed'],
  [{ abi: [ERC20, APPROVAL] }, 'several events'],
  [{ abi: [ERC20], event: 'transfer' }, 'no event "transfer"'],
  [{ abi: [ERC20, ERC721], event: 'Transfer' }, 'Several events are meant'],
  [{ event: ERC20, address: '0x12' }, 'is not an address'],
  [{ event: ERC20, address: [] }, 'there is no address'],
  [{ event: ERC20, dataset_name: 'base.traces' }, 'decoded from logs'],
  [{ address: TOKEN }, 'goes with an event'],
  [{ abi: 'https://abi.invalid/a.json' }, 'cannot be a URL'],
])('%j is refused', async (source, message) => {
  expect((await planned(source).catch((error) => error)).problems[0].message).toContain(message);
});

const topicsOf = (...signatures) => [signatures.map((signature) => toEventSelector(`event ${signature}`)).sort()];

test.each([
  ["SELECT id FROM d WHERE decoded.event_signature = 'Approval'", topicsOf(APPROVAL)],
  [
    "SELECT id FROM (SELECT id, decoded.event_signature AS name FROM d) WHERE name IN ('Transfer', 'x')",
    topicsOf(ERC20),
  ],
  ['SELECT id FROM d WHERE decoded IS NOT NULL', topicsOf(ERC20, APPROVAL)],
  ["SELECT id FROM d CROSS JOIN UNNEST([1]) AS u (n) WHERE decoded.event_signature = 'Approval'", topicsOf(APPROVAL)],
  [`SELECT id FROM t WHERE _gs_log_decode('${APPROVAL}', topics, data) IS NOT NULL`, topicsOf(APPROVAL)],
  ['SELECT id FROM d WHERE decoded IS NULL', []],
  ["SELECT id FROM d WHERE coalesce(decoded.event_signature, 'Approval') = 'Approval'", []],
  [`SELECT id FROM t WHERE _gs_log_decode('${APPROVAL}', data, data) IS NOT NULL`, []],
])('the node is asked for the topics that %s needs', async (sql, topics) => {
  const d = `SELECT id, _gs_log_decode('${[ERC20, ERC721, APPROVAL].join('\n')}', topics, data) AS decoded FROM t`;
  const { sources } = await plan({ sources: { t: 'base.logs' }, transforms: { d, x: sql } });
  expect(sources[0].logFilter.topics).toEqual(topics);
});
