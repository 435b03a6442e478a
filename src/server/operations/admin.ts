import * as z from 'zod';
import { createToken, listTokens, revokeToken } from '../../control/access/tokens.ts';
import { listSettings, saveSetting } from '../../control/settings.ts';
import { name, named, operation, text, time, toTime } from '../operation.ts';

const setting = z.object({ name: z.string(), value: z.string().nullable(), meaning: z.string() });

/** Tokens and settings. */
export const ADMIN_OPERATIONS = {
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
};
