import { ALL_LOGS, intersect, type LogFilter, unite } from '../chain/log-filter.ts';
import type { Dataset, DatasetColumn, Meaning } from '../datasets/dataset.ts';
import type { Engine } from '../engine/engine.ts';
import { wholeNumber } from '../engine/numbers.ts';
import { printExpression } from './syntax.ts';
import { argumentsOf, type Cast, childrenOf, type Expression, isCallOf } from './tree.ts';

/** At least the logs and blocks for which a condition can be true. */
export interface Reach {
  logs: LogFilter;
  from: number;
  to: number;
}

export const EVERYTHING: Reach = { logs: ALL_LOGS, from: 0, to: Infinity };
const NO_LOGS: Reach = { ...EVERYTHING, logs: { addresses: [], topics: [] } };

const ADDRESS = /^0x[0-9a-f]{40}$/;
const TOPIC = /^0x[0-9a-f]{64}$/;
const TOPIC_LENGTH = 66;
const TOPICS_MAX = 4;

export const both = (a: Reach, b: Reach): Reach => ({
  logs: intersect(a.logs, b.logs),
  from: Math.max(a.from, b.from),
  to: Math.min(a.to, b.to),
});

const either = (a: Reach, b: Reach): Reach => ({
  logs: unite(a.logs, b.logs),
  from: Math.min(a.from, b.from),
  to: Math.max(a.to, b.to),
});

/** By halves, since each merge copies its lists. */
export function merged(reaches: readonly Reach[], merge: (a: Reach, b: Reach) => Reach): Reach {
  if (reaches.length <= 1) return reaches[0] ?? EVERYTHING;
  const half = reaches.length >> 1;
  return merge(merged(reaches.slice(0, half), merge), merged(reaches.slice(half), merge));
}

const withTopics = (topics: LogFilter['topics']): Reach => ({ ...EVERYTHING, logs: { addresses: null, topics } });

/** The whole topics that a value of `topics`, or a LIKE pattern for it, starts with. */
function leadingTopics(pattern: string): Reach {
  const topics: string[][] = [];
  for (const part of pattern.split(',', TOPICS_MAX)) {
    const topic = part.slice(0, TOPIC_LENGTH);
    if (TOPIC.test(topic)) topics.push([topic]);
    if (!TOPIC.test(part)) break;
  }
  return withTopics(topics);
}

/** Which ends a comparison with the column on its left sets, and whether it includes the constant. */
const BOUNDS: Record<string, { mirror: string; from?: 'at' | 'past'; to?: 'at' | 'past' }> = {
  COMPARE_EQUAL: { mirror: 'COMPARE_EQUAL', from: 'at', to: 'at' },
  COMPARE_GREATERTHAN: { mirror: 'COMPARE_LESSTHAN', from: 'past' },
  COMPARE_GREATERTHANOREQUALTO: { mirror: 'COMPARE_LESSTHANOREQUALTO', from: 'at' },
  COMPARE_LESSTHAN: { mirror: 'COMPARE_GREATERTHAN', to: 'past' },
  COMPARE_LESSTHANOREQUALTO: { mirror: 'COMPARE_GREATERTHANOREQUALTO', to: 'at' },
};

const isCastTo = (node: Expression, type: string): node is Cast =>
  node.class === 'CAST' && node.type_expr.type_name === type;

const readsColumn = (node: Expression): boolean => node.class === 'COLUMN_REF' || childrenOf(node).some(readsColumn);

/** Functions that cannot make much of little. Planning may run in the server, which no query may hold up. */
const CHEAP =
  /^(_cm_\w+|lower|upper|[lr]?trim|concat|substr(ing)?|left|right|pow(er)?|trunc|round|[-+*/%]|\/\/|\|\|)$/i;

const isCheapConstant = (node: Expression): boolean =>
  node.class !== 'COLUMN_REF' &&
  (node.class !== 'FUNCTION' || CHEAP.test(node.function_name)) &&
  childrenOf(node).every(isCheapConstant);

/** Reads a source's rewritten filter. Whatever it does not understand reaches everything. */
export class Pushdown {
  readonly #dataset: Dataset;
  readonly #engine: Engine;

  constructor(dataset: Dataset, engine: Engine) {
    this.#dataset = dataset;
    this.#engine = engine;
  }

  async reachOf(node: Expression): Promise<Reach> {
    if (node.class === 'CONJUNCTION') {
      const reaches: Reach[] = [];
      for (const child of node.children) reaches.push(await this.reachOf(child));
      return merged(reaches, node.type === 'CONJUNCTION_AND' ? both : either);
    }
    if (node.class === 'COMPARISON' && node.type === 'COMPARE_EQUAL') {
      return readsColumn(node.left) ? this.#among(node.left, [node.right]) : this.#among(node.right, [node.left]);
    }
    if (node.class === 'OPERATOR' && node.type === 'COMPARE_IN') {
      return this.#among(node.children[0] as Expression, node.children.slice(1));
    }
    if (isCallOf(node, '~~')) {
      const [subject, pattern] = argumentsOf(node) as [Expression, Expression];
      const known = this.#meaningOf(subject) === 'topics' ? await this.fold(pattern) : undefined;
      return known ? leadingTopics(known.text) : EVERYTHING;
    }
    return (await this.blockBound(node)) ?? EVERYTHING;
  }

