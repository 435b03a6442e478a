import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { critical } from '../base/errors.ts';
import { chainNamed } from '../chain/known-chains.ts';
import { endpointsInEnvironment } from '../chain/node.ts';
import { recipientOf, send } from '../control/alerts.ts';
import { saveChain } from '../control/chains.ts';
import { loadPipelines } from '../control/pipelines.ts';
import { chainsOf } from '../control/planning.ts';
import { missing, Refusal } from '../control/refusal.ts';
import { type SecretFacts, saveSecret, secretName, secretsOf, storedSecret } from '../control/secrets.ts';
import { listSettings, saveSetting } from '../control/settings.ts';
import { createToken, listTokens, revokeToken } from '../control/tokens.ts';
import { parseDatasetName } from '../definition/dataset-name.ts';
import type { Definition } from '../definition/definition.ts';
import { type Context, operation, text, time, toTime, yesOrNo } from './operation.ts';

const name = text;
const named = z.object({ name: z.string() });
const withUsers = named.extend({ pipelines: z.array(z.string()).describe('The pipelines that use it.') });
const chain = withUsers.extend({ chain_id: z.number().nullable() });
const setting = z.object({ name: z.string(), value: z.string().nullable(), meaning: z.string() });

async function usersOf(
  { store }: Context,
  usedBy: (definition: Definition) => string[],
  wanted: string,
): Promise<string[]> {
  return (await loadPipelines(store.catalog))
    .filter(({ definition }) => usedBy(definition).includes(wanted))
    .map((kept) => kept.name);
}

/** Restarts the running pipelines that use something which has changed, and answers all that use it. */
async function reach(
  context: Context,
  usedBy: (definition: Definition) => string[],
  changed: string,
): Promise<string[]> {
  const users = await usersOf(context, usedBy, changed);
  await Promise.all(users.map((user) => context.server?.supervisor.dispatch(user, { kind: 'refresh' })));
  return users;
}

function requireUnused(what: string, pipelines: readonly string[], force: boolean | undefined): void {
  if (pipelines.length === 0 || force) return;
  throw new Refusal(
    'conflict',
    `${what} is in use by ${pipelines.join(', ')}.`,
    'Change or delete those pipelines first, or add --force, after which they cannot start.',
  );
}

/** A chain's own name, if it can be the first part of a dataset's. */
const chainName = (typed: string): string => parseDatasetName(`${typed}.logs`).chain;

async function storedChain({ store }: Context, typed: string): Promise<string> {
  const names = (await store.vault.list('chain')).map((item) => item.name);
  if (!names.includes(chainName(typed))) throw missing('chain', typed, names, 'chain list');
  return chainName(typed);
}

async function putChain(context: Context, own: string, rpc: string[]): Promise<z.output<typeof chain>> {
  const chain_id = await saveChain(context.store, own, rpc);
  await context.server?.chains.forget(own);
  return { name: own, chain_id, pipelines: await reach(context, chainsOf, own) };
}

