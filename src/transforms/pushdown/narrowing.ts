import { sumOf } from '../../base/lists.ts';
import { ALL_LOGS, covers } from '../../chain/log-filter.ts';
import type { Dataset } from '../../datasets/dataset.ts';
import type { Engine } from '../../engine/engine.ts';
import type { PlannedSource } from '../plan.ts';
import { Refusal } from '../refusal.ts';
import { type Condition, type Passage, UNKNOWN, withColumns } from '../relations/passage.ts';
import type { Relation } from '../relations/relation.ts';
import { column } from '../syntax/build.ts';
import { childrenOf, type Expression } from '../syntax/tree.ts';
import { refuseMalformed } from './malformed.ts';
import { Pushdown } from './pushdown.ts';
import { both, EVERYTHING, isEmpty, NOTHING, type Reach, reachOfAll, reachOfAny } from './reach.ts';

/** Steps that each use a column twice would double its expression every time. */
const NODES_MAX = 20_000;

/** A condition that a source's rows meet on their way, and what it alone would let through. */
export interface Met {
  /** The source or transform in which it is written. */
  owner: string;
  written: Expression;
  reach: Reach;
}

/** A source, before the transforms have narrowed it. */
export interface Spring {
  planned: Omit<PlannedSource, 'logFilter' | 'fromBlock' | 'toBlock' | 'declared' | 'unpushed'>;
  dataset: Dataset;
  /** What the dataset and the source's own keys let through. */
  reach: Reach;
  met: Met[];
}

/** One way that a source's rows take to a relation. */
interface Flow {
  spring: Spring;
  reader: Pushdown;
  /** A row outside it has no effect on the relation by this way. */
  reach: Reach;
  met: readonly Met[];
  /** A column of the relation, as an expression over the dataset's columns. */
  definitionOf(name: string): Expression;
}

const sizes = new WeakMap<Expression, number>();

function sizeOf(node: Expression): number {
  const size = sizes.get(node) ?? 1 + sumOf(childrenOf(node), sizeOf);
  sizes.set(node, size);
  return size;
}

function definitionsAfter({ values }: Passage, flow: Flow): Flow['definitionOf'] {
  const known = new Map<string, Expression>();
  return (name) => {
    const value = values.get(name);
    const definition = known.get(name) ?? (value ? withColumns(value, flow.definitionOf) : UNKNOWN);
    known.set(name, definition);
    return sizeOf(definition) > NODES_MAX ? UNKNOWN : definition;
  };
}

/** The other side of a join matters only in the blocks where the leading side has rows, and shares their number. */
function follow(flow: Flow, leaders: readonly Flow[]): Flow {
  const { from, to } = reachOfAny(leaders.map(({ reach }) => reach));
  const own = flow.spring.dataset.columns.find(({ meaning }) => meaning === 'block_number');
  const isBlockNumber = (name: string): boolean =>
    leaders.every(({ reader, definitionOf }) => reader.columnOf(definitionOf(name))?.meaning === 'block_number');
  return {
    ...flow,
    reach: both(flow.reach, { logs: ALL_LOGS, from, to }),
    definitionOf: (name) => (own && isBlockNumber(name) ? column(own.name) : flow.definitionOf(name)),
  };
}

const isWithin = (narrow: Reach, wide: Reach): boolean =>
  covers(wide.logs, narrow.logs) && narrow.from >= wide.from && narrow.to <= wide.to;

/** Works out, from the conditions of the whole graph, how little of each source has to be fetched. */
export class Narrowing {
  readonly #engine: Engine;
  /** By the relation's name. */
  readonly #flows = new Map<string, Flow[]>();
  readonly #springs: Spring[] = [];

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  addSource(relation: Relation, spring: Spring): void {
    const { dataset, reach, met } = spring;
    this.#springs.push(spring);
    this.#flows.set(relation.name, [
      { spring, reader: new Pushdown(dataset, this.#engine), reach, met, definitionOf: column },
    ]);
  }

  /** Reads the conditions of a transform, all of whose inputs have been added. */
  async addTransform(relation: Relation, owner: string): Promise<Flow[]> {
    const known = this.#flows.get(relation.name);
    if (known) return known;
    const groups: Flow[][] = [];
    for (const [index, input] of relation.inputs.entries()) {
      const given = relation.passages?.[index];
      const passage: Passage = given?.input === input ? given : { input, conditions: [], values: new Map() };
      let flows = await this.addTransform(input, owner);
      for (const condition of passage.conditions) flows = await this.#meet(flows, condition, owner);
      const passed = flows.map((flow) => ({ ...flow, definitionOf: definitionsAfter(passage, flow) }));
      groups.push(passage.isJoined ? passed.map((flow) => follow(flow, groups[0] ?? [])) : passed);
    }
    this.#flows.set(relation.name, groups.flat());
    return groups.flat();
  }

  /** The sources that some relations read, each with the narrowest fetch that changes none of their rows. */
  sourcesFor(relations: readonly Relation[]): PlannedSource[] {
    const all = [...new Set(relations.flatMap(({ name }) => this.#flows.get(name) ?? []))];
    return this.#springs.flatMap((spring) => {
      const flows = all.filter((flow) => flow.spring === spring);
      return flows.length > 0 ? narrowed(spring, flows) : [];
    });
  }

  async #meet(flows: readonly Flow[], { node, written }: Condition, owner: string): Promise<Flow[]> {
    const passed: Flow[] = [];
    const refusals: Refusal[] = [];
    for (const flow of flows) {
      const condition = withColumns(node, flow.definitionOf);
      await refuseMalformed(condition, flow.reader).catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
        refusals.push(error);
      });
      const reach = await flow.reader.reachOf(condition);
      passed.push({
        ...flow,
        reach: reachOfAll([flow.reach, reach]),
        met: written ? [...flow.met, { owner, written, reach }] : flow.met,
      });
    }
    // A column that is an address in one branch may be any text in another.
    if (refusals.length === flows.length && refusals[0]) throw refusals[0];
    return passed;
  }
}

function narrowed({ planned, reach: own, dataset }: Spring, flows: readonly Flow[]): PlannedSource {
  const wanted = reachOfAny(flows.map(({ reach }) => reach));
  const { logs, from, to } = isEmpty(wanted) ? { ...own, logs: NOTHING.logs } : wanted;
  const whole = { ...EVERYTHING, logs: dataset.logFilter };
  const met = flows.flatMap((flow) => flow.met);
  const narrows = new Set(met.filter(({ reach }) => !isWithin(EVERYTHING, reach)).map(({ written }) => written));
  const isOutweighed = ({ reach }: Met): boolean =>
    !isWithin(whole, reach) && isWithin(own, wanted) && !isWithin(own, reach);
  const unpushed = met.filter((one) => !narrows.has(one.written) || isOutweighed(one));
  const last = (block: number): number | null => (block > Number.MAX_SAFE_INTEGER ? null : block);
  return {
    ...planned,
    logFilter: logs,
    fromBlock: from,
    toBlock: last(to),
    declared: { from: own.from, to: last(own.to) },
    unpushed: [...new Map(unpushed.map((one) => [one.written, one])).values()].map(({ owner, written }) => ({
      owner,
      written,
      isOutweighed: narrows.has(written),
    })),
  };
}
