import * as z from 'zod';
import { type Caller, endSession, issue } from '../../control/access/sessions.ts';
import { type Context, operation, time, toTime } from '../operation.ts';

const holder = z.object({
  name: z.string().nullable().describe("The token's name; null for the server's own."),
  read_only: z.boolean(),
});

const callerIn = ({ caller }: Context): Caller => caller as Caller;
const holderIn = (context: Context): z.output<typeof holder> => ({
  name: callerIn(context).name,
  read_only: callerIn(context).readOnly,
});

export const SESSION_OPERATIONS = {
  createSignInCode: operation(
    'Make a code with which one browser can sign in',
    {},
    z.object({ code: z.string(), expires_at: time }),
    async (_, context) => {
      const { secret, expiresAt } = await issue(context.store, callerIn(context), 'code', Date.now());
      return { code: secret, expires_at: toTime(expiresAt) };
    },
  ),

  signIn: operation(
    'Trade the bearer, a code or a token, for a session, which is the bearer from then on',
    {},
    holder.extend({ session: z.string(), expires_at: time }),
    async (_, context) => {
      const { secret, expiresAt } = await issue(context.store, callerIn(context), 'session', Date.now());
      return { ...holderIn(context), session: secret, expires_at: toTime(expiresAt) };
    },
  ),

  getSession: operation('Read whose the bearer is', {}, holder, async (_, context) => holderIn(context)),

  signOut: operation('End the session that is the bearer', {}, holder, async (_, context) => {
    await endSession(context.store, callerIn(context));
    return holderIn(context);
  }),
};
