import { sumOf } from '../../base/lists.ts';
import { expand } from '../functions/template.ts';
import { PRESENCE, type Step, withParts } from '../parts.ts';
import { Refusal } from '../refusal.ts';
import type { Binder, Value } from '../value.ts';
import { type Entry, entriesOf } from './abi.ts';
import { defineDecoders } from './decoder.ts';
import { type Located, locate, locateInLog } from './layout.ts';
import { holdsString, isWord } from './types.ts';

/*
 * The SQL here is templates for `expand`. `a` and `b` are the call's two texts, and `c` is the label of the first
 * layout that they fit. Every part of the result is a CASE over `c`, and only the parts that are read are computed.
 */

/** One way that a row may be encoded. */
interface Layout {
  name: string;
  fits: string;
  /** For each list of the result. A list is NULL unless its `when` holds. */
  lists: { values: Located[]; when?: string }[];
}

/** What tells a log's decoding from a call's. */
interface Decoding {
  entries: 'event' | 'function';
  /** The result's field for the entry's name, and then its fields for the lists. */
  fields: [string, ...string[]];
  layoutOf(entry: Entry): Layout;
}

/** A topic and the comma after it. */
const TOPIC_STRIDE = 67;
const PARAMETERS_MAX = 2000;

export const LOGS: Decoding = {
  entries: 'event',
  fields: ['event_signature', 'event_params'],
  layoutOf(event) {
    const { encoded, values, topics } = locateInLog(event, (position) => ['a', position * TOPIC_STRIDE + 2], 'b');
    const isOwn = `starts_with(a, '${event.selector}') AND strlen(a) = ${topics * TOPIC_STRIDE - 1}`;
    return { name: event.name, fits: encoded.fits(isOwn), lists: [{ values }] };
  },
};

export const CALLS: Decoding = {
  entries: 'function',
  fields: ['function', 'decoded_inputs', 'decoded_outputs'],
  layoutOf({ name, selector, inputs, outputs }) {
    const [given, returned] = [locate(inputs, 'a', selector.length), locate(outputs, 'b', 2)];
    // What a revert returns is four bytes and then whole words.
    const when = returned.encoded.fits('strlen(b) % 64 <> 10');
    return { name, fits: given.encoded.fits(`starts_with(a, '${selector}')`), lists: [given, { ...returned, when }] };
  },
};

const asText = (value: Located): string => (isWord(value.type) ? `(${value.sql('text')})::VARCHAR` : value.sql('text'));

const provided = (when: string | undefined, sql: string): string => (when ? `CASE WHEN ${when} THEN ${sql} END` : sql);

const listSql = ({ values, when }: Layout['lists'][number]): string =>
  provided(when, `list_value(${values.map(asText).join(', ')})::VARCHAR[]`);

const hexOf = (values: readonly Located[]): Value['hex'] =>
  values.some(({ type }) => holdsString(type)) ? 'some' : 'all';

/** Its name, with a number after it where an earlier layout has that name too. */
const labelOf = ({ name }: Layout, index: number, all: readonly Layout[]): string =>
  all.findIndex((other) => other.name === name) === index ? name : `${name} ${index}`;

/** A NULL that pushdown cannot see through, since an ABI that is not at hand may yet match anything. */
const nothing = (type: string): string => `TRY_CAST(nullif(a, a) AS ${type})`;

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
    // Some of Turbo's pages call the first field so.
    const place = step === 'name' ? 0 : this.#fields.indexOf(String(step));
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
        return values[index] && provided(when, asText(values[index]));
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
  if (sumOf(entries, ({ inputs, outputs }) => inputs.length + outputs.length) > PARAMETERS_MAX) {
    throw new Refusal(
      `The ABI's ${decoding.entries}s have more than ${PARAMETERS_MAX} parameters.`,
      'Keep those that you need.',
    );
  }
  defineDecoders(binder.engine);
  const layouts = entries.map(decoding.layoutOf);
  const bytes = '0x[0-9a-f]*';
  const [first, second] = texts as [Value, Value];
  const inputs = [
    await checked(first, decoding === LOGS ? '0x[0-9a-f]{64}(,0x[0-9a-f]{64})*' : bytes, binder),
    await checked(second, bytes, binder),
  ];
  const arms = layouts.map((own, index) => `WHEN ${own.fits} THEN '${labelOf(own, index, layouts)}'`);
  const layout = await expand(arms.length > 0 ? `CASE ${arms.join(' ')} END` : nothing('VARCHAR'), inputs, binder);
  return new Decoded(decoding, layouts, binder).whole([...inputs, layout]);
}
