import type { Entry } from './abi.ts';
import type { Style } from './decoder.ts';
import type { Reader } from './large-abi.ts';
import { type Located, locate, locateInLog } from './layout.ts';

/** One way that a row may be encoded. In its SQL, `a` and `b` are the row's two texts. */
export interface Layout {
  name: string;
  fits: string;
  /** For each list of the result. A list is NULL unless its `when` holds. */
  lists: { values: Located[]; when?: string }[];
}

/** What tells a log's decoding from a call's. */
export interface Decoding {
  entries: 'event' | 'function';
  /** The result's field for the entry's name, and then its fields for the lists. */
  fields: [string, ...string[]];
  layoutOf(entry: Entry): Layout;
  /** The same in JavaScript. */
  readerOf(entry: Entry): Reader;
}

/** A topic and the comma after it. */
const TOPIC_STRIDE = 67;
/** What a revert returns is `0x` and four bytes, and then whole words. */
const REVERT_START = 10;

/** Reads values from `hex`, or those that are indexed from `topics`. It answers null unless all are there. */
function listReader(values: readonly Located[], style: Style): (hex: string, topics?: string) => string[] | null {
  const readers = values.map(({ reader, topic }) => ({ read: reader(style), topic }));
  return (hex, topics = '') => {
    const list = readers.map(({ read, topic }) => read(topic ? topics : hex));
    return list.every((text) => text !== null) ? list : null;
  };
}

function inLog(event: Entry) {
  const found = locateInLog(event, (position) => ['a', position * TOPIC_STRIDE + 2], 'b');
  return { ...found, topicsLength: found.topics * TOPIC_STRIDE - 1 };
}

export const LOGS: Decoding = {
  entries: 'event',
  fields: ['event_signature', 'event_params'],
  layoutOf(event) {
    const { encoded, values, topicsLength } = inLog(event);
    const isOwn = `starts_with(a, '${event.selector}') AND strlen(a) = ${topicsLength}`;
    return { name: event.name, fits: encoded.fits(isOwn), lists: [{ values }] };
  },
  readerOf(event) {
    const { values, topicsLength } = inLog(event);
    const [check, read] = [listReader(values, 'check'), listReader(values, 'text')];
    return {
      name: event.name,
      selector: event.selector,
      fits: (topics, data) => topics.length === topicsLength && check(data, topics) !== null,
      lists: [(topics, data) => read(data, topics)],
    };
  },
};

const inCall = ({ selector, inputs, outputs }: Entry) =>
  [locate(inputs, 'a', selector.length), locate(outputs, 'b', 2)] as const;

export const CALLS: Decoding = {
  entries: 'function',
  fields: ['function', 'decoded_inputs', 'decoded_outputs'],
  layoutOf(entry) {
    const [given, returned] = inCall(entry);
    const when = returned.encoded.fits(`strlen(b) % 64 <> ${REVERT_START}`);
    const fits = given.encoded.fits(`starts_with(a, '${entry.selector}')`);
    return { name: entry.name, fits, lists: [given, { ...returned, when }] };
  },
  readerOf(entry) {
    const [given, returned] = inCall(entry);
    const [check, inputs] = [listReader(given.values, 'check'), listReader(given.values, 'text')];
    const outputs = listReader(returned.values, 'text');
    return {
      name: entry.name,
      selector: entry.selector,
      fits: (input) => check(input) !== null,
      lists: [
        (input) => inputs(input),
        (_, output) => (output === '' || output.length % 64 === REVERT_START ? null : outputs(output)),
      ],
    };
  },
};
