import { createHash } from 'node:crypto';
import { BIGINT, BLOB, blobValue, type DuckDBBlobValue, VARCHAR } from '@duckdb/node-api';
import { toText } from '../expressions/exact.ts';
import { isWide } from '../expressions/types.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { chosen, type FunctionTable, inScript } from './forms.ts';
import { expand } from './template.ts';

const BASE58 = '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz';
const BASE36 = '0123456789abcdefghijklmnopqrstuvwxyz';
/** Reading a number takes time that grows with the square of its length. */
const DIGITS_MAX = 4096;

function readDigits(digits: string, alphabet: string): bigint | null {
  if (digits.length > DIGITS_MAX) throw new Error(`a number has more than ${DIGITS_MAX} digits`);
  const values = [...digits].map((digit) => alphabet.indexOf(digit));
  const base = BigInt(alphabet.length);
  return values.includes(-1) ? null : values.reduce((sum, value) => sum * base + BigInt(value), 0n);
}

const convertBase = inScript({
  name: '_cm_convert_base',
  parameters: [VARCHAR, BIGINT, BIGINT],
  compute(text: string, from: bigint, to: bigint) {
    const [, sign, digits] = /^([+-]?)(\w+)$/.exec(text.toLowerCase()) ?? [];
    if (!digits || [from, to].some((base) => base < 2n || base > 36n)) return null;
    const isHex = from === 16n && digits.length <= DIGITS_MAX && /^[0-9a-f]+$/.test(digits);
    const number = isHex ? BigInt(`0x${digits}`) : readDigits(digits, BASE36.slice(0, Number(from)));
    return number === null ? null : (sign === '-' ? -number : number).toString(Number(to));
  },
});

const fromBase58 = inScript({
  name: '_cm_from_base58',
  returns: BLOB,
  compute(text: string) {
    const number = readDigits(text, BASE58);
    if (number === null) return null;
    const hex = number === 0n ? '' : number.toString(16);
    const zeros = '00'.repeat(text.length - text.replace(/^1+/, '').length);
    return blobValue(Buffer.from(zeros + (hex.length % 2 ? '0' : '') + hex, 'hex'));
  },
});

const digestInScript = inScript({
  name: '_cm_digest',
  parameters: [BLOB, VARCHAR],
  compute: ({ bytes }: DuckDBBlobValue, algorithm: string) => createHash(algorithm).update(bytes).digest('hex'),
});

const ALGORITHMS = ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'];
const NATIVE_ALGORITHMS = ['md5', 'sha1', 'sha256'];

async function digest(algorithm: string, input: Value, as: 'hex' | 'bytes', binder: Binder): Promise<Value> {
  const bytes = input.type.typeId === BLOB.typeId ? input : await expand('encode(a)', [input], binder);
  const hex = NATIVE_ALGORITHMS.includes(algorithm)
    ? await expand(`${algorithm}(a)`, [bytes], binder)
    : digestInScript([bytes, await expand(`'${algorithm}'`, [], binder)], binder);
  return as === 'hex' ? hex : expand('unhex(a)', [hex], binder);
}

const digestsOf = (kind: string): FunctionTable => ({
  ...Object.fromEntries(
    ALGORITHMS.slice(2).map((name): [string, FunctionTable[string]] => [
      `${name}(${kind})`,
      {
        mirror: ([input], binder) => digest(name, input, 'hex', binder),
        turbo: ([input], binder) => digest(name, input, 'bytes', binder),
      },
    ]),
  ),
  [`digest(${kind}, literal)`]: ([input, name], binder) =>
    digest(chosen('algorithm', name, Object.fromEntries(ALGORITHMS.map((one) => [one, one]))), input, 'bytes', binder),
});

const WHOLE_HEX = /^0x([0-9a-fA-F]{2})*$/;
const UTF8 = { 'utf-8': 'a', utf8: 'a' };
const ENCODINGS = { hex: 'lower(hex(a))', base64: "rtrim(base64(a), '=')" };
const DECODINGS = { hex: 'unhex(a)', base64: "from_base64(a || repeat('=', -length(a) & 3))" };

