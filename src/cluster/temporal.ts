// How Temporal is reached. Its libraries are large, so only a cluster installs them.
import { readFileSync } from 'node:fs';
import type { Client, TLSConfig } from '@temporalio/client';
import { critical, messageOf } from '../base/errors.ts';

/** The workflow code is bundled with this version, and runs on no other. */
export const SDK_VERSION = '1.28.0';

const USUAL_PORT = 7233;
const ADDRESS = /^(?:(https?|grpcs?):\/\/)?([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?(?:\/([\w.-]*))?$/i;

export interface TemporalAccess {
  address: string;
  namespace: string;
  tls: TLSConfig | false;
  apiKey?: string;
}

export function temporalAccess(env: NodeJS.ProcessEnv): TemporalAccess {
  const [, scheme = '', host, port = USUAL_PORT, namespace] =
    ADDRESS.exec(env.CHAINMIRROR_TEMPORAL?.trim() ?? '') ?? [];
  if (!host || Number(port) > 65_535) {
    throw critical('CHAINMIRROR_TEMPORAL is not an address.', {
      hint: 'Write it as host:7233, host:7233/namespace, or https://host:7233/namespace for TLS.',
    });
  }
  const [ca, crt, key] = ['CA', 'CERT', 'CERT_KEY'].map((part) => fileIn(env, `CHAINMIRROR_TEMPORAL_${part}`));
  if (!crt !== !key) {
    throw critical('CHAINMIRROR_TEMPORAL_CERT and CHAINMIRROR_TEMPORAL_CERT_KEY go together.', {
      hint: 'Set both, or neither.',
    });
  }
  const apiKey = env.CHAINMIRROR_TEMPORAL_API_KEY?.trim();
  const isSecure = scheme ? /s$/i.test(scheme) : Boolean(apiKey);
  return {
    address: `${host}:${port}`,
    namespace: namespace || 'default',
    tls:
      ((isSecure || ca || crt) && { serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } }) || false,
    apiKey: apiKey || undefined,
  };
}

function fileIn(env: NodeJS.ProcessEnv, variable: string): Buffer | undefined {
  const path = env[variable];
  try {
    return path ? readFileSync(path) : undefined;
  } catch (error) {
    // The value is not shown, as it may be the key itself.
    throw critical(`Cannot read the file that ${variable} names (${(error as NodeJS.ErrnoException).code}).`, {
      hint: 'Give the path of a PEM file.',
    });
  }
}

export async function installed<Library>(loading: Promise<Library>): Promise<Library> {
  try {
    return await loading;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw critical("A cluster needs Temporal's libraries, which are not installed.", {
      hint: `Install them beside Chainmirror (with -g if it is global): npm install @temporalio/client@${SDK_VERSION} @temporalio/worker@${SDK_VERSION} @temporalio/activity@${SDK_VERSION}`,
    });
  }
}

/** It connects at its first call, and again whenever it has to. */
export async function openClient({ namespace, ...access }: TemporalAccess, identity: string): Promise<Client> {
  const { Client, Connection } = await installed(import('@temporalio/client'));
  // gRPC would let the pause between tries grow to two minutes.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  return new Client({ connection: Connection.lazy({ ...access, channelArgs }), namespace, identity });
}

/** The client wraps what went wrong in words of its own. */
export function causeOf(error: unknown): string {
  const { cause } = error as Error;
  return cause instanceof Error ? causeOf(cause) : (messageOf(error).split('\n')[0] as string);
}
