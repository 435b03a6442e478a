import * as z from 'zod';
import { Declined } from '../../control/declined.ts';
import { type SecretFacts, saveSecret, secretName, secretsOf, storedSecret } from '../../control/secrets/secrets.ts';
import { listSecretKinds, sinkOf, trySecret } from '../../control/secrets/try-secret.ts';
import { name, named, operation, text, time, toTime, yesOrNo } from '../operation.ts';
import { reach, requireUnused, usersBy, usersOf, withUsers } from './in-use.ts';

export const SECRET_OPERATIONS = {
  listSecrets: operation(
    'List the secrets, without their values',
    {},
    z.array(
      withUsers.extend({
        sink: z.string().nullable().describe('The type of sink that it is for, if it tells, or httpauth.'),
        type: z.string(),
        variant: z.string().nullable(),
        description: z.string().nullable(),
        created_at: time,
      }),
    ),
    async (_, context) => {
      const users = await usersBy(context, secretsOf);
      return (await context.store.vault.list<SecretFacts>('secret')).map((item) => ({
        name: item.name,
        ...item.shown,
        sink: sinkOf(item.shown),
        pipelines: users(item.name),
        created_at: toTime(item.created_at),
      }));
    },
  ),

  listSecretKinds: operation(
    'List what a secret can be for, with an example of each',
    {},
    z.array(z.object({ sink: z.string(), form: z.string(), can_be_tried: z.boolean() })),
    async () => listSecretKinds(),
  ),

  createSecret: operation(
    'Make a secret',
    { name, value: text, description: text.optional() },
    named,
    async (input, { store }) => {
      const own = secretName(input.name);
      if ((await store.vault.list('secret')).some((item) => item.name === own)) {
        throw new Declined(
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

  testSecret: operation(
    'Connect with a secret, as a sink would',
    { name, sink: text.optional(), value: text.optional().describe('To be tried in place of the saved one.') },
    named.extend({ sink: z.string(), found: z.string() }),
    async (input, { store }) => {
      const own = secretName(input.name);
      return { name: own, ...(await trySecret(store, own, input.sink, input.value)) };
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
};
