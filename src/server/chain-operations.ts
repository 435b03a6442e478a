import * as z from 'zod';
import { endpointsInEnvironment } from '../chain/addresses.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { type ChainChange, saveChain } from '../control/chains.ts';
import { chainsOf } from '../control/planning.ts';
import { missing, Refusal } from '../control/refusal.ts';
import { parseDatasetName } from '../definition/dataset-name.ts';
import { reach, requireUnused, usersOf, withUsers } from './in-use.ts';
import { type Context, name, named, operation, text, yesOrNo } from './operation.ts';

const chain = withUsers.extend({ chain_id: z.number().nullable() });
const rpc = z.array(text).min(1).max(100);
const settings = {
  verify: text.optional().describe('"full", "default" or "linked".'),
  head_interval: text.optional().describe('A time such as "10s", or "off".'),
};

/** A chain's own name, if it can be the first part of a dataset's. */
const chainName = (typed: string): string => parseDatasetName(`${typed}.logs`).chain;

async function storedChain({ store }: Context, typed: string): Promise<string> {
  const names = (await store.vault.list('chain')).map((item) => item.name);
  if (!names.includes(chainName(typed))) throw missing('chain', typed, names, 'chain list');
  return chainName(typed);
}

async function putChain(context: Context, own: string, change: ChainChange): Promise<z.output<typeof chain>> {
  const chain_id = await saveChain(context.store, own, change);
  await context.server?.chains.forget(own);
  return { name: own, chain_id, pipelines: await reach(context, chainsOf, own) };
}

export const CHAIN_OPERATIONS = {
  listChains: operation(
    'List the chains that have endpoints',
    {},
    z.array(
      named.extend({
        chain_id: z.number().nullable(),
        endpoints: z.array(z.string()).describe('Hosts only.'),
        set_by: z.enum(['chain add', 'variable']),
      }),
    ),
    async (_, { store }) => {
      const variables = Object.keys(store.env).flatMap(
        (variable) => /^CHAINMIRROR_RPC_(\w+)$/.exec(variable)?.[1] ?? [],
      );
      const fromVariables = variables.map(chainNamed).flatMap((profile) => {
        const endpoints = endpointsInEnvironment(profile, store.env)?.map(({ origin }) => origin);
        return endpoints ? { name: profile.name, chain_id: profile.id, endpoints, set_by: 'variable' as const } : [];
      });
      const stored = (await store.vault.list<{ id: number | null; endpoints: string[] }>('chain')).map((item) => ({
        name: item.name,
        chain_id: item.shown.id,
        endpoints: item.shown.endpoints,
        set_by: 'chain add' as const,
      }));
      return [...new Map([...stored, ...fromVariables].map((one) => [one.name, one])).values()];
    },
  ),

  addChain: operation('Give a chain its endpoints', { name, rpc, ...settings }, chain, async (input, context) => {
    const own = chainName(input.name);
    if ((await context.store.vault.list('chain')).some((item) => item.name === own)) {
      throw new Refusal(
        'conflict',
        `Chain ${own} has endpoints already.`,
        `Change them: chainmirror chain update ${own} --rpc …`,
      );
    }
    return putChain(context, own, input);
  }),

  updateChain: operation(
    "Replace a chain's endpoints, or change its settings",
    { name, rpc: rpc.optional(), ...settings },
    chain,
    async (input, context) => putChain(context, await storedChain(context, input.name), input),
  ),

  removeChain: operation(
    "Forget a chain's endpoints",
    { name, force: yesOrNo.optional() },
    withUsers,
    async (input, context) => {
      const own = await storedChain(context, input.name);
      const pipelines = await usersOf(context, chainsOf, own);
      requireUnused(`Chain ${own}`, pipelines, input.force);
      await context.store.vault.remove('chain', own);
      await context.server?.chains.forget(own);
      return { name: own, pipelines };
    },
  ),
};
