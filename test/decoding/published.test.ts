import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { decodeEventLog, encodeAbiParameters, encodeFunctionData, parseAbi, toEventSelector } from 'viem';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startAnvil } from '../../demo/anvil.js';
import { withAnvil } from '../support/anvil.ts';
import { at, EMITS, emitting } from '../support/call-programs.ts';
import { workspace } from '../support/program.ts';
import { seeded } from '../support/random.ts';
import { needs, referenceDir } from '../support/skip.ts';
import { asText, randomLog } from './random-abi.ts';

/*
 * Goldsky's published files that decode, run over one anvil chain. Their SQL is as published, but for `MENDS`. Their
 * sources read that chain from its start, their ABIs come from a local server, and their sinks are SQLite tables.
 */

const read = (...path) => readFileSync(join(referenceDir, ...path), 'utf8');
const abiFile = (name) => JSON.parse(read('abi', `${name}.json`));

const FRIENDS = '0xcf205808ed36593aa40a44f10c7f7c2f67d4a4d4';
const FRIENDS_ABI = parseAbi([
  'event Trade(address trader, address subject, bool isBuy, uint256 shares, uint256 price)',
  'function getPrice(uint256 supply, uint256 amount) returns (uint256)',
]);
const APES = '0xbc4ca0eda7647a8ab7c2061c2e118a18a936f13d';
const USDC = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913';
const EXCHANGE = '0xe111180000d2663c0091e4f400237545b87b996b';
const SHARES = {
  'arb-sepolia': '0x81051f77ea167b631dd7f40ac414a9f9344fb162',
  'base-sepolia': '0x2d134178f9efc772a93bb83632965e6b731e1e19',
};
const WALLET = at(0x77);

/** By a part of the URL. */
const fetchedAbis = () => ({
  UniswapV3Factory: abiFile('UniswapV3Factory'),
  UniswapV3Pool: abiFile('UniswapV3Pool'),
  [APES]: abiFile('ERC721'),
  [FRIENDS]: FRIENDS_ABI,
  '0xdc3d83': abiFile('ERC1155'),
  '0xc7d869': abiFile('ERC20'),
  '0xcf7f37': abiFile('ERC721'),
});

