import { ALL_LOGS } from '../../chain/log-filter.ts';
import type { Dataset, DatasetColumn, Meaning } from '../../datasets/dataset.ts';
import type { Engine } from '../../engine/engine.ts';
import { wholeNumber } from '../../engine/numbers.ts';
import { NAME_FUNCTION, readersUnder } from '../abi/large-abi.ts';
import { printExpression, serialize } from '../syntax/syntax.ts';
import { argumentsOf, type Call, type Case, type Cast, childrenOf, type Expression, isCallOf } from '../syntax/tree.ts';
import { DECODED, eventNameIn } from './decoded-outline.ts';
import { both, EVERYTHING, NOTHING, type Reach, reachOfAll, reachOfAny, withTopics } from './reach.ts';

const ADDRESS = /^0x[0-9a-f]{40}$/;
const TOPIC = /^0x[0-9a-f]{64}$/;
const TOPIC_LENGTH = 66;
const TOPICS_MAX = 4;
const SPLITTERS = ['string_split', 'str_split'];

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
export const BOUNDS: Record<string, { mirror: string; from?: 'at' | 'past'; to?: 'at' | 'past' }> = {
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

const isNullConstant = (node: Expression): boolean =>
  node.class === 'CAST'
    ? isNullConstant(node.child)
    : node.class === 'CONSTANT' && node.literal.kind === 'NULL_LITERAL';

/** A list that is otherwise empty, as SPLIT's is, has the same items. */
function unlessEmpty(list: Expression): Expression {
  const isEmpty = (node: Expression): boolean => isCallOf(node, 'list_value') && node.arguments.length === 0;
  return list.class === 'CASE' && list.case_checks.every(({ then_expr }) => isEmpty(then_expr)) ? list.else_expr : list;
}

async function inTurn(nodes: readonly Expression[], reachOf: (node: Expression) => Promise<Reach>): Promise<Reach[]> {
  const reaches: Reach[] = [];
  for (const node of nodes) reaches.push(await reachOf(node));
  return reaches;
}

type Known = { text: string; type: string } | undefined;

/** Reads rewritten conditions over a dataset's columns. Whatever it does not understand reaches everything. */
export class Pushdown {
  readonly #dataset: Dataset;
  readonly #engine: Engine;
  readonly #folded = new Map<string, Known>();

  constructor(dataset: Dataset, engine: Engine) {
    this.#dataset = dataset;
    this.#engine = engine;
  }

  async reachOf(node: Expression): Promise<Reach> {
    if (node.class === 'CONJUNCTION') {
      const reaches = await inTurn(node.children, (child) => this.reachOf(child));
      return node.type === 'CONJUNCTION_AND' ? reachOfAll(reaches) : reachOfAny(reaches);
    }
    if (node.class === 'COMPARISON' && node.type === 'COMPARE_EQUAL') {
      return readsColumn(node.left) ? this.#among(node.left, [node.right]) : this.#among(node.right, [node.left]);
    }
    if (node.class === 'OPERATOR') {
      const [subject, ...candidates] = node.children as [Expression, ...Expression[]];
      if (node.type === 'COMPARE_IN') return this.#among(subject, candidates);
      return node.type === 'OPERATOR_IS_NOT_NULL' ? this.#present(subject) : EVERYTHING;
    }
    if (isCallOf(node, '~~', '~~*', 'starts_with', 'prefix', '^@')) {
      const [subject, pattern] = argumentsOf(node) as [Expression, Expression];
      const known = this.#meaningOf(subject) === 'topics' ? await this.fold(pattern) : undefined;
      if (!known) return EVERYTHING;
      return leadingTopics(node.function_name === '~~*' ? known.text.toLowerCase() : known.text);
    }
    return (await this.blockBound(node)) ?? EVERYTHING;
  }

  /** Where a value can be other than NULL. */
  async #present(node: Expression): Promise<Reach> {
    if (isNullConstant(node)) return NOTHING;
    const event = eventNameIn(node);
    if (event) return this.#present(event);
    if (isCallOf(node, DECODED)) return this.#present(argumentsOf(node)[0] as Expression);
    if (isCallOf(node, NAME_FUNCTION)) return this.#decoded(node, () => true);
    return node.class === 'CASE' ? this.#inCase(node, (result) => this.#present(result)) : EVERYTHING;
  }

  /** Where a large ABI can give one of the wanted names. */
  async #decoded(call: Call, isWanted: (name: string) => boolean): Promise<Reach> {
    const [key, subject] = argumentsOf(call) as [Expression, Expression];
    if (this.#meaningOf(subject) !== 'topics') return EVERYTHING;
    const readers = readersUnder((await this.fold(key))?.text as string).filter(({ name }) => isWanted(name));
    return reachOfAny(readers.map(({ selector }) => leadingTopics(selector)));
  }

  /** Where a CASE can give a result that passes a test. */
  async #inCase({ case_checks, else_expr }: Case, test: (result: Expression) => Promise<Reach>): Promise<Reach> {
    const reaches = [await test(else_expr)];
    for (const { when_expr, then_expr } of case_checks)
      reaches.push(both(await test(then_expr), await this.reachOf(when_expr)));
    return reachOfAny(reaches);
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
    if (isNullConstant(subject)) return NOTHING;
    if (subject.class === 'CASE') return this.#inCase(subject, (result) => this.#among(result, candidates));
    const event = eventNameIn(subject);
    if (event) return this.#among(event, candidates);
    if (isCallOf(subject, NAME_FUNCTION)) {
      const names = await Promise.all(candidates.map((candidate) => this.fold(candidate)));
      return this.#decoded(subject, (name) => names.some((known) => known?.type !== 'VARCHAR' || known.text === name));
    }
    if (!readsColumn(subject)) return this.#constantAmong(subject, candidates);
    const meaning = this.#meaningOf(subject);
    const position = await this.topicPosition(subject);
    const reachFor = async (candidate: Expression): Promise<Reach> => {
      if (meaning === 'block_number') return (await this.#bound(subject, 'COMPARE_EQUAL', candidate)) ?? EVERYTHING;
      const known = await this.fold(candidate);
      if (known?.type !== 'VARCHAR') return EVERYTHING;
      const { text } = known;
      if (meaning === 'topics') return leadingTopics(text);
      // A node cannot be asked for the logs that lack a topic.
      if (position !== undefined && text === '') return EVERYTHING;
      // The lake holds only well-formed values, so any other matches no row.
      if (!(position === undefined ? ADDRESS : TOPIC).test(text)) return NOTHING;
      if (position === undefined) return { ...EVERYTHING, logs: { addresses: [text], topics: [] } };
      return withTopics([...Array.from({ length: position }, () => null), [text]]);
    };
    const isKnown = meaning === 'block_number' || meaning === 'address' || meaning === 'topics';
    if (!isKnown && position === undefined) return EVERYTHING;
    return reachOfAny(await inTurn(candidates, reachFor));
  }

  /** A label that one branch of a union, or one result of a CASE, gives its rows. */
  async #constantAmong(subject: Expression, candidates: readonly Expression[]): Promise<Reach> {
    const own = await this.fold(subject);
    if (own?.type !== 'VARCHAR' && own?.type !== 'INTEGER') return EVERYTHING;
    for (const candidate of candidates) {
      const known = await this.fold(candidate);
      if (known?.type !== own.type || known.text === own.text) return EVERYTHING;
    }
    return NOTHING;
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

  /** Which topic an expression is, whole. Where a log lacks that one, it is NULL or empty. */
  async topicPosition(subject: Expression): Promise<number | undefined> {
    const position = await this.#pieceOfTopics(this.#bare(subject));
    return Number.isInteger(position) && position >= 0 && position < TOPICS_MAX ? position : undefined;
  }

  async #pieceOfTopics(node: Expression): Promise<number> {
    const isItem = node.type === 'ARRAY_EXTRACT';
    const [list, index] = (isItem ? childrenOf(node) : []) as [Expression, Expression];
    const cutting = isItem ? unlessEmpty(list) : node;
    if (cutting.class !== 'FUNCTION') return Number.NaN;
    const [whole, ...rest] = argumentsOf(cutting);
    if (!whole || this.#meaningOf(whole) !== 'topics') return Number.NaN;
    const given: (string | undefined)[] = [];
    for (const argument of isItem ? [...rest, index] : rest) given.push((await this.fold(argument))?.text);
    const [first, second] = given;
    if (isItem) return isCallOf(cutting, ...SPLITTERS) && first === ',' ? Number(second) - 1 : Number.NaN;
    const name = cutting.function_name.toLowerCase();
    if (name === '_cm_split_index' && first === ',') return Number(second);
    if (name === 'split_part' && first === ',') return Number(second) - 1;
    if (name === 'left' && Number(first) === TOPIC_LENGTH) return 0;
    const isOneTopic = /^substr(ing)?$/.test(name) && Number(second) === TOPIC_LENGTH;
    return isOneTopic ? (Number(first) - 1) / (TOPIC_LENGTH + 1) : Number.NaN;
  }

  /** The value of a cheap expression that reads no column, unless it is NULL or fails. */
  async fold(node: Expression): Promise<Known> {
    if (node.class === 'CONSTANT' && node.literal.kind === 'STRING')
      return { text: node.literal.text, type: 'VARCHAR' };
    if (node.class === 'CONSTANT' && node.literal.kind === 'INTEGER' && /^(0|[1-9]\d{0,8})$/.test(node.literal.text))
      return { text: node.literal.text, type: 'INTEGER' };
    if (!isCheapConstant(node)) return undefined;
    const key = serialize(node);
    if (this.#folded.has(key)) return this.#folded.get(key);
    const sql = `SELECT known::VARCHAR AS text, typeof(known) AS type
      FROM (SELECT ${await printExpression(this.#engine, node)} AS known) WHERE known IS NOT NULL`;
    const [known] = await this.#engine.all<{ text: string; type: string }>(sql).catch(() => []);
    this.#folded.set(key, known);
    return known;
  }
}
