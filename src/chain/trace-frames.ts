import { lower, type Raw } from './headers.ts';

/** One call, creation or self-destruction, as `callTracer` lays it out. Its values are checked on their way to the lake. */
export interface Frame extends Raw {
  calls?: Frame[] | null;
}

/** What is known of a transaction from its block and its receipt. Quantities are hex. */
export interface Traced {
  hash: string;
  index: number;
  type: string | null;
  from: string | null;
  to: string | null;
  value: string | null;
  gas: string | null;
  gasUsed: string | null;
  /** Null for a receipt from before Byzantium. */
  succeeded: boolean | null;
}

/** A reply that cannot be the traces that were asked for. */
export class Misfit extends Error {}

export const isObject = (value: unknown): value is Raw => typeof value === 'object' && value !== null;

export const NOBODY = `0x${'0'.repeat(40)}`;

/** The EVM allows 1,024 levels below the first, and a node may list the call that was one too deep. */
const DEPTH_MAX = 1026;
const CALL_TYPES = ['call', 'callcode', 'delegatecall', 'staticcall'];
const PRECOMPILE = /^0x0{37}(00[1-9a-f]|01[01]|100)$/;
const ETHEREUM_TYPE_MAX = 4;

/** Clients word a failure differently. These are the names of `trace_block`, which tells fewer kinds apart. */
const ERRORS: readonly [RegExp, string][] = [
  [/^(execution )?reverted/i, 'Reverted'],
  [/out ?of ?gas|gas uint64 overflow|max code size/i, 'Out of gas'],
  [/jump/i, 'Bad jump destination'],
  [/invalid opcode|bad instruction/i, 'Bad instruction'],
  [/stack ?underflow/i, 'Stack underflow'],
  [/stack ?(limit|overflow)|out of stack/i, 'Out of stack'],
  [/write protection|static ?(call|context)/i, 'Mutable call in static context'],
  [/out of bounds/i, 'Out of bounds'],
  [/precompiled? failed|built-in failed/i, 'Built-in failed'],
];

function errorOf({ error }: Frame): string | null {
  if (!error) return null;
  const text = String(error);
  return ERRORS.find(([wording]) => wording.test(text))?.[1] ?? text.charAt(0).toUpperCase() + text.slice(1);
}

function fromFlat({ type, action, result, error }: Raw): Frame {
  if (!isObject(action)) throw new Misfit('a trace has no action');
  const { address, code, output, gasUsed } = isObject(result) ? result : ({} as Raw);
  if (type === 'suicide') return { type, from: action.address, to: action.refundAddress, value: action.balance };
  const common = { from: action.from, value: action.value, gas: action.gas, gasUsed, error };
  return type === 'create'
    ? { ...common, type, to: address, input: action.init, output: code }
    : { ...common, type: action.callType, to: action.to, input: action.input, output };
}

/** One transaction's part of a `trace_block` reply, as a tree. */
export function nest(flat: readonly Raw[]): Frame | undefined {
  const frames = new Map<string, Frame & { calls: Frame[] }>();
  for (const trace of flat) {
    const { traceAddress: address, subtraces } = trace;
    if (!Array.isArray(address) || frames.has(address.join())) throw new Misfit('a trace has no address of its own');
    const frame = { ...fromFlat(trace), subtraces, rank: address.at(-1), calls: [] };
    const place = address.length > 0 ? frames.get(address.slice(0, -1).join())?.calls.push(frame) : 0;
    if (place === undefined) throw new Misfit(`trace ${address.join()} has no parent`);
    frames.set(address.join(), frame);
  }
  if ([...frames.values()].some(({ calls, subtraces }) => calls.length !== Number(subtraces))) {
    throw new Misfit('a trace has more or fewer subtraces than it says');
  }
  for (const { calls } of frames.values()) calls.sort((a, b) => Number(a.rank) - Number(b.rank));
  return frames.get('');
}

const isZero = (quantity: unknown): boolean => /^0x0*$/.test(String(quantity ?? '0x'));
const digitsOf = (quantity: unknown): string => lower(quantity ?? '0x').replace(/^0x0*/, '');

