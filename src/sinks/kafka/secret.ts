import { critical, type MirrorError } from '../../base/errors.ts';
import { fromSecret } from '../common/secret.ts';

const PROTOCOLS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL'] as const;
const MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'] as const;
const URL_FORM = 'kafka://USER:PASSWORD@HOST:9092';

export interface KafkaAccess {
  brokers: { host: string; port: number }[];
  tls: boolean;
  sasl: { mechanism: (typeof MECHANISMS)[number]; username: string; password: string } | null;
  registry: { url: string | null; login: string | null };
}

type Fields = Record<string, unknown>;

// No error here quotes the secret or has a cause.
const malformed = (cause: string, hint = `Give Goldsky's kafka JSON, or a URL, ${URL_FORM}.`): MirrorError =>
  critical(cause, { hint });

/** The query of a URL holds any other field of the JSON. */
function fromUrl(text: string): Fields {
  const [, user, password, servers, query] =
    /^kafka:\/\/(?:([^:@/?#]+):([^@/?#]*)@)?([^@/?#]+)\/?(?:\?([^#]*))?$/i.exec(text) ?? [];
  if (!servers) throw new SyntaxError();
  return {
    type: 'kafka',
    bootstrapServers: servers,
    securityProtocol: user ? 'SASL_SSL' : 'PLAINTEXT',
    ...(user && { saslJaasUsername: decodeURIComponent(user), saslJaasPassword: decodeURIComponent(password ?? '') }),
    ...Object.fromEntries(new URLSearchParams(query?.replaceAll('+', '%2B'))),
  };
}

function fieldsIn(text: string): Fields {
  try {
    return text.startsWith('{') ? JSON.parse(text) : fromUrl(text);
  } catch {
    throw malformed(
      'it is neither valid JSON nor a valid kafka:// URL, in whose password / ? # @ % are percent-encoded.',
    );
  }
}

function brokerAt(typed: string): KafkaAccess['brokers'][number] {
  const [, name, ipv6, port = '9092'] = /^(?:\w+:\/\/)?(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?$/i.exec(typed) ?? [];
  const host = name ?? ipv6;
  if (host && Number(port) > 0 && Number(port) < 2 ** 16) return { host, port: Number(port) };
  throw malformed('its "bootstrapServers" must be HOST:PORT, or several with commas between.');
}

function registryIn(field: (name: string) => string): KafkaAccess['registry'] {
  if (field('schemaRegistryKeystore'))
    throw malformed('"schemaRegistryKeystore" is not supported.', 'Log in to the registry with a user and password.');
  const [typed, user] = [field('schemaRegistryUrl').trim(), field('schemaRegistryUsername')];
  const login = user ? `${user}:${field('schemaRegistryPassword')}` : null;
  if (!typed) return { url: null, login };
  if (/^https?:\/\/[^@?#]+$/i.test(typed) && URL.canParse(typed)) return { url: typed.replace(/\/+$/, ''), login };
  throw malformed(
    'its "schemaRegistryUrl" must be an http:// or https:// address, with no user or query.',
    'A login goes in "schemaRegistryUsername" and "schemaRegistryPassword".',
  );
}

function accessIn(fields: Fields): KafkaAccess {
  const field = (name: string): string => {
    const value = fields[name] ?? '';
    if (typeof value !== 'string') throw malformed(`its "${name}" must be text.`);
    return value;
  };
  const oneOf = <Word extends string>(name: string, words: readonly Word[], usual = ''): Word => {
    const word = words.find((each) => each === (field(name).trim().toUpperCase() || usual));
    if (!word) throw malformed(`its "${name}" must be one of ${words.join(', ')}.`);
    return word;
  };
  if (field('type').toLowerCase() !== 'kafka') throw malformed('its "type" must be "kafka".');
  const protocol = oneOf('securityProtocol', PROTOCOLS);
  const [username, password] = [field('saslJaasUsername'), field('saslJaasPassword')];
  const hasSasl = protocol.startsWith('SASL');
  if (hasSasl && !(username && password))
    throw malformed(`${protocol} needs "saslJaasUsername" and "saslJaasPassword".`);
  const servers = field('bootstrapServers').trim().replace(/,$/, '').split(',');
  return {
    brokers: servers.map((server) => brokerAt(server.trim())),
    tls: protocol.endsWith('SSL'),
    sasl: hasSasl ? { mechanism: oneOf('saslMechanism', MECHANISMS, 'PLAIN'), username, password } : null,
    registry: registryIn(field),
  };
}

export const parseKafkaSecret = (name: string, value: string): KafkaAccess =>
  fromSecret(name, () => accessIn(fieldsIn(value.trim())));
