import { sumOf } from '../../base/lists.ts';
import { PRESENCE, type Step, withParts } from '../expressions/parts.ts';
import type { Binder, Value } from '../expressions/value.ts';
import { expand } from '../functions/template.ts';
import { type Entry, entriesOf } from './abi.ts';
import { defineDecoders } from './decoder.ts';
import type { Decoding, Layout } from './decodings.ts';
import { defineReaders, NAME_FUNCTION, SELECTOR_START } from './large-abi.ts';
import { type AbiType, holdsString, isWord } from './types.ts';

/*
 * The SQL here is templates for `expand`. `a` and `b` are the call's two texts, and `c` is the label of the first
 * layout that they fit. Every part of the result is a CASE over `c`, and only the parts that are read are computed.
 */

/** For each unit of `weightOf`, DuckDB spends over half a millisecond of each batch on planning. */
const NATIVE_WEIGHT_MAX = 100;

const provided = (when: string | undefined, sql: string): string => (when ? `CASE WHEN ${when} THEN ${sql} END` : sql);

const listSql = ({ values, when }: Layout['lists'][number]): string =>
  provided(when, `list_value(${values.map((value) => value.text()).join(', ')})::VARCHAR[]`);

const hexOf = (values: readonly { type: AbiType }[]): Value['hex'] =>
  values.some(({ type }) => holdsString(type)) ? 'some' : 'all';

/** Its name, with a number after it where an earlier layout has that name too. */
const labelOf = ({ name }: Layout, index: number, all: readonly Layout[]): string =>
  all.findIndex((other) => other.name === name) === index ? name : `${name} ${index}`;

/** A NULL that pushdown cannot see through, since an ABI that is not at hand may yet match anything. */
const nothing = (type: string): string => `TRY_CAST(nullif(a, a) AS ${type})`;

/** Some of Turbo's pages call the first field `name`. */
const placeOf = (step: Step, fields: Decoding['fields']): number =>
  step === 'name' ? 0 : fields.indexOf(String(step));

/** The struct that a call gives, which can also give each of its parts alone. */
class Decoded {
  readonly #fields: Decoding['fields'];
  readonly #layouts: readonly Layout[];
  readonly #labels: readonly string[];
  readonly #binder: Binder;

  constructor({ fields }: Decoding, layouts: readonly Layout[], binder: Binder) {
    this.#fields = fields;
    this.#layouts = layouts;
    this.#labels = layouts.map(labelOf);
    this.#binder = binder;
  }

