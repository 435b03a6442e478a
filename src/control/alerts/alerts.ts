import { hash } from 'node:crypto';
import { critical, messageOf } from '../../base/errors.ts';
import type { Catalog } from '../../catalog/schema.ts';
import { isMailAddress, readSetting } from '../settings.ts';
import type { Store } from '../store.ts';
import type { Message } from './alert-text.ts';

export type RecipientKind = 'mail' | 'webhook';

const SEND_MS_MAX = 20_000;
/** With waits that double up to ten minutes, this is about a day of trying. */
const ATTEMPTS_MAX = 150;
const WAIT_MS_MAX = 600_000;
const KEPT_MAX = 1000;

/** A recipient's name: a member's address, or what can be shown of a webhook's URL. */
export function recipientOf(typed: string): { name: string; kind: RecipientKind } {
  if (/^https?:\/\//i.test(typed) && URL.canParse(typed)) {
    return {
      name: `${new URL(typed).origin}/#${hash('sha256', typed).slice(0, 6)}`,
      kind: 'webhook',
    };
  }
  if (isMailAddress(typed) && !typed.includes('://')) return { name: typed.toLowerCase(), kind: 'mail' };
  throw critical('That is neither a mail address nor a webhook URL.', { hint: 'Write name@example.com, or https://…' });
}

/** Queues an alert for each recipient, in the transaction that decides on it, so that it is neither lost nor repeated. */
export async function queueAlert(
  { vault }: Store,
  db: Catalog,
  alert: Message & { pipeline: string; kind: string },
  now: number,
): Promise<void> {
  for (const { name } of await vault.list('recipient', db)) {
    const { id } = await db
      .insertInto('alerts')
      .values({ ...alert, recipient: name, attempts: 0, due_at: now, created_at: now })
      .returning('id')
      .executeTakeFirstOrThrow();
    await db
      .deleteFrom('alerts')
      .where('id', '<=', id - KEPT_MAX)
      .execute();
  }
}

async function sendMail(store: Store, to: string, { subject, body }: Message, id: string): Promise<void> {
  const url = await readSetting(store, 'smtp_url');
  if (!url) throw new Error('no mail server is set (chainmirror settings set smtp_url smtp://…)');
  const { createTransport } = await import('nodemailer');
  const timeouts = { connectionTimeout: SEND_MS_MAX, greetingTimeout: SEND_MS_MAX, socketTimeout: SEND_MS_MAX };
  const from = (await readSetting(store, 'mail_from')) as string;
  await createTransport({ url, ...timeouts }).sendMail({
    from,
    to,
    subject: `[Chainmirror] ${subject}`,
    text: body,
    messageId: `<${id}@chainmirror>`,
  });
}

async function post(address: string, { subject, body }: Message): Promise<void> {
  const url = new URL(address);
  const credentials = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const authorization: Record<string, string> =
    credentials === ':' ? {} : { authorization: `Basic ${Buffer.from(credentials).toString('base64')}` };
  // Slack reads these three as markup, such as a mention of everyone.
  const text = `*${subject}*\n${body}`.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const reply = await fetch(url.origin + url.pathname + url.search, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...authorization },
    body: JSON.stringify({ text }),
    redirect: 'manual',
    signal: AbortSignal.timeout(SEND_MS_MAX),
  });
  await reply.body?.cancel();
  if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
}

/** Answers why it failed, or null. */
export async function send(store: Store, recipient: string, message: Message, id: string): Promise<string | null> {
  try {
    const address = await store.vault.open('recipient', recipient);
    if (address === undefined) return null;
    await (recipientOf(address).kind === 'mail' ? sendMail(store, address, message, id) : post(address, message));
    return null;
  } catch (error) {
    return messageOf((error as Error).cause ?? error);
  }
}

/** Sends each recipient's oldest waiting alert if it is due, so that a recovery never overtakes its failure. */
export async function sendDue(store: Store, now: number): Promise<void> {
  const waiting = await store.catalog
    .selectFrom('alerts')
    .selectAll()
    .where('due_at', 'is not', null)
    .orderBy('id', 'desc')
    .execute();
  const oldest = new Map(waiting.map((alert) => [alert.recipient, alert]));
  const sends = [...oldest.values()]
    .filter(({ due_at }) => (due_at as number) <= now)
    .map(async (alert) => {
      // Any process may be sending. The one that puts the alert off has it, and if that one dies it falls due again.
      const { numUpdatedRows } = await store.catalog
        .updateTable('alerts')
        .set({ due_at: Date.now() + SEND_MS_MAX })
        .where((is) => is.and({ id: alert.id, due_at: alert.due_at }))
        .executeTakeFirst();
      if (!numUpdatedRows) return;
      const error = await send(store, alert.recipient, alert, `${alert.id}.${alert.created_at}`);
      const attempts = alert.attempts + 1;
      const due_at = error && attempts < ATTEMPTS_MAX ? Date.now() + Math.min(WAIT_MS_MAX, 500 * 2 ** attempts) : null;
      await store.catalog
        .transaction()
        .execute((db) =>
          db.updateTable('alerts').set({ attempts, due_at, error }).where('id', '=', alert.id).execute(),
        );
    });
  await Promise.all(sends);
}
