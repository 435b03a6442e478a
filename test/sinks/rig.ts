import { hash, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { MirrorError } from '../../src/base/errors.ts';
import { POSITION, storageType } from '../../src/engine/columns.ts';
import { type Engine, openEngine } from '../../src/engine/engine.ts';
import { quoteName, quoteText } from '../../src/engine/quote.ts';
import { changesOf, compare } from '../../src/sinks/audit/comparison.ts';
import { describeDifference } from '../../src/sinks/audit/difference-text.ts';
import { listDifferences } from '../../src/sinks/audit/differences.ts';
import { createSink, openTableReader } from '../../src/sinks/create-sink.ts';
import { PostgresSink } from '../../src/sinks/postgres/postgres-sink.ts';

const FIRST_VERSION = Date.now() * 1000;

export const MAX_UINT256 = (2n ** 256n - 1n).toString();

/** Columns from `{ name: kind or type }`. */
export const columnsOf = (types) =>
  Object.entries(types).map(([name, type]) => ({ name, type: typeof type === 'string' ? { kind: type } : type }));

export const listOf = (kind) => ({ kind: 'list', item: { kind } });

/** Rows from `a=1 b=2`, and changes from those. */
export const pairs = (text) => text.split(' ').map((pair) => pair.split('='));
export const changes = (op, text) => pairs(text).map((pair) => [op, ...pair]);

export const positionAt = (entry, epoch = 1) => ({ epoch, entry, checkpoint: `at ${entry}` });

/** The error that some work fails with, which must be fit to show. */
export async function failureOf(work) {
  const error = await work.then(
    () => undefined,
    (reason) => reason,
  );
  expect(error).toBeInstanceOf(MirrorError);
  return error;
}

export async function expectFailure(work, kind, pattern) {
  const error = await failureOf(work);
  expect(`${error.kind}: ${error.message}\n${error.hint}`).toMatch(new RegExp(`^${kind}: `));
  expect(`${error.message}\n${error.hint}`).toMatch(pattern);
  return error;
}

/** An engine and a folder for one test file, and sinks that are closed after each test. */
export function useRig() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'chainmirror-sinks-')));
  const made = [];
  let engine: Engine;
  beforeAll(async () => {
    engine = await openEngine({ folders: [folder] });
  });
  afterEach(() => Promise.all(made.splice(0).map((sink) => sink.close())));
  afterAll(() => {
    engine.close();
    rmSync(folder, { recursive: true });
  });

  /** A row is `[op, ...values]`, each value as DuckDB's text for it. Its block is its index, unless `blocks` says. */
  function batchOf(columns, rows, { position, repeat = false, blocks, ...more }) {
    const path = join(folder, randomUUID());
    const line = (row, index) =>
      `${JSON.stringify({ block: blocks?.[index] ?? index, v: row.map((value) => (value === null ? null : `${value}`)) })}\n`;
    writeFileSync(path, rows.map(line).join(''));
    const selected = [
      ...columns.map(({ name, type }, index) => `v[${index + 2}]::${storageType(type)} AS ${quoteName(name)}`),
      'v[1] AS _gs_op',
      ...Object.values(POSITION).map((name) => `block AS ${name}`),
    ];
    const file = `read_json(${quoteText(path)}, format = 'newline_delimited', columns = {block: 'BIGINT', v: 'VARCHAR[]'})`;
    const query = rows.length > 0 ? `SELECT ${selected.join(', ')} FROM ${file}` : 'not to be run';
    const deletes = rows.filter(([op]) => op === 'd').length;
    const version = FIRST_VERSION + (position?.entry ?? 0) * 1000;
    const id = hash('md5', JSON.stringify([folder, position, rows.map((row) => row.map(String))]));
    return { query, columns, rows: rows.length, deletes, repeat, position, version, id, live: true, ...more };
  }

  /** A sink that is not yet open, with `send` to encode and write one batch at the next position. */
  async function sinkFor(definition, { secret, tuning, ...overrides } = {}) {
    const scratch = join(folder, randomUUID());
    mkdirSync(scratch);
    const context = {
      ...{ pipeline: 'pipe', writer: 'first', key: ['id'], keyRepeats: false, engine, scratch, notes: {} },
      columns: columnsOf({ id: 'text', amount: 'wide' }),
      secret: () => secret,
      ...overrides,
    };
    const whole = { name: 'out', from: 'in', primaryKey: null, ...definition };
    const sink = tuning ? new PostgresSink(whole, context, tuning) : await createSink(whole, context);
    made.push(sink);
    let entry = 0;
    return {
      sink,
      scratch,
      close: () => sink.close(),
      reader: () => readerFor(whole, { ...context, secret }),
      async open(claim = 'take') {
        const stored = await sink.open(claim);
        entry = stored?.entry ?? 0;
        return stored;
      },
      async send(rows, { columns = context.columns, position = positionAt(++entry), ...options } = {}) {
        const batch = batchOf(columns, rows, { position, ...options });
        const encoded = await sink.encode(batch);
        return sink.write(batch, encoded).finally(() => sink.discard?.(encoded));
      },
    };
  }

  /** A table reader. `compare` and `repair` take our rows, each as its values; a range is of the column `block`. */
  async function readerFor(definition, { secret, columns, key = ['id'], pipeline = 'pipe' }) {
    const scratch = join(folder, randomUUID());
    mkdirSync(scratch);
    const context = { pipeline, columns, key, keyRepeats: false, engine, scratch, secret: () => secret };
    const reader = await openTableReader({ name: 'out', ...definition }, context);
    if (!reader) return null;
    made.push(reader);
    const draft = () => join(folder, randomUUID());

    function examine(rows, from?, to?, meanwhile = async () => undefined) {
      const changes = (rows.length > 0 ? rows : [columns.map(() => null)]).map((row) => ['i', ...row]);
      const ours = `SELECT * EXCLUDE (_gs_op) FROM (${batchOf(columns, changes, {}).query}) LIMIT ${rows.length}`;
      const scope = from === undefined ? null : { column: 'block', from, to };
      return reader.snapshot(async (view) => {
        await meanwhile();
        const question = { engine, draft, view, key, ours, scope, belongs: 'true', findsExtras: true, excused: [] };
        const found = await compare(question);
        return { found, listed: (await listDifferences(question, found, 10)).map(describeDifference) };
      });
    }

    return {
      scratch,
      view: () => reader.snapshot(async (view) => view),
      highest: (atMost?, column = 'block') =>
        reader.snapshot(async (view) => (await view?.blocks(column, atMost))?.highest ?? null),
      async compare(...given: Parameters<typeof examine>) {
        const { found, listed } = await examine(...given);
        const { faulty, extras, ...counts } = found;
        return { ...counts, listed, narrowed: faulty !== null };
      },
      /** `between` runs after the comparison and before the repair. */
      async repair(rows, { between = async () => undefined, fence = async () => undefined } = {}) {
        const { found } = await examine(rows);
        await between();
        await reader.repair({ ...changesOf(engine, found, { writes: 'true', deletes: true }), fence });
      },
    };
  }

  return { folder, sinkFor, readerFor };
}

export const postgresTable = (table, more = {}) => ({
  ...{ type: 'postgres', secretName: 'DB', schema: 'public', table, schemaOverride: {} },
  ...more,
});

/** Small batches as the tests send them would otherwise all go as a parameter. */
export const ALWAYS_COPY = { copyFromRows: 1 };
