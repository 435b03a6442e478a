import * as viemChains from 'viem/chains';
import { expect, test } from 'vitest';
import { chainNamed, chainWithId, KNOWN_CHAINS } from '../../src/chain/known-chains.ts';
import { parseDatasetName } from '../../src/definition/dataset-name.ts';

const namesOf = ({ name, aliases }) => [name, ...aliases];
const squeezed = (name) => name.toLowerCase().replaceAll('_', '');

/** Where viem uses none of our names for a chain. */
const VIEM_NAMES = {
  '0g': 'zeroGMainnet',
  metal: 'metalL2',
  plume: 'plumeMainnet',
  zksync_sepolia: 'zksyncSepoliaTestnet',
};

test("ids agree with viem's", () => {
  const ids = new Map(Object.entries(viemChains).map(([name, chain]) => [squeezed(name), chain.id]));
  const viemId = (chain) =>
    [VIEM_NAMES[chain.name] ?? [], namesOf(chain)]
      .flat()
      .map((name) => ids.get(squeezed(name)))
      .find(Boolean);
  const unconfirmed = KNOWN_CHAINS.filter((chain) => viemId(chain) !== chain.id);
  // viem does not list Proof of Play's Apex.
  expect(unconfirmed.map(({ name }) => name)).toEqual(['apex']);
});

test('each name, alias and id leads to its own chain', () => {
  for (const chain of KNOWN_CHAINS) {
    expect(chainWithId(chain.id)).toBe(chain);
    for (const name of namesOf(chain)) {
      expect(chainNamed(name.toUpperCase())).toBe(chain);
      expect(parseDatasetName(`${name}.logs`).chain).toBe(chain.name);
    }
  }
});

test.each(['replay', 'anvil', 'local', 'localhost', 'hardhat'])('%s is a custom chain', (name) => {
  expect(chainNamed(name)).toEqual({ name, aliases: [], id: null, blockTimeMs: null });
});

test('chains that share blocks with Ethereum are not known', () => {
  const forks = [viemChains.classic, viemChains.pulsechain, viemChains.pulsechainV4];
  expect(forks.filter(({ id }) => chainWithId(id))).toEqual([]);
});

test('the chains that repeat log indexes are marked', () => {
  const marked = KNOWN_CHAINS.filter((chain) => chain.repeatsLogIndex).map(({ name }) => name);
  expect(marked).toEqual(['flow', 'flow_testnet', 'sei', 'sei_testnet', 'vechain']);
});
