import {
  type BinaryOperationNode,
  type CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  OperatorNode,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
} from 'kysely';
import { critical } from '../../base/errors.ts';
import { CatalogLost } from '../locks.ts';
import type { Catalog, Tables } from '../schema.ts';
import type { Loan, Pool } from './pool.ts';
import { beginInTurn } from './turns.ts';

const READ_MS = 60_000;
const WRITE_MS = 600_000;

/** What binds a catalog's writes to a lease. */
export interface Fence {
  /** A query that finds a row while the lease is held. */
  check: string;
  lost: AbortSignal;
  /** Without a cause, the check has failed. */
  lose(cause?: CatalogLost): void;
}

/** What the connections of one `Catalog` have in common. */
interface Writer {
  pool: Pool;
  turns: readonly number[];
  fence: Fence | undefined;
  /** Settles when the writes that have been begun are over: with an error, if the last gave up while another waited. */
  queue: Promise<CatalogLost | null>;
}

/** Keeps what SQLite promises: one write at a time, in the order in which they were begun, and reads that see them. */
class Connection implements DatabaseConnection {
  readonly #writer: Writer;
  #loan: Loan | undefined;
  #passOn = (_outage: CatalogLost | null): void => undefined;

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  async executeQuery<Row>(compiled: CompiledQuery): Promise<QueryResult<Row>> {
    const { sql, parameters, query } = compiled;
    const { pool, fence, queue } = this.#writer;
    if (this.#loan) {
      const { rows, rowCount } = await this.#watched(this.#loan.query(sql, parameters, WRITE_MS));
      return { rows: rows as Row[], numAffectedRows: BigInt(rowCount ?? 0) };
    }
    if (query.kind === 'SelectQueryNode') {
      await queue;
      const read = pool.patiently(() => pool.query(sql, parameters, READ_MS, fence?.lost), fence?.lost);
      return { rows: (await this.#watched(read)).rows as Row[] };
    }
    await this.begin();
    try {
      const result = await this.executeQuery<Row>(compiled);
      await this.commit();
      return result;
    } finally {
      await this.rollBack();
    }
  }

  streamQuery(): never {
    throw new Error('The catalog is read in pages.');
  }

  async begin(): Promise<void> {
    const { pool, turns, fence, queue } = this.#writer;
    const own = new Promise<CatalogLost | null>((resolve) => {
      this.#passOn = resolve;
    });
    this.#writer.queue = own;
    const outage = await queue;
    try {
      // Were each to wait in its turn, the queue would grow for as long as the outage lasts.
      if (outage) throw outage;
      const beginning = pool.patiently(
        () => beginInTurn(pool, turns, fence?.check ?? 'SELECT 1', fence?.lost),
        fence?.lost,
      );
      const { loan, passed } = await this.#watched(beginning);
      this.#loan = loan;
      if (!passed) fence?.lose();
      fence?.lost.throwIfAborted();
    } catch (error) {
      this.#end(false, error instanceof CatalogLost && this.#writer.queue !== own ? error : null);
      throw error;
    }
  }

  async commit(): Promise<void> {
    const { command } = await this.#watched((this.#loan as Loan).query('COMMIT', [], READ_MS));
    this.#end(true);
    if (command !== 'COMMIT') throw critical('The catalog has rolled back a change, since a part of it failed.');
  }

  /** Never fails, which would hide the cause. */
  async rollBack(): Promise<void> {
    if (this.#loan) this.#end(await this.#loan.query('ROLLBACK', [], READ_MS).then(Boolean, () => false));
  }

  #end(isClean: boolean, outage: CatalogLost | null = null): void {
    this.#loan?.giveBack(isClean);
    this.#loan = undefined;
    this.#passOn(outage);
  }

  /** A commit may have gone through unanswered. The holder of a lease then knows too little to write any more. */
  async #watched<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      if (error instanceof CatalogLost) this.#writer.fence?.lose(error);
      throw error;
    }
  }
}

/** Takes `IN ()`, as SQLite does. Kysely's plugin for that would copy the tree of each query. */
class Compiler extends PostgresQueryCompiler {
  protected override visitBinaryOperation(node: BinaryOperationNode): void {
    const { operator, rightOperand } = node;
    const isEmptyList = (rightOperand as { values?: unknown[] }).values?.length === 0;
    if (isEmptyList && OperatorNode.is(operator)) this.append(String(operator.operator === 'not in'));
    else super.visitBinaryOperation(node);
  }
}

export function catalogOn(pool: Pool, turns: readonly number[], fence?: Fence, close?: () => Promise<void>): Catalog {
  const writer: Writer = { pool, turns, fence, queue: Promise.resolve(null) };
  const nothing = async (): Promise<void> => undefined;
  const driver: Driver = {
    init: nothing,
    acquireConnection: async () => new Connection(writer),
    beginTransaction: (connection: Connection) => connection.begin(),
    commitTransaction: (connection: Connection) => connection.commit(),
    rollbackTransaction: (connection: Connection) => connection.rollBack(),
    releaseConnection: nothing,
    destroy: () => writer.queue.then(close),
  };
  return new Kysely<Tables>({
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new PostgresAdapter(),
      createQueryCompiler: () => new Compiler(),
      createIntrospector: (db) => new PostgresIntrospector(db),
    },
  });
}
