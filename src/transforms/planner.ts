import {
  type Definition,
  type DynamicTableDefinition,
  NODES_MAX,
  type SinkDefinition,
  type TransformDefinition,
} from '../definition/definition.ts';
import { DefinitionError } from '../definition/problem.ts';
import { didYouMean } from '../definition/values.ts';
import { type Column, HIDDEN_PREFIX } from '../engine/columns.ts';
import type { Engine } from '../engine/engine.ts';
import { checkUseOfTotals } from './aggregates/groups.ts';
import { withTotals } from './aggregates/totals.ts';
import { Binder } from './expressions/value.ts';
import { planOutput } from './output.ts';
import type { Output, Plan, PlannedSource } from './plan.ts';
import { Narrowing } from './pushdown/narrowing.ts';
import { inDefinition, Refusal } from './refusal.ts';
import { planQuery } from './relations/query.ts';
import type { Relation } from './relations/relation.ts';
import { planSource } from './relations/source.ts';
import { type GraphAccess, StagePlanner } from './stages/stage-planner.ts';
import { columnTypeOf } from './storage.ts';
import { parseQuery } from './syntax/syntax.ts';
import type { Located } from './syntax/tree.ts';

/** Plans each source and transform once, when it is first read. Names match in any letter case. */
class Graph {
  readonly #definition: Definition;
  readonly #binder: Binder;
  readonly #narrowing: Narrowing;
  /** The relations whose rows leave the graph. */
  readonly #ends: Relation[] = [];
  readonly #relations = new Map<string, Relation>();
  readonly #transforms: Map<string, TransformDefinition>;
  readonly #stages: StagePlanner;
  #namesGiven = 0;

  constructor(definition: Definition, engine: Engine) {
    this.#definition = definition;
    this.#binder = new Binder(engine, definition.dialect, definition.abis);
    this.#narrowing = new Narrowing(engine);
    this.#stages = new StagePlanner(definition);
    this.#transforms = new Map(definition.transforms.map((transform) => [transform.name.toLowerCase(), transform]));
  }

  async planNodes(): Promise<void> {
    for (const source of this.#definition.sources) {
      const { spring, relation } = await planSource(source, this.#newName(), this.#binder);
      this.#narrowing.addSource(relation, spring);
      this.#relations.set(source.name.toLowerCase(), relation);
    }
    for (const transform of this.#definition.transforms) {
      if (transform.type === 'dynamic_table') await this.#stages.table(transform, this.#access([]));
      else await this.#relation(transform.name, []);
    }
  }

  async planSink(sink: SinkDefinition): Promise<Output> {
    const input = await inDefinition(['sinks', sink.name, 'from'], sink.from, () => this.#relation(sink.from, []));
    this.#ends.push(input, ...this.#stages.fillingsFor(input));
    const transform = this.#transforms.get(sink.from.toLowerCase());
    const output = planOutput(sink, input, transform ? ['transforms', transform.name] : ['sources', sink.from]);
    return withTotals(output, input, this.#binder.engine);
  }

  /** A column that no sink could hold is left out. */
  columnsOf(name: string): Column[] {
    const fields = this.#relations.get(name.toLowerCase())?.fields ?? [];
    const columns = fields.map((field) => ({ name: field.name, type: columnTypeOf(field.type) }));
    return columns.filter((column): column is Column => Boolean(column.type));
  }

  /** Those that the sinks read. */
  sources(): PlannedSource[] {
    return this.#narrowing.sourcesFor(this.#ends);
  }

  #newName(): string {
    return `${HIDDEN_PREFIX}step_${this.#namesGiven++}`;
  }

  /** `readers` are the transforms that wait for this one, outermost first. */
  async #relation(name: string, readers: readonly string[], at?: Located): Promise<Relation> {
    const planned = this.#relations.get(name.toLowerCase());
    if (planned) return planned;
    const transform = this.#transforms.get(name.toLowerCase());
    if (!transform) {
      const { sources, transforms } = this.#definition;
      const known = [...sources, ...transforms].map((node) => node.name).filter((own) => own !== readers.at(-1));
      const hint = didYouMean(name, known) ?? `The names are ${known.join(', ')}.`;
      throw new Refusal(`There is no source or transform named ${name}.`, hint, at);
    }
    if (transform.type === 'dynamic_table') {
      const hint = `Check values against it: WHERE dynamic_table_check('${name}', address).`;
      throw new Refusal(`The dynamic table ${name} has no rows to read.`, hint, at);
    }
    const access = this.#access(readers).entering(transform.name, at);
    const relation = await this.#planTransform(transform, access);
    this.#relations.set(name.toLowerCase(), relation);
    return relation;
  }

  #access(readers: readonly string[]): GraphAccess {
    const access: GraphAccess = {
      binder: this.#binder,
      input: (input, at) => this.#relation(input, readers, at),
      newName: () => this.#newName(),
      entering: (name, at) => {
        if (!readers.includes(name)) return this.#access([...readers, name]);
        const cycle = [...readers.slice(readers.indexOf(name)), name].join(' reads ');
        throw new Refusal(`The transforms form a cycle: ${cycle}.`, 'Have one of them read a source.', at);
      },
      planSql: (name, sql) =>
        inDefinition(['transforms', name, 'sql'], sql, async () => {
          const query = await parseQuery(this.#binder.engine, sql);
          const relation = await this.#stages.withChecks(query, access, () => planQuery(query, access));
          checkUseOfTotals(relation);
          await this.#narrowing.addTransform(relation, name);
          return relation;
        }),
    };
    return access;
  }

  async #planTransform(
    transform: Exclude<TransformDefinition, DynamicTableDefinition>,
    access: GraphAccess,
  ): Promise<Relation> {
    const { name, primaryKey } = transform;
    const relation = await (transform.type === 'sql'
      ? access.planSql(name, transform.sql)
      : this.#stages.plan(transform, access));
    await this.#narrowing.addTransform(relation, name);
    return { ...relation, key: primaryKey ?? relation.key };
  }
}

function checkNodes({ sources, transforms, sinks }: Definition): void {
  if (sources.length + transforms.length + sinks.length > NODES_MAX) {
    const message = `A pipeline has at most ${NODES_MAX} sources, transforms and sinks.`;
    throw new DefinitionError([{ path: [], message, hint: 'Split it into several.' }]);
  }
  const seen = new Map<string, string>();
  for (const [section, nodes] of Object.entries({ sources, transforms })) {
    for (const { name } of nodes) {
      const earlier = seen.get(name.toLowerCase());
      if (earlier !== undefined) {
        const message = `SQL cannot tell the names ${earlier} and ${name} apart.`;
        throw new DefinitionError([{ path: [section, name], message, hint: 'Rename one.' }]);
      }
      seen.set(name.toLowerCase(), name);
    }
  }
}

/** Checks every source and transform, and gives each sink one query. Reads no chain and no file. */
export async function planPipeline(definition: Definition, engine: Engine): Promise<Plan> {
  checkNodes(definition);
  const graph = new Graph(definition, engine);
  await graph.planNodes();
  const outputs: Output[] = [];
  for (const sink of definition.sinks) outputs.push(await graph.planSink(sink));
  return { sources: graph.sources(), outputs };
}

/** Checks every source and transform, and gives the columns of each. */
export async function columnsOfNodes(definition: Definition, engine: Engine): Promise<Map<string, Column[]>> {
  checkNodes(definition);
  const graph = new Graph(definition, engine);
  await graph.planNodes();
  return new Map([...definition.sources, ...definition.transforms].map(({ name }) => [name, graph.columnsOf(name)]));
}
