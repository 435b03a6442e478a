import type { DuckDBType } from '@duckdb/node-api';
import type { Dialect } from '../../definition/definition.ts';
import type { Engine } from '../../engine/engine.ts';
import { refusalFrom } from '../refusal.ts';
import { column } from '../syntax/build.ts';
import { parseQuery, printExpression, serialize } from '../syntax/syntax.ts';
import type { Expression, Select } from '../syntax/tree.ts';
import type { Parts } from './parts.ts';
import { selectTyped } from './types.ts';

/** An expression that has been checked, rewritten and typed. */
export interface Value {
  node: Expression;
  type: DuckDBType;
  /** It reads no column. */
  constant: boolean;
  /** The text of a string, or the digits of a number before DuckDB rounds them. */
  literal?: string | undefined;
  /** Whether all of its rows, or only some, are a dataset's lowercase hex. */
  hex?: 'all' | 'some' | undefined;
  /** It comes straight from a function that makes JSON, so another does not quote it. */
  isJson?: boolean;
  /** It is Turbo's U256 or I256, or a sum of integers, which `/` keeps whole in Mirror too. */
  isInteger?: boolean | undefined;
  parts?: Parts;
}

/** An operation whose type is known without asking DuckDB. */
export const derive = (type: DuckDBType, operands: readonly Value[], node: Expression): Value => ({
  node,
  type,
  constant: operands.every(({ constant }) => constant),
});

/** Finds types by binding one operation at a time, over stand-ins for its operands, so work grows with the text. */
export class Binder {
  readonly engine: Engine;
  /** Whose meaning applies, where Mirror's and Turbo's SQL differ. */
  readonly dialect: Dialect;
  readonly #parsed = new Map<string, Expression>();
  /** The definition's ABIs, by the URL or path that it names them with. */
  readonly abis: ReadonlyMap<string, string>;
  readonly #types = new Map<string, DuckDBType>();

  constructor(engine: Engine, dialect: Dialect = 'mirror', abis: Record<string, string> = {}) {
    this.engine = engine;
    this.dialect = dialect;
    this.abis = new Map(Object.entries(abis));
  }

  /** The tree of one of our own expressions. */
  async parse(sql: string): Promise<Expression> {
    const tree = this.#parsed.get(sql) ?? ((await parseQuery(this.engine, `SELECT ${sql}`)) as Select).select_list[0];
    this.#parsed.set(sql, tree as Expression);
    return tree as Expression;
  }

  async describe(sql: string): Promise<{ name: string; type: DuckDBType }[]> {
    return this.engine.describe(sql).catch((error: unknown) => {
      throw refusalFrom(error);
    });
  }

  async apply(operands: readonly Value[], build: (operands: Expression[]) => Expression): Promise<Value> {
    const standIns = operands.flatMap(({ constant, type }, index) => (constant ? [] : [{ name: `c${index}`, type }]));
    const probe = build(operands.map(({ constant, node }, index) => (constant ? node : column(`c${index}`))));
    const from = selectTyped(standIns);
    const key = serialize(probe) + from;
    let type = this.#types.get(key);
    if (!type) {
      const [result] = await this.describe(`SELECT ${await printExpression(this.engine, probe)} FROM (${from})`);
      type = result?.type as DuckDBType;
      this.#types.set(key, type);
    }
    return derive(type, operands, build(operands.map(({ node }) => node)));
  }
}