export const STORE_OPERATIONS = {
  listSecrets: operation(
    'List the secrets, without their values',
    {},
    z.array(
      named.extend({
        type: z.string(),
        variant: z.string().nullable(),
        description: z.string().nullable(),
        created_at: time,
      }),
    ),
    async (_, { store }) =>
      (await store.vault.list<SecretFacts>('secret')).map((item) => ({
        name: item.name,
        ...item.shown,
        created_at: toTime(item.created_at),
      })),
  ),

  createSecret: operation(
    'Make a secret',
    { name, value: text, description: text.optional() },
    named,
    async (input, { store }) => {
      const own = secretName(input.name);
      if ((await store.vault.list('secret')).some((item) => item.name === own)) {
        throw new Refusal(
          'conflict',
          `A secret named ${own} exists already.`,
          `Change it: chainmirror secret update ${own} --value …`,
        );
      }
      await saveSecret(store, own, input.value, input.description ?? null);
      return { name: own };
    },
  ),

  revealSecret: operation(
    "Read a secret's value",
    { name },
    named.extend({ value: z.string() }),
    async (input, { store }) => {
      const own = secretName(input.name);
      await storedSecret(store, own);
      return { name: own, value: (await store.vault.open('secret', own)) as string };
    },
  ),

  updateSecret: operation(
    'Change a secret, and restart the pipelines that use it',
    { name, value: text.optional(), description: text.optional() },
    withUsers,
    async (input, context) => {
      const own = secretName(input.name);
      const { description } = await storedSecret(context.store, own);
      await saveSecret(
        context.store,
        own,
        input.value ?? ((await context.store.vault.open('secret', own)) as string),
        input.description ?? description,
      );
      return { name: own, pipelines: await (input.value ? reach : usersOf)(context, secretsOf, own) };
    },
  ),

  deleteSecret: operation('Delete a secret', { name, force: yesOrNo.optional() }, withUsers, async (input, context) => {
    const own = secretName(input.name);
    await storedSecret(context.store, own);
    const pipelines = await usersOf(context, secretsOf, own);
    requireUnused(`The secret ${own}`, pipelines, input.force);
    await context.store.vault.remove('secret', own);
    return { name: own, pipelines };
  }),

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

  addChain: operation(
    'Give a chain its endpoints',
    { name, rpc: z.array(text).min(1).max(100) },
    chain,
    async (input, context) => {
      const own = chainName(input.name);
      if ((await context.store.vault.list('chain')).some((item) => item.name === own)) {
        throw new Refusal(
          'conflict',
          `Chain ${own} has endpoints already.`,
          `Change them: chainmirror chain update ${own} --rpc …`,
        );
      }
      return putChain(context, own, input.rpc);
    },
  ),

  updateChain: operation(
    "Replace a chain's endpoints",
    { name, rpc: z.array(text).min(1).max(100) },
    chain,
    async (input, context) => putChain(context, await storedChain(context, input.name), input.rpc),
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

  listTokens: operation(
    'List the tokens',
    {},
    z.array(named.extend({ read_only: z.boolean(), created_at: time })),
    async (_, { store }) =>
      (await listTokens(store)).map((token) => ({
        name: token.name,
        read_only: token.read_only === 1,
        created_at: toTime(token.created_at),
      })),
  ),

  createToken: operation(
    'Make a token, which is shown only this once',
    { name: z.string().regex(/^[\w.@-]{1,100}$/), read_only: z.boolean().optional() },
    named.extend({ token: z.string() }),
    async (input, { store }) => ({
      name: input.name,
      token: await createToken(store, input.name, input.read_only ?? false),
    }),
  ),

  revokeToken: operation('Revoke a token', { name }, named, async (input, { store }) => {
    await revokeToken(store, input.name);
    return input;
  }),

  listSettings: operation('List the settings', {}, z.array(setting), (_, { store }) => listSettings(store)),

  setSetting: operation(
    'Change a setting',
    { name, value: text.nullable().describe('Null brings back the default.') },
    z.array(setting),
    async (input, { store, server }) => {
      await saveSetting(store, input.name, input.value);
      await server?.supervisor.readSettings();
      return listSettings(store);
    },
  ),

  listRecipients: operation(
    'List who gets alerts',
    {},
    z.array(named.extend({ kind: z.string() })),
    async (_, { store }) =>
      (await store.vault.list<string>('recipient')).map((item) => ({ name: item.name, kind: item.shown })),
  ),

  addRecipient: operation(
    "Send alerts to a member's mail address, or to a webhook",
    { address: text },
    named,
    async ({ address }, { store }) => {
      const recipient = recipientOf(address);
      await store.vault.put('recipient', recipient.name, address, recipient.kind);
      return { name: recipient.name };
    },
  ),

  removeRecipient: operation('Stop sending alerts to a recipient', { name }, named, async (input, { store }) => {
    const names = (await store.vault.list('recipient')).map((item) => item.name);
    const own = names.includes(input.name) ? input.name : recipientOf(input.name).name;
    if (!names.includes(own)) throw missing('recipient', own, names, 'alerts recipients');
    await store.vault.remove('recipient', own);
    return { name: own };
  }),

  listAlerts: operation(
    'List the last alerts, newest first',
    {},
    z.array(
      z.object({
        created_at: time,
        pipeline: z.string(),
        kind: z.string(),
        recipient: z.string(),
        delivery: z.enum(['sent', 'waiting', 'failed']),
        error: z.string().nullable(),
      }),
    ),
    async (_, { store }) =>
      (await store.catalog.selectFrom('alerts').selectAll().orderBy('id', 'desc').execute()).map(
        ({ created_at, pipeline, kind, recipient, due_at, error }) => ({
          created_at: toTime(created_at),
          pipeline,
          kind,
          recipient,
          delivery: due_at === null ? (error ? ('failed' as const) : ('sent' as const)) : ('waiting' as const),
          error,
        }),
      ),
  ),

  tryAlerts: operation(
    'Send a trial alert to each recipient',
    {},
    z.array(named.extend({ error: z.string().nullable() })),
    async (_, { store }) => {
      const recipients = await store.vault.list('recipient');
      if (recipients.length === 0)
        throw critical('Nobody gets alerts yet.', {
          hint: 'Add a mail address or a webhook: chainmirror alerts add …',
        });
      const message = { subject: 'A trial alert', body: 'Alerts about your pipelines will reach you here.' };
      return Promise.all(
        recipients.map(async (item) => ({
          name: item.name,
          error: await send(store, item.name, message, randomUUID()),
        })),
      );
    },
  ),
};
