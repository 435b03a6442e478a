// What all clients of AWS share: their settings, a deadline for each call, and the kinds of error.
import { setMaxListeners } from 'node:events';
import { critical, MirrorError, messageOf, stopped, transient } from '../../base/errors.ts';
import { isTlsFailure } from '../../base/tls.ts';

const CALL_MS = 120_000;
const CONNECT_MS = 30_000;
const nothing = (): void => undefined;
/** Without a logger, the SDK prints a line of its own for each upload that fails. */
const SILENT = { debug: nothing, info: nothing, warn: nothing, error: nothing };

/** What a secret says, and what a sink's own keys may say in its place. */
export interface AwsAccess {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string | undefined;
  region?: string | undefined;
  /** Of a server other than AWS's own. */
  endpoint?: string | undefined;
}

export interface ClientSettings {
  region: string;
  endpoint?: string;
  credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  defaultsMode: 'standard';
  ignoreConfiguredEndpointUrls: true;
  useFipsEndpoint: false;
  useDualstackEndpoint: false;
  maxAttempts: 1;
  requestHandler: { connectionTimeout: number };
  logger: typeof SILENT;
}

/**
 * For the constructor of any AWS client. All that decides where a request goes is set, so that the client takes none
 * of it from the environment, `~/.aws` or a metadata address. Retries belong to the pipeline.
 */
export function clientSettings({ accessKeyId, secretAccessKey, sessionToken, ...place }: AwsAccess): ClientSettings {
  // The SDK would print a notice about its own future releases into the user's log.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { endpoint, region = endpoint && 'us-east-1' } = place;
  if (!region || !/^[a-z\d-]+$/i.test(region))
    throw critical('It needs a region, such as us-east-1.', { hint: 'Put "region" in the JSON of its secret.' });
  if (endpoint && !(/^https?:\/\/[^@]+$/i.test(endpoint) && URL.canParse(endpoint)))
    throw critical('Its endpoint is not an http:// or https:// address.', { hint: 'Write it as https://HOST:PORT.' });
  return {
    region: region.toLowerCase(),
    ...(endpoint && { endpoint }),
    credentials: { accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) },
    defaultsMode: 'standard',
    ignoreConfiguredEndpointUrls: true,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    maxAttempts: 1,
    requestHandler: { connectionTimeout: CONNECT_MS },
    logger: SILENT,
  };
}

const BAD_KEYS =
  /InvalidAccessKeyId|InvalidClientTokenId|UnrecognizedClient|Signature|Token|AuthFailure|InvalidSecurity/;
const PASSING = /Thrott|SlowDown|LimitExceeded|ThroughputExceeded|OverLimit|Timeout|Conflict|OperationAborted/;

/** The service's own name for the error behind one that `AwsCalls` threw, such as `NoSuchBucket`. */
export const awsErrorName = (error: unknown): string | undefined =>
  error instanceof MirrorError && error.cause instanceof Error ? error.cause.name : undefined;

function explain(doing: string, cause: unknown): MirrorError {
  const { name, code, $metadata } = cause as { name: string; code?: string; $metadata?: { httpStatusCode?: number } };
  const status = $metadata?.httpStatusCode;
  // An error about a signature goes on to quote the request, with its session token.
  const said = messageOf(cause).split('\n')[0];
  if (isTlsFailure(code)) {
    const hint = 'Check http:// against https://. For a private authority, set NODE_EXTRA_CA_CERTS.';
    return critical(`Cannot ${doing}, as TLS failed: ${said}`, { hint, cause });
  }
  if (status === undefined || status < 300)
    return transient(`Cannot ${doing}, as the host did not answer: ${said}`, {
      hint: 'Check the region or endpoint, and the network.',
      cause,
    });
  const answer = `${name} (HTTP ${status}): ${said}`;
  if (status >= 500 || status === 408 || status === 429 || PASSING.test(name))
    return transient(`Cannot ${doing}: ${answer}`, { cause });
  if (status === 401 || BAD_KEYS.test(name))
    return critical(`Cannot ${doing}, as the credentials were refused: ${answer}`, {
      hint: "Check the secret's access key, secret key and region, and this machine's clock.",
      cause,
    });
  if (status === 403 || /AccessDenied/.test(name))
    return critical(`Cannot ${doing}, as permission was denied: ${answer}`, {
      hint: "Allow that action in the access key's policy.",
      cause,
    });
  return critical(`Cannot ${doing}: ${answer}`, { cause });
}

/** The calls of one client. Each has a deadline, and fails with an error of the right kind. */
export class AwsCalls {
  readonly #running = new Set<AbortController>();
  readonly #closing = new AbortController();
  /** Aborts at `close`. */
  readonly signal = this.#closing.signal;

  constructor() {
    setMaxListeners(0, this.signal);
  }

  /**
   * `doing` completes "Cannot …". `send` passes its argument on as the second of the client's `send`:
   *
   *     calls.make('read the queue', (options) => client.send(command, options))
   */
  async make<T>(doing: string, send: (options: { abortSignal: AbortSignal }) => Promise<T>, ms = CALL_MS): Promise<T> {
    if (this.signal.aborted) throw stopped();
    const call = new AbortController();
    const timer = setTimeout(() => call.abort(), ms);
    this.#running.add(call);
    try {
      return await send({ abortSignal: call.signal });
    } catch (error) {
      if (error instanceof MirrorError) throw error;
      if (this.signal.aborted) throw stopped();
      if (call.signal.aborted) throw transient(`Cannot ${doing}, as the host gave no answer in ${ms / 1000} seconds.`);
      throw explain(doing, error);
    } finally {
      clearTimeout(timer);
      this.#running.delete(call);
    }
  }

  /** Cuts off the calls in flight, and refuses later ones. */
  close(): void {
    this.#closing.abort();
    for (const call of this.#running) call.abort();
  }
}

/** Null in place of the errors that the service names so. */
export async function unless<T>(names: RegExp, call: Promise<T>): Promise<T | null> {
  try {
    return await call;
  } catch (error) {
    if (names.test(awsErrorName(error) ?? '')) return null;
    throw error;
  }
}