/** Placeholders, a chain too short for the bound, and two files that are broken as published. */
const MENDS = [
  [/0xWALLET_\d/g, WALLET],
  [/block_number >= 10000000/g, 'block_number >= 1'],
  [/(?<=FROM my_base_raw_traces\s+WHERE )address/, 'to_address'],
  [/(WHERE topics LIKE[^`]*?IS NOT NULL)(\s+)(FROM my_scroll_mainnet_raw_logs)/, '$3$2$1'],
];

const inlineAbi = (name) => JSON.parse(/'(\[\{"anonymous.*\])'/.exec(read('pipelines', `${name}.yaml`))[1]);
const near = (text, divisor = 1) =>
  expect.toSatisfy((value) => Math.abs(value - text / divisor) <= Math.abs(value) * 1e-12);
const named = (name) => (event) => event.name === name;
const cleaned = ({ id, name, values }) => ({ id, event_signature: name, event_params: JSON.stringify(values) });

const shares = (file) => (events) => [
  events(inlineAbi(file), SHARES[file])
    .filter(named('Transfer'))
    .flatMap(({ id, values: [from, to, amount] }) => [
      { id: `${id}-credit`, account: to, delta: near(amount) },
      { id: `${id}-debit`, account: from, delta: near(-amount) },
    ]),
];

/** For each file, the rows of each of its sinks, from the events that viem finds for an ABI and an address. */
const EXPECTED = {
  'arb-sepolia': shares('arb-sepolia'),
  'base-sepolia': shares('base-sepolia'),
  'base-dex-trades': (events) => [
    events(abiFile('UniswapV3Factory')).filter(named('PoolCreated')).map(cleaned),
    events(abiFile('UniswapV3Pool')).filter(named('Swap')).map(cleaned),
  ],
  'bored-ape-events': (events) => [events(abiFile('ERC721'), APES).map(cleaned)],
  'event-decoding-pipeline': (events) => [events(FRIENDS_ABI, FRIENDS).map(cleaned)],
  'fan-in-pipeline': (events) => [
    events(inlineAbi('fan-in-pipeline'), at(2)).map(({ id, name, values }) => ({
      id,
      event_type: name.toUpperCase(),
      user_address: values[0],
      counterparty: values.length === 3 ? values[1] : '',
      amount: near(values.at(-1), 1e18),
    })),
  ],
  'linear-pipeline': (events) => [
    events(inlineAbi('linear-pipeline'), at(1)).map(({ id, values: [maker, taker, amount, price] }) => ({
      id,
      maker,
      taker,
      amount: near(amount, 1e18),
      price_usdc: near(price, 1e6),
    })),
  ],
  'multi-event-activity-feed': (events) => [
    events(inlineAbi('multi-event-activity-feed'), USDC).map(
      ({ id, name, values: [from_address, to_address, amount] }) => ({
        id,
        from_address,
        to_address,
        amount: near(amount, 1e6),
        event_type: name.toUpperCase(),
      }),
    ),
  ],
  'polymarket-ctf-events': (events) => [
    events(inlineAbi('polymarket-ctf-events'), EXCHANGE)
      .filter(({ values }) => values.slice(1, 3).includes(WALLET))
      .map(({ id, values: [, maker, taker, side, token_id, made, , fee] }) => ({
        id,
        maker,
        taker,
        side,
        token_id,
        maker_amount: near(made, 1e6),
        fee: near(fee, 1e6),
      })),
  ],
  'scroll-erc20-transfers': (events) => [
    events(abiFile('ERC20'))
      .filter(named('Transfer'))
      .map(({ id, values: [sender, recipient, value] }) => ({ id, sender, recipient, value })),
  ],
  'scroll-erc721-transfers': (events) => [
    events(abiFile('ERC721'))
      .filter(named('Transfer'))
      .map(({ id, values: [sender, recipient, token_id] }) => ({ id, sender, recipient, token_id })),
  ],
  'scroll-erc1155-transfers': (events) => [
    events(abiFile('ERC1155')).flatMap(({ id, name, values: [, sender, recipient, token_id, amount], args }) => {
      if (name !== 'TransferBatch') return name === 'TransferSingle' ? { id, sender, recipient, token_id, amount } : [];
      const [ids, amounts] = Object.values(args).filter(Array.isArray);
      const items = ids.map((own, index) => ({
        id: `${id}_${index + 1}`,
        sender,
        recipient,
        token_id: String(own),
        amount: String(amounts[index] ?? 0),
      }));
      return items.filter((item) => item.amount !== '0');
    }),
  ],
  'traces-decoding-pipeline': (_, call) => [
    [{ id: `trace_call_${call}_`, function_name: 'getPrice', decoded_inputs: '["3","4"]', decoded_outputs: '["42"]' }],
  ],
};

const withReference = { ...withAnvil, CHAINMIRROR_REFERENCE_DIR: referenceDir };

needs(withReference).describe("Goldsky's published files that decode", () => {
  let [anvil, explorer, logs, call] = [];

  beforeAll(async () => {
    anvil = await startAnvil({ chainId: 5555 });
    const [from] = await anvil.call('eth_accounts');
    const random = seeded(11);
    // No code can be put at a precompile's address, so those two contracts stand elsewhere.
    const emitters = [
      ...Object.entries(SHARES).map(([file, address]) => [address, inlineAbi(file)]),
      ...['UniswapV3Factory', 'UniswapV3Pool', 'ERC1155'].map((name) => [at(0xe000), abiFile(name)]),
      [APES, abiFile('ERC721')],
      [FRIENDS, FRIENDS_ABI],
      [moved(at(1)), inlineAbi('linear-pipeline')],
      [moved(at(2)), inlineAbi('fan-in-pipeline')],
      [USDC, inlineAbi('multi-event-activity-feed')],
      [EXCHANGE, inlineAbi('polymarket-ctf-events')],
    ];
    for (const [to, abi] of emitters) {
      await anvil.call('anvil_setCode', to, EMITS);
      for (const event of abi.filter(({ type }) => type === 'event')) {
        for (let round = 0; round < 3; round++) {
          const log = randomLog(random, event);
          if (to === EXCHANGE && round > 0)
            log.topics[1 + round] = encodeAbiParameters([{ type: 'address' }], [WALLET]);
          await anvil.call('eth_sendTransaction', { from, to, gas: '0x40000', data: emitting(log) });
        }
      }
      await anvil.call('evm_mine');
    }
    await anvil.call('anvil_setCode', FRIENDS, '0x602a5f5260205ff3');
    call = await anvil.call('eth_sendTransaction', {
      from,
      to: FRIENDS,
      data: encodeFunctionData({ abi: FRIENDS_ABI, functionName: 'getPrice', args: [3n, 4n] }),
    });
    await anvil.call('evm_mine');
    logs = await anvil.call('eth_getLogs', { fromBlock: '0x0' });

    explorer = createServer(({ url }, response) => {
      const abi = JSON.stringify(Object.entries(fetchedAbis()).find(([part]) => url.includes(part))[1]);
      response.end(url.includes('getabi') ? JSON.stringify({ status: '1', message: 'OK', result: abi }) : abi);
    });
    await once(explorer.listen(0, '127.0.0.1'), 'listening');
  });
  afterAll(async () => {
    explorer?.close().closeAllConnections();
    await anvil?.stop();
  });

  const moved = (address) => address.replaceAll(/0x0{39}([12])\b/g, (_, last) => at(0xe000 + Number(last)));

  const eventsOf = (abi, address) =>
    logs.flatMap((log) => {
      const event = abi.find((item) => item.type === 'event' && toEventSelector(item) === log.topics[0]);
      const fits = event?.inputs.filter(({ indexed }) => indexed).length === log.topics.length - 1;
      if (!fits || (address && moved(address) !== log.address)) return [];
      const { args } = decodeEventLog({ abi: [event], ...log });
      const values = event.inputs.map((input, index) => asText(input, args[input.name] ?? args[index]));
      return { id: `log_${log.blockHash}_${Number(log.logIndex)}`, name: event.name, values, args };
    });

  test('are all here', () => {
    const files = readdirSync(join(referenceDir, 'pipelines')).filter((file) => file.endsWith('.yaml'));
    const decoding = files.filter((file) => /_(log|tx)_decode\(/.test(read('pipelines', file)));
    expect(decoding.sort()).toEqual(
      Object.keys(EXPECTED)
        .map((name) => `${name}.yaml`)
        .sort(),
    );
  });

  test.for(Object.keys(EXPECTED))('%s gives what viem does', async (name) => {
    const local = moved(read('pipelines', `${name}.yaml`)).replaceAll(
      /https:\/\/\w+\.invalid/g,
      `http://127.0.0.1:${explorer.address().port}`,
    );
    const pipeline = parse(MENDS.reduce((text, [broken, mended]) => text.replace(broken, mended), local));
    const end_block = Number(await anvil.call('eth_blockNumber'));
    for (const source of Object.values(pipeline.sources)) {
      Object.assign(source, { dataset_name: source.dataset_name.replace(/^\w+/, 'local'), start_at: 0, end_block });
    }
    const sinks = Object.values(pipeline.sinks).map(({ from }, index) => [
      `t${index}`,
      { type: 'sqlite', path: 'out.db', from },
    ]);
    const space = workspace({ CHAINMIRROR_RPC_LOCAL: anvil.url });
    const { code, stderr } = await space.run('run', space.write({ ...pipeline, sinks: Object.fromEntries(sinks) }));
    expect(code, stderr).toBe(0);
    const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
    for (const [index, expected] of EXPECTED[name](eventsOf, call).entries()) {
      expect(expected.length).toBeGreaterThan(0);
      expect(byId(space.sqlite(`SELECT * FROM t${index}`))).toMatchObject(byId(expected));
    }
  });
});