/** Most clients leave these out of `trace_block`, so they are left out whatever the method. */
const isFreePrecompileCall = ({ type, to, value, calls }: Frame): boolean =>
  PRECOMPILE.test(lower(to)) &&
  CALL_TYPES.includes(lower(type)) &&
  (isZero(value) || lower(type) === 'delegatecall') &&
  !calls?.length;

/** A chain's own kinds of transaction, and a system's frames around a user's, follow no common rule. */
function checkRoot(root: Frame, { type, from, to, value, succeeded }: Traced): void {
  if (Number(type) > ETHEREUM_TYPE_MAX || root.from === NOBODY) return;
  if (lower(root.from) !== from || (to && lower(root.to) !== to) || digitsOf(root.value) !== digitsOf(value)) {
    throw new Misfit('its trace has another sender, recipient or value');
  }
  if (succeeded === Boolean(root.error)) throw new Misfit('its trace and its receipt disagree on whether it failed');
}

interface Place {
  traceIndex: number;
  traceAddress: string;
  subtraces: number;
}

/** One literal with every field, as objects that are spread or grown take several times as long to make and to write. */
function rowOf(frame: Frame, parent: Raw | undefined, { hash, index }: Traced, place: Place): Raw {
  const type = lower(frame.type);
  const [ends, creates] = [type === 'selfdestruct' || type === 'suicide', type.startsWith('create')];
  if (!ends && !creates && !CALL_TYPES.includes(type)) throw new Misfit(`a trace is of the unknown type ${type}`);
  const error = errorOf(frame);
  const returned = !ends && (!error || (error === 'Reverted' && frame.gasUsed !== undefined));
  return {
    from: frame.from,
    error,
    status: error || parent?.status === 0 ? 0 : 1,
    traceType: ends ? 'suicide' : creates ? 'create' : 'call',
    callType: ends || creates ? null : type,
    to: creates && error ? null : frame.to,
    value: ends ? frame.value : ((type === 'delegatecall' ? parent?.value : frame.value) ?? '0x0'),
    input: ends ? null : (frame.input ?? '0x'),
    output: returned ? (frame.output ?? '0x') : null,
    gas: ends ? null : frame.gas,
    gasUsed: returned ? frame.gasUsed : null,
    transactionHash: hash,
    transactionIndex: index,
    traceIndex: place.traceIndex,
    traceAddress: place.traceAddress,
    subtraces: place.subtraces,
  };
}

/** The objects of the lake's `traces` table for one transaction, in the order of execution. */
export function flatten(root: Frame, transaction: Traced): Raw[] {
  checkRoot(root, transaction);
  const rows: Raw[] = [];
  const visit = (frame: Frame, parent: Raw | undefined, traceAddress: string, depth: number): void => {
    const all = frame.calls ?? [];
    if (!Array.isArray(all) || !all.every(isObject)) throw new Misfit('a trace has a malformed list of calls');
    if (depth > DEPTH_MAX) throw new Misfit('its calls nest deeper than the EVM allows');
    const calls = all.filter((call) => !isFreePrecompileCall(call));
    const row = rowOf(frame, parent, transaction, { traceIndex: rows.length, traceAddress, subtraces: calls.length });
    rows.push(row);
    for (const [index, call] of calls.entries()) {
      visit(call, row, parent ? `${traceAddress},${index}` : String(index), depth + 1);
    }
  };
  // A transaction that failed before its first call, as a deposit may, has a frame with nothing in it.
  const ran = lower(root.type) === 'stop' ? { ...ownFrame(transaction), error: root.error } : root;
  visit(!ran.error && transaction.succeeded === false ? { ...ran, error: 'Failed' } : ran, undefined, '', 0);
  // Clients differ on whether the first call's gas includes what the transaction itself costs.
  Object.assign(rows[0] as Raw, { gas: transaction.gas, gasUsed: transaction.gasUsed });
  return rows;
}

/** For a transaction that ran no code. */
export const ownFrame = ({ from, to, value }: Traced): Frame => ({ type: to ? 'call' : 'create', from, to, value });