  async whole(inputs: Value[]): Promise<Value> {
    const [nameField, ...listFields] = this.#fields;
    const type = `STRUCT("${nameField}" VARCHAR, ${listFields.map((field) => `${field} VARCHAR[]`).join(', ')})`;
    const struct = ({ name, lists }: Layout): string =>
      `struct_pack("${nameField}" := '${name}', ${lists.map((list, index) => `${listFields[index]} := ${listSql(list)}`).join(', ')})`;
    const pick = (step: Step, carried: Value[]): Promise<Value> | undefined => this.#member(step, carried);
    return withParts({ ...(await this.#choose(struct, type, inputs)), hex: 'some' }, { inputs, pick });
  }

  #member(step: Step, inputs: Value[]): Promise<Value> | undefined {
    if (step === PRESENCE) return Promise.resolve(inputs[2] as Value);
    const place = placeOf(step, this.#fields);
    if (place === 0) return this.#name(inputs);
    return place > 0 ? this.#list(place - 1, inputs) : undefined;
  }

  #name(inputs: Value[]): Promise<Value> {
    const arms = this.#layouts.flatMap(({ name }, index) =>
      this.#labels[index] === name ? [] : `WHEN c = '${this.#labels[index]}' THEN '${name}'`,
    );
    return expand(arms.length > 0 ? `CASE ${arms.join(' ')} ELSE c END` : 'c', inputs, this.#binder);
  }

  async #list(place: number, inputs: Value[]): Promise<Value> {
    const listOf = ({ lists }: Layout) => lists[place] as Layout['lists'][number];
    const item = async (index: number, carried: Value[]): Promise<Value> => {
      const own = (layout: Layout): string | undefined => {
        const { values, when } = listOf(layout);
        return values[index] && provided(when, values[index].text());
      };
      const hex = hexOf(this.#layouts.flatMap((layout) => listOf(layout).values[index] ?? []));
      return { ...(await this.#choose(own, 'VARCHAR', carried)), hex };
    };
    const list = await this.#choose((layout) => listSql(listOf(layout)), 'VARCHAR[]', inputs);
    const pick = (step: Step, carried: Value[]) =>
      typeof step === 'number' && step > 0 ? item(step - 1, carried) : undefined;
    return withParts(
      { ...list, hex: hexOf(this.#layouts.flatMap((layout) => listOf(layout).values)) },
      { inputs, pick },
    );
  }

  #choose(sqlOf: (layout: Layout) => string | undefined, type: string, inputs: Value[]): Promise<Value> {
    const arms = this.#layouts.flatMap((layout, index) => {
      const sql = sqlOf(layout);
      return sql ? `WHEN c = '${this.#labels[index]}' THEN ${sql}` : [];
    });
    return expand(arms.length > 0 ? `CASE ${arms.join(' ')} END` : nothing(type), inputs, this.#binder);
  }
}

const weightOf = ({ inputs, outputs }: Entry): number =>
  1 + sumOf([...inputs, ...outputs], ({ type }) => (isWord(type) ? 1 : 4));

/** The same struct from SQL that does not grow with the ABI, but for the selectors that spare other rows a call. */
async function decodeInScript(decoding: Decoding, entries: Entry[], texts: Value[], binder: Binder): Promise<Value> {
  const { fields } = decoding;
  const key = defineReaders(binder.engine, JSON.stringify(entries), entries.map(decoding.readerOf));
  const starts = entries.map(({ selector }) => selector.slice(2, SELECTOR_START)).join(' ');
  const ifKnown = (sql: string): Promise<Value> =>
    expand(`CASE WHEN contains('${starts}', substr(a, 3, ${SELECTOR_START - 2})) THEN ${sql} END`, texts, binder);
  // A call with no output still has its inputs.
  const given = `'${key}', a, ${decoding.entries === 'event' ? 'b' : "coalesce(b, '')"}`;
  const members = [await ifKnown(`${NAME_FUNCTION}(${given})`)];
  for (let place = 0; place < fields.length - 1; place++)
    members.push(await ifKnown(`_cm_abi_list(${given}, '${place}')::JSON::VARCHAR[]`));
  const pack = `struct_pack(${fields.map((field, place) => `"${field}" := ${'abc'[place]}`).join(', ')})`;
  const whole = await expand(`CASE WHEN a IS NOT NULL THEN ${pack} END`, members, binder);
  const hex = hexOf(entries.flatMap(({ inputs, outputs }) => [...inputs, ...outputs]));
  const pick = (step: Step, carried: Value[]): Promise<Value> | undefined => {
    const place = step === PRESENCE ? 0 : placeOf(step, fields);
    const member = carried[place];
    return member && Promise.resolve(place === 0 ? member : { ...member, hex });
  };
  return withParts({ ...whole, hex: 'some' }, { inputs: members, pick });
}

/** A dataset's column is lowercase hex as it stands. Any other text that is not hex decodes to nothing. */
function checked(text: Value, pattern: string, binder: Binder): Value | Promise<Value> {
  if (text.hex === 'all' && text.node.class === 'COLUMN_REF') return text;
  return expand(`CASE WHEN regexp_full_match(lower(a), '${pattern}') THEN lower(a) END`, [text], binder);
}

/** `abi` is null where it is not at hand, as for `validate`. The result's type does not depend on it. */
export async function decodeCall(
  decoding: Decoding,
  abi: string | null,
  texts: Value[],
  binder: Binder,
): Promise<Value> {
  const entries = abi === null ? [] : entriesOf(abi, decoding.entries);
  const bytes = '0x[0-9a-f]*';
  const [first, second] = texts as [Value, Value];
  const inputs = [
    await checked(first, decoding.entries === 'event' ? '0x[0-9a-f]{64}(,0x[0-9a-f]{64})*' : bytes, binder),
    await checked(second, bytes, binder),
  ];
  if (sumOf(entries, weightOf) > NATIVE_WEIGHT_MAX) return decodeInScript(decoding, entries, inputs, binder);
  defineDecoders(binder.engine);
  const layouts = entries.map(decoding.layoutOf);
  const arms = layouts.map((own, index) => `WHEN ${own.fits} THEN '${labelOf(own, index, layouts)}'`);
  const layout = await expand(arms.length > 0 ? `CASE ${arms.join(' ')} END` : nothing('VARCHAR'), inputs, binder);
  return new Decoded(decoding, layouts, binder).whole([...inputs, layout]);
}
