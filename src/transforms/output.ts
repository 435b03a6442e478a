import type { SinkDefinition } from '../definition/definition.ts';
import { DefinitionError, type Problem } from '../definition/problem.ts';
import { didYouMean } from '../definition/values.ts';
import { type Column, POSITION } from '../engine/columns.ts';
import { quoteName } from '../engine/quote.ts';
import { typeSql } from './expressions/types.ts';
import { keyScopeOf } from './key-scope.ts';
import type { BlockQuery, Output } from './plan.ts';
import { type Origin, type Relation, sameName, withInputs, withJoined } from './relations/relation.ts';
import { columnTypeOf, selectStored } from './storage.ts';
import { planWinner } from './winner.ts';

type Path = Problem['path'];

/** Some sinks' clients take a row as an object, which would lose that name. */
function namesPrototype({ name, type }: Column): boolean {
  if (type.kind === 'list') return namesPrototype({ name, type: type.item });
  return name === '__proto__' || (type.kind === 'struct' && type.fields.some(namesPrototype));
}

export function columnsOf({ fields }: Relation, path: Path): Column[] {
  return fields.map(({ name, type: bound }) => {
    const type = columnTypeOf(bound);
    if (type && namesPrototype({ name, type })) {
      const message = 'No column, and no field of one, can be named __proto__.';
      throw new DefinitionError([{ path, message, hint: 'Rename it.' }]);
    }
    if (type) return { name, type };
    const message = `The column ${name} has the type ${typeSql(bound)}, which a sink cannot hold.`;
    throw new DefinitionError([{ path, message, hint: 'Cast it to another type, such as STRING.' }]);
  });
}

/** The key, as positions among the fields. */
function findKey(key: Relation['key'], { fields }: Relation, from: string, path: Path): number[] {
  if (!key) {
    const message = `${from} has no key to take over: its inputs have different keys, or it selects no whole GROUP BY.`;
    throw new DefinitionError([{ path, message, hint: 'Give it a primary_key.' }]);
  }
  const names = fields.map(({ name }) => name);
  const positions = key.map((wanted) => {
    const position = names.findIndex((name) => sameName(name, wanted));
    if (position >= 0) return position;
    const hint = didYouMean(wanted, names) ?? `Select it, or set primary_key to some of ${names.join(', ')}.`;
    throw new DefinitionError([{ path, message: `The key column ${wanted} is not a column of ${from}.`, hint }]);
  });
  return [...new Set(positions)];
}

const isPlainColumn = (origin: Origin | undefined): boolean => !!origin && 'column' in origin;

const isBlockNumber = (origin: Origin | undefined): boolean =>
  !!origin && 'column' in origin && origin.column.meaning === 'block_number' && !origin.prefix && !origin.suffix;

function findBlockColumn(columns: readonly Column[], { branches }: Relation): string | null {
  const found = columns.filter((_, index) => branches.every(({ origins }) => isBlockNumber(origins[index])));
  return (found.find(({ type }) => type.kind === 'int64') ?? found[0])?.name ?? null;
}

/** A SELECT from a relation, with all that it reads. */
export function blockQuery(input: Relation, select: string): BlockQuery {
  const relations = [...withInputs(input)];
  // Written in place at each use, so that DuckDB computes only the columns that are read.
  const steps = relations.map(({ name, sql }) => `${quoteName(name)} AS NOT MATERIALIZED (${sql})`);
  const stages = relations
    .flatMap((one) => one.stages ?? [])
    .flatMap((stage) => [...(stage.input?.stages ?? []), stage]);
  const sources = withJoined(input.branches).map(({ source }) => source);
  return {
    sources: [...new Set([...sources, ...stages.flatMap((stage) => stage.input?.sources ?? [])])],
    stages: [...new Set(stages)],
    key: [],
    query: `WITH ${steps.join(', ')} ${select}`,
  };
}

/** `place` is where the sink's input is defined: `['transforms', name]` or `['sources', name]`. */
export function planOutput(sink: SinkDefinition, input: Relation, place: Path): Output {
  const columns = columnsOf(input, [...place, 'sql']);
  const keyPath = [...(sink.primaryKey ? ['sinks', sink.name] : place), 'primary_key'];
  const key = findKey(sink.primaryKey ?? input.key, input, sink.from, keyPath);
  const stored = input.fields.map((field, index) =>
    selectStored(
      field,
      input.branches.every(({ origins }) => isPlainColumn(origins[index])),
    ),
  );
  const list = [...stored, ...Object.values(POSITION)];
  return {
    sink: sink.name,
    ...blockQuery(input, `SELECT ${list.join(', ')} FROM ${quoteName(input.name)}`),
    columns,
    key: key.map((position) => (columns[position] as Column).name),
    keyScope: keyScopeOf(input.branches, key),
    winner: planWinner(sink, columns),
    blockColumn: findBlockColumn(columns, input),
  };
}
