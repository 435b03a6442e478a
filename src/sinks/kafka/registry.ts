// The calls that are made to a schema registry of Confluent's kind.
import { critical, type MirrorError, transient } from '../../base/errors.ts';
import { printable } from '../../definition/redact.ts';
import { basicAuthorization, exchange } from '../common/exchange.ts';

const CALL_MS = 30_000;
const SHOWN_CHARACTERS = 500;

export interface Registry {
  url: string;
  /** `USER:PASSWORD`. */
  login: string | null;
}

function failureOf(place: string, status: number, reply: string): MirrorError {
  const said = `(HTTP ${status}): ${printable(reply.slice(0, SHOWN_CHARACTERS))}`;
  if (status >= 500 || status === 408 || status === 429) return transient(`${place} failed ${said}`);
  if (status === 401)
    return critical(`${place} refused the login ${said}`, {
      hint: 'Check schemaRegistryUsername and schemaRegistryPassword.',
    });
  if (status === 403)
    return critical(`${place} denied permission ${said}`, { hint: "Let the user write the topic's subject." });
  if (status === 409)
    return critical(`${place} finds the columns incompatible with the topic's earlier schema ${said}`, {
      hint: "Keep each column's type, use a new topic, or relax the subject's compatibility.",
    });
  return critical(`${place} refused the request ${said}`, { hint: 'Check its address.' });
}

/** Answers with the reply's JSON, or null if it is none. A `body` makes it a POST. */
async function ask({ url, login }: Registry, path: string, signal: AbortSignal, body?: object): Promise<unknown> {
  const place = `The schema registry at ${new URL(url).host}`;
  const { status, text } = await exchange(url + path, {
    doing: 'reach the schema registry',
    deadlineMs: CALL_MS,
    stop: signal,
    headers: { 'content-type': 'application/vnd.schemaregistry.v1+json', ...basicAuthorization(login) },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  });
  if (status !== 200) throw failureOf(place, status, text);
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function notARegistry({ url }: Registry): MirrorError {
  return critical(`${new URL(url).host} does not answer as a schema registry does.`, { hint: 'Check its address.' });
}

/** Answers with what each value starts with: a zero byte and the schema's id. A known schema keeps its id. */
export async function register(
  registry: Registry,
  topic: string,
  schema: string,
  signal: AbortSignal,
): Promise<Buffer> {
  const reply = (await ask(registry, `/subjects/${topic}-value/versions`, signal, { schema })) as { id: number } | null;
  if (!reply || !Number.isInteger(reply.id)) throw notARegistry(registry);
  const prefix = Buffer.alloc(5);
  prefix.writeInt32BE(reply.id, 1);
  return prefix;
}

export async function tryRegistry(registry: Registry): Promise<void> {
  if (!Array.isArray(await ask(registry, '/subjects', new AbortController().signal))) throw notARegistry(registry);
}