  /** For a comparison that is true for just the blocks of one range. */
  async blockBound(node: Expression): Promise<Reach | undefined> {
    if (node.class !== 'COMPARISON') return undefined;
    const mirror = BOUNDS[node.type]?.mirror;
    if (!mirror) return undefined;
    return (await this.#bound(node.left, node.type, node.right)) ?? this.#bound(node.right, mirror, node.left);
  }

  async #bound(subject: Expression, type: string, limit: Expression): Promise<Reach | undefined> {
    const known = this.#meaningOf(subject) === 'block_number' ? await this.fold(limit) : undefined;
    // DuckDB rounds text to a whole number, and a block number to a FLOAT, before it compares them.
    if (!known || known.type === 'FLOAT' || (known.type === 'VARCHAR' && !/^\d+$/.test(known.text))) return undefined;
    const [floor, ceil] = [wholeNumber(known.text, 'floor'), wholeNumber(known.text, 'ceil')];
    if (floor === null || ceil === null) return undefined;
    const { from, to } = BOUNDS[type] ?? {};
    return {
      logs: ALL_LOGS,
      from: from ? Math.max(0, Number(from === 'at' ? ceil : floor + 1n)) : 0,
      to: to ? Number(to === 'at' ? floor : ceil - 1n) : Infinity,
    };
  }

  async #among(subject: Expression, candidates: readonly Expression[]): Promise<Reach> {
    const meaning = this.#meaningOf(subject);
    const position = await this.topicPosition(subject);
    const reachFor = async (candidate: Expression): Promise<Reach> => {
      if (meaning === 'block_number') return (await this.#bound(subject, 'COMPARE_EQUAL', candidate)) ?? EVERYTHING;
      const known = await this.fold(candidate);
      if (known?.type !== 'VARCHAR') return EVERYTHING;
      const { text } = known;
      if (meaning === 'topics') return leadingTopics(text);
      // The lake holds only well-formed values, so any other matches no row.
      if (!(position === undefined ? ADDRESS : TOPIC).test(text)) return NO_LOGS;
      if (position === undefined) return { ...EVERYTHING, logs: { addresses: [text], topics: [] } };
      return withTopics([...Array.from({ length: position }, () => null), [text]]);
    };
    const isKnown = meaning === 'block_number' || meaning === 'address' || meaning === 'topics';
    if (!isKnown && position === undefined) return EVERYTHING;
    const reaches: Reach[] = [];
    for (const candidate of candidates) reaches.push(await reachFor(candidate));
    return merged(reaches, either);
  }

  /** Looks through lower() and widening, which change no value of a dataset's column. */
  #bare(node: Expression): Expression {
    if (isCastTo(node, 'BIGNUM') && isCastTo(node.child, 'VARCHAR')) return node.child.child;
    return isCallOf(node, 'lower') ? this.#bare(argumentsOf(node)[0] as Expression) : node;
  }

  #meaningOf(subject: Expression): Meaning | undefined {
    return this.columnOf(subject)?.meaning;
  }

  columnOf(subject: Expression): DatasetColumn | undefined {
    const node = this.#bare(subject);
    if (node.class !== 'COLUMN_REF') return undefined;
    return this.#dataset.columns.find(({ name }) => name === node.column_names[0]);
  }

  async topicPosition(subject: Expression): Promise<number | undefined> {
    const node = this.#bare(subject);
    if (!isCallOf(node, '_cm_split_index')) return undefined;
    const [whole, separator, place] = argumentsOf(node) as [Expression, Expression, Expression];
    if (this.#meaningOf(whole) !== 'topics' || (await this.fold(separator))?.text !== ',') return undefined;
    const position = Number((await this.fold(place))?.text);
    return position >= 0 && position < TOPICS_MAX ? position : undefined;
  }

  /** The value of a cheap expression that reads no column, unless it is NULL or fails. */
  async fold(node: Expression): Promise<{ text: string; type: string } | undefined> {
    if (node.class === 'CONSTANT' && node.literal.kind === 'STRING')
      return { text: node.literal.text, type: 'VARCHAR' };
    if (!isCheapConstant(node)) return undefined;
    const sql = `SELECT known::VARCHAR AS text, typeof(known) AS type
      FROM (SELECT ${await printExpression(this.#engine, node)} AS known) WHERE known IS NOT NULL`;
    const [known] = await this.#engine.all<{ text: string; type: string }>(sql).catch(() => []);
    return known;
  }
}
