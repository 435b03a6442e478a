import type {
  Definition,
  DynamicTableDefinition,
  HandlerTransformDefinition,
  ScriptTransformDefinition,
  ThrottleTransformDefinition,
} from '../../definition/definition.ts';
import { DefinitionError } from '../../definition/problem.ts';
import { didYouMean } from '../../definition/values.ts';
import { POSITION } from '../../engine/columns.ts';
import { quoteName } from '../../engine/quote.ts';
import { afterTotals, totalsUnder } from '../aggregates/groups.ts';
import { blockQuery } from '../output.ts';
import { inDefinition, Refusal } from '../refusal.ts';
import type { Surroundings } from '../relations/reading.ts';
import { type Relation, sameName } from '../relations/relation.ts';
import type { Located, Query } from '../syntax/tree.ts';
import { CHECK } from './membership.ts';
import { planAnswering } from './plan-answering.ts';
import { checksIn, planTable, requireSameChain } from './plan-table.ts';
import type { DynamicTable, Stage } from './stage.ts';

/** The graph, as the transform that is being planned sees it. */
export interface GraphAccess extends Surroundings {
  /** The graph as seen by a transform that this one waits for. Refuses a cycle. */
  entering(name: string, at?: Located): GraphAccess;
  planSql(name: string, sql: string): Promise<Relation>;
}

/** Plans the transforms that are more than SQL. */
export class StagePlanner {
  readonly #definition: Definition;
  readonly #tables = new Map<DynamicTableDefinition, DynamicTable>();
  readonly #fillings = new Map<Stage, Relation>();

  constructor(definition: Definition) {
    this.#definition = definition;
    const source = definition.sources.find(({ filter }) => new RegExp(`${CHECK}\\s*\\(`, 'i').test(filter ?? ''));
    if (!source) return;
    const problem = { message: `A source's filter cannot call ${CHECK}.`, hint: 'Call it in a SQL transform.' };
    throw new DefinitionError([{ path: ['sources', source.name, 'filter'], ...problem }]);
  }

  async plan(
    transform: HandlerTransformDefinition | ScriptTransformDefinition | ThrottleTransformDefinition,
    graph: GraphAccess,
  ): Promise<Relation> {
    const { name, from } = transform;
    const input = await inDefinition(['transforms', name, 'from'], from, async () => {
      const read = await graph.input(from, {});
      if (totalsUnder(read)) throw afterTotals(`A ${transform.type}`);
      return read;
    });
    if (transform.type !== 'throttle') return planAnswering(transform, input, graph, this.#definition);
    const rows = await graph.planSql(name, `SELECT * FROM ${quoteName(from)}`);
    const positions = blockQuery(input, `SELECT ${POSITION.block} FROM ${quoteName(input.name)}`);
    const pace = { rows: transform.maxBatchSize, intervalMs: transform.minBatchIntervalMs };
    return { ...rows, stages: [{ kind: 'throttle', name, input: positions, ...pace }] };
  }

  async table(definition: DynamicTableDefinition, graph: GraphAccess, at?: Located): Promise<DynamicTable> {
    const known = this.#tables.get(definition);
    if (known) return known;
    const { name, sql } = definition;
    const filling = sql === null ? null : await graph.entering(name, at).planSql(name, sql);
    const table = await inDefinition(['transforms', name, 'sql'], '', async () => {
      if (filling && totalsUnder(filling)) throw afterTotals('A dynamic table');
      return planTable(definition, filling);
    });
    this.#tables.set(definition, table);
    if (filling) this.#fillings.set(table, filling);
    return table;
  }

  /** A query's relation, with the dynamic tables that the query checks. */
  async withChecks(query: Query, graph: GraphAccess, plan: () => Promise<Relation>): Promise<Relation> {
    const defined = this.#definition.transforms.filter((transform) => transform.type === 'dynamic_table');
    const [checks, relation] = [checksIn(query), await plan()];
    const stages: DynamicTable[] = [];
    for (const { table: name, at } of checks) {
      const definition = defined.find((one) => sameName(one.name, name));
      const names = defined.map((one) => one.name);
      if (!definition) {
        const hint = didYouMean(name, names) ?? 'Give the name of a transform whose type is dynamic_table.';
        throw new Refusal(`There is no dynamic table named ${name}.`, hint, at);
      }
      const table = await this.table(definition, graph, at);
      requireSameChain(table, relation, at);
      stages.push(table);
    }
    return stages.length > 0 ? { ...relation, stages } : relation;
  }

  /** The queries of the dynamic tables on which a relation depends. */
  fillingsFor(relation: Relation): Relation[] {
    return this.#fillings.size > 0
      ? blockQuery(relation, '').stages.flatMap((stage) => this.#fillings.get(stage) ?? [])
      : [];
  }
}
