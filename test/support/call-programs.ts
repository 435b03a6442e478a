/** Small EVM programs, as hex, that between them make every kind of trace. */
const CALL_OPCODES = { call: 'f1', callcode: 'f2', delegatecall: 'f4', staticcall: 'fa' };

const byte = (number) => number.toString(16).padStart(2, '0');
const push = (hex) => `${byte(0x5f + hex.length / 2)}${hex}`;
export const at = (number) => `0x${number.toString(16).padStart(40, '0')}`;

/** With no input, and with at most 200,000 gas. */
const calling = (kind, address, value = '00') =>
  `5f5f5f5f${kind.startsWith('call') ? push(value) : ''}${push(address.slice(2))}${push('030d40')}${CALL_OPCODES[kind]}50`;

/** `code` has at most 32 bytes. */
const creating = (code, { salted = false } = {}) =>
  `${push(code)}5f52${salted ? '43' : ''}${push(byte(code.length / 2))}${push(byte(32 - code.length / 2))}${push('02')}${salted ? 'f5' : 'f0'}50`;

const RETURNS = '602a5f5260205ff3';
const REVERTS = '602a5f5260205ffd';
const [returns, reverts, loops, invalid, jumps, underflows, stores, undoes, dies] = Array.from(
  { length: 9 },
  (_, index) => at(0xc0de00 + index),
);
export const [EVERYTHING, RECURSES, FAILS, PAYEE] = [at(0xc0de10), at(0xc0de11), undoes, at(0xc0deff)];
export const DEPLOYS = `0x${RETURNS}`;

export const PROGRAMS = {
  [returns]: RETURNS,
  [reverts]: REVERTS,
  [loops]: '5b5f56',
  [invalid]: 'fe',
  [jumps]: '5f56',
  [underflows]: '50',
  [stores]: '5f5f55',
  [undoes]: calling('call', returns, '01') + REVERTS,
  [dies]: `${push(PAYEE.slice(2))}ff`,
  [EVERYTHING]: [
    calling('staticcall', at(4)),
    ...Object.keys(CALL_OPCODES).map((kind) => calling(kind, returns, '03')),
    calling('call', at(2), '05'),
    ...[reverts, loops, invalid, jumps, underflows, undoes].map((address) => calling('call', address)),
    calling('staticcall', stores),
    calling('call', PAYEE, 'ff'.repeat(20)),
    creating(RETURNS),
    creating(RETURNS, { salted: true }),
    creating(REVERTS),
    calling('call', dies, '07'),
  ].join(''),
  // Calls itself with all its gas, until the EVM allows no deeper call.
  [RECURSES]: '5f5f5f5f5f305af1',
};

/** Runs its input as the code of a library, so that one address can emit any log. */
export const EMITS = '0x365f5f37365f5ff05f5f5f5f845af4';

/** The input that makes `EMITS` emit a log: code that deploys the code that emits it. */
export function emitting({ topics, data }) {
  const sizeOf = (hex) => push((hex.length / 2).toString(16).padStart(4, '0'));
  /** Copies `tail`, which follows the code, to memory, and ends with its size and offset on the stack. */
  const withTail = (before, after, tail) => `${before}${sizeOf(tail)}808038035f395f${after}00${tail}`;
  const pushed = topics.toReversed().map((topic) => push(topic.slice(2)));
  return `0x${withTail('', 'f3', withTail(pushed.join(''), byte(0xa0 + topics.length), data.slice(2)))}`;
}
