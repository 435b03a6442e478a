import { scoped } from '../../base/changes.ts';
import { critical, messageOf, stopped, transient } from '../../base/errors.ts';
import { isTlsFailure } from '../../base/tls.ts';

interface Exchange extends Pick<RequestInit, 'method' | 'headers' | 'body'> {
  /** Completes "Cannot …". */
  doing: string;
  deadlineMs: number;
  stop: AbortSignal;
}

/** One request to a server that a secret names. A redirect is not followed, as it would take the login along. */
export function exchange(
  url: string,
  { doing, deadlineMs, stop, ...request }: Exchange,
): Promise<{ status: number; text: string }> {
  return scoped(stop, async (scope) => {
    const timer = setTimeout(() => scope.abort(), deadlineMs);
    try {
      const response = await fetch(url, { ...request, redirect: 'manual', signal: scope.signal });
      return { status: response.status, text: await response.text() };
    } catch (error) {
      if (stop.aborted) throw stopped();
      const [{ host }, cause] = [new URL(url), ((error as Error).cause ?? error) as NodeJS.ErrnoException];
      if (isTlsFailure(cause.code)) {
        const hint = 'Check http:// against https://. For a private authority, set NODE_EXTRA_CA_CERTS.';
        throw critical(`Cannot ${doing}, as TLS failed with ${host}: ${messageOf(cause).trim()}`, { hint, cause });
      }
      const why = scope.signal.aborted ? `no answer in ${deadlineMs / 1000} seconds` : messageOf(cause);
      const hint = "Check the secret's host and port, and the network.";
      throw transient(`Cannot ${doing}, as the host ${host} did not answer: ${why}`, { hint, cause });
    } finally {
      clearTimeout(timer);
    }
  });
}

/** The header for `USER:PASSWORD`, if there is one. */
export const basicAuthorization = (login: string | null): Record<string, string> =>
  login ? { authorization: `Basic ${Buffer.from(login).toString('base64')}` } : {};
