import type { Dataset, DatasetColumn } from '../../datasets/dataset.ts';
import { ADDRESS, LOG_ID, logs } from '../../datasets/logs.ts';
import { PLACE } from '../../datasets/transfers.ts';
import type { EventSelection } from '../../definition/definition.ts';
import { shown } from '../../definition/redact.ts';
import { didYouMean } from '../../definition/values.ts';
import type { ColumnType } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import type { Binder } from '../expressions/value.ts';
import { UNFETCHED } from '../functions/decoding.ts';
import { inDefinition, Refusal } from '../refusal.ts';
import { type Entry, entriesOf } from './abi.ts';
import { defineDecoders } from './decoder.ts';
import { type Located, locateInLog } from './layout.ts';
import { type AbiType, distinctNames, holdsString, isWord, type Parameter } from './types.ts';
import { isInline } from './uses.ts';
import { columnTypeOfWord } from './word-sql.ts';

function columnTypeOf(type: AbiType): ColumnType {
  if (isWord(type)) return columnTypeOfWord(type);
  if (type.kind === 'array') return { kind: 'list', item: columnTypeOf(type.item) };
  if (type.kind !== 'tuple') return { kind: 'text' };
  const names = distinctNames(type.fields);
  return {
    kind: 'struct',
    fields: type.fields.map((field, index) => ({ name: names[index] as string, type: columnTypeOf(field.type) })),
  };
}

const SCALARS: Partial<Record<ColumnType['kind'], string>> = { boolean: 'BOOLEAN', int64: 'BIGINT', wide: 'BIGNUM' };

function sqlTypeOf(type: ColumnType, scalars: typeof SCALARS): string {
  if (type.kind === 'list') return `${sqlTypeOf(type.item, scalars)}[]`;
  if (type.kind !== 'struct') return scalars[type.kind] ?? 'VARCHAR';
  return `STRUCT(${type.fields.map((field) => `${quoteName(field.name)} ${sqlTypeOf(field.type, scalars)}`).join(', ')})`;
}

function columnOf(name: string, value: Located): DatasetColumn {
  const type = columnTypeOf(value.type);
  const isNested = type.kind === 'list' || type.kind === 'struct';
  return {
    name,
    type,
    // Numbers are read as text first, since JSON's own would be rounded.
    sql: isNested
      ? `${value.sql('json')}::JSON::${sqlTypeOf(type, {})}::${sqlTypeOf(type, SCALARS)}`
      : value.sql('text'),
    ...(holdsString(value.type) && { hasCapitals: true }),
    ...(value.type.kind === 'address' && { isAddress: true }),
    ...(value.topic && value.type.kind === 'address' && { meaning: { addressInTopic: value.topic } }),
  };
}

function parameterText({ type, indexed, name }: Parameter): string {
  const spelled = (inner: AbiType): string => {
    if (inner.kind === 'array') return `${spelled(inner.item)}[${inner.length ?? ''}]`;
    return inner.kind === 'tuple' ? `(${inner.fields.map(parameterText).join(', ')})` : inner.name;
  };
  return [spelled(type), indexed && 'indexed', name].filter(Boolean).join(' ');
}

/** As Solidity declares it, which is all that decoding needs. */
export const declarationOf = ({ name, inputs }: Entry): string =>
  `${name}(${inputs.map((input, index) => parameterText({ ...input, name: input.name || `param_${index + 1}` })).join(', ')})`;

const listing = (events: readonly Entry[]): string =>
  `Its events are ${[...new Set(events.map(({ name }) => name))].join(', ')}.`;

/** The events that have a name or a signature. There is at least one. */
export function eventsNamed(events: readonly Entry[], wanted: string): Entry[] {
  const declared = wanted.includes('(') ? entriesOf(wanted, 'event')[0]?.signature : undefined;
  const found = events.filter(({ name, signature }) => name === wanted.trim() || signature === declared);
  if (found.length > 0) return found;
  throw new Refusal(
    `The ABI has no event ${shown(wanted)}.`,
    didYouMean(
      wanted,
      events.map(({ name }) => name),
    ) ?? listing(events),
  );
}

/** `Transfer(address,address,uint256)` would read as an event that indexes nothing, and so find no log. */
function namesParameters(signature: string): boolean {
  const inputs = signature.includes('(') ? entriesOf(signature, 'event')[0]?.inputs : undefined;
  return inputs !== undefined && (inputs.length === 0 || inputs.some(({ name, indexed }) => name || indexed));
}

/** With no ABI, `wanted` is a whole declaration. */
function findEvent(abi: string | null, wanted: string | null): Entry {
  if (abi === null && !namesParameters(wanted ?? '')) {
    const hint =
      'Give an abi too, or the whole signature: Transfer(address indexed from, address indexed to, uint256 value).';
    throw new Refusal(
      `${shown(wanted ?? '')} does not say what the event's parameters are called, and which are indexed.`,
      hint,
    );
  }
  const events = entriesOf(abi ?? (wanted as string), 'event');
  const [found, ...others] = abi === null || wanted === null ? events : eventsNamed(events, wanted);
  if (found && others.length === 0) return found;
  if (wanted === null)
    throw new Refusal('The ABI has several events.', `Name one with the key event. ${listing(events)}`);
  const choices = [found as Entry, ...others].map(declarationOf).join(' or ');
  throw new Refusal('Several events are meant.', `Leave out abi, and set event to ${choices}.`);
}

/** The logs of one event, with a typed column for each of its parameters. */
function eventDataset(event: Entry, addresses: readonly string[] | null): Dataset {
  const { encoded, values, topics } = locateInLog(event, (position) => [`topic${position}`, 2], 'data');
  // A string that is not UTF-8 is mended, so its own bytes have to stay within reach.
  const raw = values.some(({ type }) => holdsString(type)) ? logs.columns.filter(({ name }) => name === 'data') : [];
  const common = [ADDRESS, ...PLACE, ...raw];
  const names = distinctNames(
    event.inputs,
    [LOG_ID, ...common].map(({ name }) => name),
  );
  const isOwn = [
    `topic0 = '${event.selector}'`,
    ...(addresses ? [`address IN (${addresses.map(quoteText).join(', ')})`] : []),
  ].join(' AND ');
  const hasTopics = `strlen(topic${topics - 1}) = 66${topics < 4 ? ` AND topic${topics} IS NULL` : ''}`;
  const fits = encoded.fits(`topic0 = '${event.selector}' AND ${hasTopics}`);
  return {
    ...logs,
    logFilter: { addresses, topics: [[event.selector]] },
    where: `${isOwn} AND ${fits}`,
    misfit: `${isOwn} AND (${fits}) IS NOT TRUE`,
    columns: [LOG_ID, ...values.map((value, index) => columnOf(names[index] as string, value)), ...common],
  };
}

export function planEventSource(
  source: string,
  { name, abi, addresses }: EventSelection,
  binder: Binder,
): Promise<Dataset> {
  return inDefinition(['sources', source, name === null ? 'abi' : 'event'], '', async () => {
    const text = abi === null || isInline(abi) ? abi : (binder.abis.get(abi) ?? UNFETCHED);
    if (text === UNFETCHED)
      throw new Refusal("The ABI's file is not at hand.", "Give the event's signature in its place.");
    defineDecoders(binder.engine);
    return eventDataset(findEvent(text, name), addresses);
  });
}
