import { critical, type MirrorError, messageOf, transient } from '../../base/errors.ts';
import { isTlsFailure } from '../../base/tls.ts';

interface Fault extends Error {
  code?: string;
  /** Kafka's own name for it. */
  apiId?: string;
  canRetry?: boolean;
  serverErrorMessage?: string | null;
  errors?: unknown[];
}

/** The client calls these final. They speak of the cluster's state, and not of the request. */
const PASSING =
  /^(UNKNOWN_SERVER_ERROR|BROKER_NOT_AVAILABLE|STALE_(CONTROLLER|BROKER)_EPOCH|REASSIGNMENT_IN_PROGRESS|OPERATION_NOT_ATTEMPTED)$/;

/** The client wraps each error in several others. These are the innermost. */
function faultsIn(error: unknown): Fault[] {
  const { errors = [], cause } = error as Fault;
  const inner = [...errors, cause].filter(Boolean);
  return inner.length > 0 ? inner.flatMap(faultsIn) : [error as Fault];
}

/** Whether the cluster gave the error one of some names. Takes the client's error, or one made of it. */
export const isNamed = (error: unknown, names: RegExp): boolean =>
  faultsIn(error).some(({ apiId }) => apiId && names.test(apiId));

/** The client drops the cluster's name for this one. */
export const isUnknownTopic = (error: unknown): boolean =>
  faultsIn(error).some(({ message }) => message.startsWith('Unknown topic '));

/** `doing` completes "Cannot …". */
export function explain(doing: string, cause: unknown): MirrorError {
  const faults = faultsIn(cause);
  const said = (fault: Fault): string =>
    fault.apiId ? `${fault.apiId}: ${fault.serverErrorMessage || fault.message}` : messageOf(fault);
  const stop = (fault: Fault, why: string, hint: string): MirrorError =>
    critical(`Cannot ${doing}${why}: ${said(fault)}`, { hint, cause });

  for (const fault of faults) {
    const { code, apiId = '' } = fault;
    if (isTlsFailure(code))
      return stop(
        fault,
        ', as TLS failed',
        'Check securityProtocol. For a private authority, set NODE_EXTRA_CA_CERTS.',
      );
    if (apiId.includes('SASL') || code === 'PLT_KFK_AUTHENTICATION')
      return stop(fault, ', as the login was refused', "Check the secret's user, password, mechanism and protocol.");
    if (apiId.endsWith('AUTHORIZATION_FAILED'))
      return stop(
        fault,
        ', as permission was denied',
        'Allow the user Write on the topic, and Create if it is missing.',
      );
    if (apiId === 'UNSUPPORTED_VERSION' || code === 'PLT_KFK_UNSUPPORTED_API')
      return stop(fault, ', as the cluster is too old', 'Writing needs Kafka 2.4, and creating a topic 2.8.');
    if (apiId && !fault.canRetry && !PASSING.test(apiId))
      return stop(fault, '', "Check the topic's settings, or create it yourself.");
  }
  const [first] = faults as [Fault];
  if (first.apiId || isUnknownTopic(first)) return transient(`Cannot ${doing}: ${said(first)}`, { cause });
  return transient(`Cannot ${doing}, as the host did not answer: ${said(first)}`, {
    hint: 'Check bootstrapServers, the addresses that the brokers advertise, and securityProtocol: a broker that wants TLS or a login hangs up.',
    cause,
  });
}
