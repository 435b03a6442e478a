import * as z from 'zod';
import { type ChainChange, saveChain } from '../../control/chains/setup.ts';
import { Declined, missing } from '../../control/declined.ts';
import { chainsOf } from '../../control/planning.ts';
import { parseDatasetName } from '../../definition/dataset-name.ts';
import { type Context, name, operation, text, yesOrNo } from '../operation.ts';
import { chainView, viewChains } from './chain-view.ts';
import { reach, requireUnused, usersBy, usersOf, withUsers } from './in-use.ts';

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
    "List the chains, with each endpoint's health and calls",
    {},
    z.array(chainView.extend(withUsers.shape)),
    async (_, context) => {
      const { store, server } = context;
      await server?.chains.record();
      await server?.chains.noteFinality();
      const users = await usersBy(context, chainsOf);
      return (await viewChains(store)).map((view) => ({ ...view, pipelines: users(view.name) }));
    },
  ),

  addChain: operation('Give a chain its endpoints', { name, rpc, ...settings }, chain, async (input, context) => {
    const own = chainName(input.name);
    if ((await context.store.vault.list('chain')).some((item) => item.name === own)) {
      throw new Declined(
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
