// What every sink must do, judged by reading its destination back.
import { readdirSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { toDefinition } from '../../src/definition/to-definition.ts';
import type { Column } from '../../src/engine/columns.ts';
import { RowRefused } from '../../src/sinks/sink.ts';
import { startTcpProxy } from '../support/tcp-proxy.ts';
import { programConformance } from './conformance-program.ts';
import { canonical, sorted, valueConformance } from './conformance-values.ts';
import { changes, columnsOf, expectFailure, pairs, positionAt, useRig } from './rig.ts';

interface Shape {
  columns: Column[];
  key: string[];
}

/** A sink's part in the suite. A place is a fresh name, of lowercase letters and digits, for a table or the like. */
export interface Destination {
  /** The sink's keys in a pipeline file, but for `from`. Its secret is named OUT. */
  keys(place: string, port?: number): object;
  /** The server's port. The functions that take a port may be given that of a proxy before it. */
  port?(): number;
  secret?(port: number): string;
  /** With the password `hunter2`, which the server refuses. */
  wrongSecret?(port: number): string;
  /** Makes what the sink does not make for itself. */
  prepare?(place: string, shape: Shape): Promise<unknown>;
  /** The rows that the place holds now. Values may be in any spelling that `canonical` knows. */
  read(place: string, shape: Shape): Promise<object[]> | object[];
  /** Where a proxy cannot cut the sink off. */
  down?(): Promise<unknown>;
  up?(): Promise<unknown>;
  /** An even number of bytes that no row may exceed. */
  oversized?: number;
  /** By kind, the values of `EXTREMES` that it refuses. */
  cannotHold?: Record<string, string[]>;
  /** The kinds that a key cannot have. */
  cannotKey?: string[];
  refusesEmptyKey?: boolean;
  refusesNames?: RegExp;
  dropsNul?: boolean;
  /** More for the rig's `sinkFor`. */
  context?: object;
}

/** The rows that a log of changes comes to. Each change is a row with its `_gs_op`. */
export function folded(changes, key) {
  const rows = new Map();
  for (const change of changes) {
    const id = JSON.stringify(key.map((name) => `${change[name]}`));
    if (change._gs_op === 'd') rows.delete(id);
    else rows.set(id, change);
  }
  return [...rows.values()];
}

let places = 0;

function useDestination(destination: Destination) {
  const rig = useRig();
  let place: string;
  let shape: Shape | null;
  beforeEach(() => {
    [place, shape] = [`place${++places}`, null];
  });

  async function prepare(given: Shape) {
    if (!shape) await destination.prepare?.(place, given);
    shape = given;
  }

  async function make({ port = destination.port?.(), secret = destination.secret?.(port), ...more } = {}) {
    const context = { columns: columnsOf({ id: 'text', amount: 'wide' }), key: ['id'], ...more };
    const file = {
      name: 'pipe',
      sources: { rows: { dataset_name: 'model.logs' } },
      sinks: { out: { ...destination.keys(place, port), from: 'rows' } },
    };
    const [definition] = toDefinition(file, { cwd: rig.folder }).sinks;
    const sink = await rig.sinkFor(definition, { ...destination.context, ...context, secret });
    await prepare({ columns: context.columns, key: context.key });
    return sink;
  }

  async function opened(context = {}, claim = 'take') {
    const sink = await make(context);
    await sink.open(claim);
    return sink;
  }

  async function held() {
    const rows = await destination.read(place, shape);
    return sorted(rows.map((row) => shape.columns.map(({ name, type }) => canonical(row[name], type))));
  }

  /** Sends rows, around those that are refused as the pipeline would, and answers the first column of those. */
  async function refusals(sink, rows, options = {}) {
    const refused = (error) => (error instanceof RowRefused ? null : Promise.reject(error));
    const named = await sink.send(rows, options).then((some) => some ?? [], refused);
    if (named) return named.map(({ key }) => JSON.parse(key)[0]);
    if (rows.length === 1) return [rows[0][1]];
    const found = [];
    for (const [block, row] of rows.entries()) found.push(...(await refusals(sink, [row], { blocks: [block] })));
    return found;
  }

  return { destination, place: () => place, prepare, make, opened, held, refusals };
}

/** For a second way in which a sink encodes its rows. */
export const conformanceOfValues = (destination: Destination) => valueConformance(useDestination(destination));

export function conformance(destination: Destination) {
  const suite = useDestination(destination);
  const { make, opened, held } = suite;
  // A delete has the block of the row that it removes.
  const send = (sink, rows, options = {}) =>
    sink.send(rows, { blocks: rows.map(([, id]) => id.charCodeAt(0)), ...options });

  test('inserts, updates and deletes by key, and leaves no file behind', async () => {
    const sink = await opened();
    await send(sink, changes('i', 'a=1 b=2 c=3'));
    await send(sink, []);
    await send(sink, [...changes('u', 'a=4'), ...changes('i', 'd=5')]);
    await send(sink, [...changes('u', 'd=6'), ...changes('d', 'b=2 x=0'), ...changes('i', 'e=7')]);
    expect(await held()).toEqual(pairs('a=4 c=3 d=6 e=7'));
    expect(readdirSync(sink.scratch)).toEqual([]);
  });

  test('goes from fork A to B and back to A', async () => {
    const sink = await opened();
    for (const fork of ['a=1 b=2', 'b=3 c=4']) {
      await send(sink, changes('i', fork));
      expect(await held()).toEqual(pairs(fork));
      await send(sink, changes('d', fork));
    }
    await send(sink, changes('i', 'a=1 b=2'));
    expect(await held()).toEqual(pairs('a=1 b=2'));
  });

  test('takes the same batch twice, as when its answer was lost', async () => {
    const batches = [changes('i', 'a=1 b=2'), [...changes('d', 'a=1'), ...changes('u', 'b=3'), ...changes('i', 'c=4')]];
    let sink = await opened();
    for (const [index, rows] of batches.entries()) {
      await send(sink, rows, { position: positionAt(index + 1) });
      await sink.close();
      sink = await opened({}, 'keep');
      await send(sink, rows, { position: positionAt(index + 1) });
    }
    expect(await held()).toEqual(pairs('b=3 c=4'));
  });

  test('if it stores positions, tells those of its table, once that has rows', async () => {
    const first = await make();
    await first.open();
    if (!first.sink.writers) return expect(await (await make()).open()).toBe('unkept');
    await first.send([]);
    expect(await first.sink.writers()).toEqual([]);
    await send(first, changes('i', 'a=1'));
    expect(await first.sink.writers()).toMatchObject([{ pipeline: 'pipe', sink: 'out', checkpoint: 'at 2' }]);
  });

  test('can be closed at any time, and then writes nothing', async () => {
    await (await make()).close();
    const sink = await opened();
    await send(sink, changes('i', 'a=1'));
    await sink.close();
    await sink.close();
    await expectFailure(send(sink, changes('i', 'b=2')), 'transient', /./);
    expect(await held()).toEqual(pairs('a=1'));
  });

  if (destination.port || destination.down) {
    test('fails for the time being while its server is down, and goes on once it is back', async () => {
      const { port, down, up } = destination.down ? {} : await startTcpProxy(destination.port());
      const sink = await opened({ port });
      await send(sink, changes('i', 'a=1 b=2'));
      const rows = [...changes('d', 'a=1'), ...changes('i', 'c=3')];
      const again = async () => send(await opened({ port }, 'keep'), rows, { position: positionAt(2) });
      await (down ?? destination.down)();
      try {
        await expectFailure(send(sink, rows), 'transient', /./);
        await sink.close();
        await expectFailure(again(), 'transient', /./);
      } finally {
        await (up ?? destination.up)();
      }
      await again();
      expect(await held()).toEqual(pairs('b=2 c=3'));
    });
  }

  if (destination.wrongSecret) {
    test('stops for good at wrong credentials, and does not repeat them', async () => {
      const sink = await make({ secret: destination.wrongSecret(destination.port?.()) });
      const attempt = sink.open().then(() => send(sink, changes('i', 'a=1')));
      const { message, hint } = await expectFailure(attempt, 'critical', /password|credential|secret/i);
      expect(`${message} ${hint}`).not.toContain('hunter2');
    });
  }

  valueConformance(suite);
  programConformance(suite);
}