export const BYTES: FunctionTable = {
  'hex(whole)': {
    mirror: async ([number], binder) => expand('upper(a)', [await toHex(number, binder)], binder),
    turbo: ([number], binder) => toHex(number, binder),
  },
  'hex(text)': 'hex(a)',
  'hex(bytes)': 'hex(a)',
  'to_hex(whole)': ([number], binder) => toHex(number, binder),
  'bin(int)': { mirror: 'bin(a::BIGINT)', turbo: "if(a < 0, '-', '') || bin(abs(a))" },
  'unhex(text)': 'try(unhex(a))',
  'to_base64(text)': 'base64(encode(a))',
  'to_base64(bytes)': 'base64(a)',
  'from_base64(text)': 'decode(from_base64(a))',
  'encode(text, literal)': async ([input, form], binder) =>
    expand(chosen('encoding', form, { ...ENCODINGS, ...UTF8 }), [await expand('encode(a)', [input], binder)], binder),
  'encode(bytes, literal)': ([input, form], binder) => expand(chosen('encoding', form, ENCODINGS), [input], binder),
  'decode(text, literal)': ([input, form], binder) => expand(chosen('encoding', form, DECODINGS), [input], binder),
  'decode(bytes, literal)': ([input, form], binder) =>
    expand(`decode(${chosen('encoding', form, UTF8)})`, [input], binder),
  ...digestsOf('text'),
  ...digestsOf('bytes'),
  'sha2(text, int)': ([input, bits], binder) =>
    digest(
      chosen('length', bits, { 224: 'sha224', 256: 'sha256', 384: 'sha384', 512: 'sha512' }),
      input,
      'hex',
      binder,
    ),

  async '_gs_keccak256(text)'(operands, binder) {
    const { hexOf, keccak } = await import('../../chain/proof/keccak.ts');
    const hash = (input: string, form?: 'hex') => hexOf(keccak(Buffer.from(input, form)));
    const compute = (text: string) =>
      text.startsWith('0x') ? (WHOLE_HEX.test(text) ? hash(text.slice(2), 'hex') : null) : hash(text);
    return { ...inScript({ name: '_cm_keccak256', compute })(operands, binder), hex: 'all' };
  },
  async '_gs_xxhash|xxhash(text)'(operands, binder) {
    const hasher = await (await import('hash-wasm')).createXXHash128();
    return inScript({ name: '_cm_xxhash', compute: (text: string) => hasher.init().update(text).digest() })(
      operands,
      binder,
    );
  },
  '_gs_conv_base(text, int, int)': convertBase,
  '_gs_conv_base(text, text, text)': async ([digits, ...bases], binder) =>
    convertBase(
      [digits, ...(await Promise.all(bases.map((base) => expand('TRY_CAST(a AS BIGINT)', [base], binder))))],
      binder,
    ),
  '_gs_hex_to_byte(text)':
    "CASE WHEN regexp_full_match(a, '(?i)(0x)?([0-9a-f]{2})*') THEN unhex(if(lower(a) ^@ '0x', a[3:], a)) ELSE ''::BLOB END",
  '_gs_byte_to_hex(bytes)': 'lower(hex(a))',
  '_gs_from_base58(text)': fromBase58,
  'reverse_bytes32(bytes)': `CASE WHEN octet_length(a) <> 32 THEN error('reverse_bytes32 takes 32 bytes')
    ELSE unhex(array_to_string(list_reverse(regexp_extract_all(hex(a), '..')), '')) END`,
};

/** A negative number of up to 64 bits comes out in two's complement, and a wider one with its sign. */
async function toHex(number: Value, binder: Binder): Promise<Value> {
  if (!isWide(number.type)) return expand('lower(hex(a::BIGINT))', [number], binder);
  const bases = [await expand('10', [], binder), await expand('16', [], binder)];
  return convertBase([toText(number), ...bases], binder);
}
