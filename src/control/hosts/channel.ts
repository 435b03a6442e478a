import { type BirpcReturn, createBirpc } from 'birpc';
import { type ErrorKind, explained, MirrorError, messageOf } from '../../base/errors.ts';
import type { Definition } from '../../definition/definition.ts';
import { type ChainService, type Premade, type Recipe, routedService } from '../../lake/chain-service.ts';
import type { Piece } from '../../lake/segment.ts';
import type { Progress, Trouble } from '../../pipeline/progress.ts';
import type { Outcome } from '../../pipeline/session.ts';
import type { Order } from '../../pipeline/start/order.ts';
import type { AuditOptions, AuditReport } from '../audit/report.ts';
import type { NodeRates } from '../watching/node-rates.ts';

export interface RunSpec {
  /** For the pipeline's lease, in a cluster. */
  ticket?: number | undefined;
  definition: Definition;
  order: Order | null;
  secrets: Record<string, string>;
}

export interface AuditSpec extends Pick<RunSpec, 'definition' | 'secrets'> {
  options: AuditOptions;
}

export interface Inspection {
  /** Pass it back to get only later rows. */
  cursor: number;
  rows: { node: string; row: unknown }[];
}

/** What the server asks of a process that runs pipelines. */
export interface HostCalls {
  /** Resolves when the pipeline ends. */
  run(spec: RunSpec): Promise<Outcome>;
  halt(name: string): void;
  inspect(name: string, nodes: string[], after: number | null, limit: number): Promise<Inspection>;
  rates(name: string, nodes: string[]): Promise<NodeRates>;
  premake(recipe: Recipe, pieces: Piece[][]): Promise<Premade>;
  audit(spec: AuditSpec): Promise<AuditReport>;
}

/** What such a process asks of the server. */
export interface ServerCalls {
  chain(name: string, method: keyof ChainService, parameters: unknown[]): Promise<unknown>;
  log(pipeline: string, level: 'info' | 'warn', message: string): void;
  /** Also its sign of life. */
  report(progress: [string, Progress][], residentBytes: number): void;
  /** A pipeline that is running a query when its process dies is a suspect. */
  busy(pipeline: string, isBusy: boolean): void;
  /** What its audit is doing. */
  auditing(text: string): void;
}

/** A chain that the server follows, for one of its processes. */
export const chainThrough = (server: Pick<ServerCalls, 'chain'>, name: string): ChainService =>
  routedService((method, given) => server.chain(name, method, given));

interface Port {
  send?(message: object, done: () => void): unknown;
  on(event: 'message', listener: (message: unknown) => void): unknown;
}

/** An error as plain data, for another process. */
export interface PackedError {
  kind: ErrorKind;
  message: string;
  hint?: string | undefined;
  patient: boolean;
}

export function packError(thrown: unknown): PackedError {
  const error = explained(thrown);
  const { kind = 'critical', hint, patient = false } = error instanceof MirrorError ? error : {};
  return { kind, message: messageOf(error), hint, patient };
}

export const unpackError = (packed: PackedError): MirrorError => new MirrorError(packed.kind, packed.message, packed);

export function exitOf(thrown: unknown): { kind: ErrorKind; trouble: Trouble } {
  const { kind, message: cause, hint, patient } = packError(thrown);
  return { kind, trouble: { cause, hint, patient } };
}

/** Calls in both directions between two processes. An error keeps its kind and its hint. */
export function connect<Remote extends object, Local extends object>(
  port: Port,
  local: Local,
  events: (keyof Remote)[],
): BirpcReturn<Remote, Local> {
  return createBirpc<Remote, Local>(local, {
    // That the other side has gone is heard from its exit, so a failed send needs no handling.
    post: (message) => port.send?.(message, () => undefined),
    on: (listener) => port.on('message', listener),
    serialize: (packet: { e?: unknown }) => (packet.e ? { ...packet, e: packError(packet.e) } : packet),
    deserialize: (packet: { e?: PackedError }) => (packet.e ? { ...packet, e: unpackError(packet.e) } : packet),
    eventNames: events,
    timeout: -1,
  });
}
