import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { critical } from '../../base/errors.ts';
import { recipientOf, send } from '../../control/alerts/alerts.ts';
import { missing } from '../../control/declined.ts';
import { name, named, operation, text, time, toTime } from '../operation.ts';

export const ALERT_OPERATIONS = {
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
        subject: z.string(),
        recipient: z.string(),
        delivery: z.enum(['sent', 'waiting', 'failed']),
        error: z.string().nullable(),
      }),
    ),
    async (_, { store }) =>
      (await store.catalog.selectFrom('alerts').selectAll().orderBy('id', 'desc').execute()).map(
        ({ created_at, pipeline, kind, subject, recipient, due_at, error }) => ({
          created_at: toTime(created_at),
          pipeline,
          kind,
          subject,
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
