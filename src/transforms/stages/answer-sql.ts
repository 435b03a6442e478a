// The SQL on both sides of a handler or a script: rows into JSON, and stored answers back into typed columns.
import { type Column, type ColumnType, POSITION, storageType, WIDE_DIGITS } from '../../engine/columns.ts';
import { quoteName, quoteText } from '../../engine/quote.ts';
import { scaleField } from '../expressions/types.ts';
import { positionOfPart } from '../relations/reading.ts';
import type { Field } from '../relations/relation.ts';
import { forJson } from '../storage.ts';
import { answersInput } from './stage.ts';

/**
 * The digest leaves out the branch, which a new version or the rows of another fork can shift. Equal rows at one place
 * thus share an answer.
 */
export function selectQuestions(relation: string, columns: readonly Field[]): string {
  const fields = columns.map(({ name, type }) => `${quoteText(name)}: ${forJson(quoteName(name), type, name)}`);
  const position = Object.values(POSITION).join(', ');
  return `SELECT left(sha256(concat_ws(' ', ${POSITION.transaction}, ${POSITION.item}, question)), 32) AS digest, *
    FROM (SELECT to_json({${fields.join(', ')}})::VARCHAR AS question, ${position} FROM ${quoteName(relation)})`;
}

function shapeOf(type: ColumnType): unknown {
  if (type.kind === 'list') return [shapeOf(type.item)];
  if (type.kind !== 'struct') return 'VARCHAR';
  return Object.fromEntries(type.fields.map((field, index) => [`c${index}`, shapeOf(field.type)]));
}

function typed(value: string, type: ColumnType): string {
  if (type.kind === 'list') return `list_transform(${value}, lambda _cm_element: ${typed('_cm_element', type.item)})`;
  if (type.kind === 'struct') {
    const fields = type.fields.map(
      ({ name, type }, index) => `${quoteText(name)}: ${typed(`(${value}).c${index}`, type)}`,
    );
    return `CASE WHEN ${value} IS NOT NULL THEN {${fields.join(', ')}} END`;
  }
  if (type.kind === 'decimal' && type.precision > WIDE_DIGITS)
    return `CASE WHEN ${value} IS NOT NULL THEN {${scaleField(type.scale)}: replace(${value}, '.', '')::BIGNUM} END`;
  if (type.kind === 'binary') return `unhex(${value})`;
  return `${value}::${type.kind === 'wide' ? 'BIGNUM' : storageType(type)}`;
}

/** Types the columns of a relation that has stored answers in `row`. */
export function selectTypedAnswers(answers: string, columns: readonly Column[], more: readonly string[] = []): string {
  const shape = quoteText(JSON.stringify(shapeOf({ kind: 'struct', fields: [...columns] })));
  const list = columns.map(({ name, type }, index) => `${typed(`(_cm_row).c${index}`, type)} AS ${quoteName(name)}`);
  return `SELECT ${[...list, ...more].join(', ')} FROM (SELECT *, from_json("row", ${shape}) AS _cm_row FROM ${answers})`;
}

/** A row that has no stored answer gives no rows. */
export function selectAnswered(stage: string, questions: string, columns: readonly Column[], repeats: boolean): string {
  const { branch, ...place } = POSITION;
  const joined = `(${questions}) q JOIN ${answersInput(stage)} a ON a.block = q.${place.block} AND a.digest = q.digest`;
  // OFFSET keeps DuckDB from trying a later condition, which may fail, on the answers for other rows.
  const rows = `(SELECT q.* EXCLUDE (question), part, "row" FROM ${joined} WHERE "row" IS NOT NULL OFFSET 0)`;
  const position = [...Object.values(place), `${repeats ? positionOfPart(['part']) : branch} AS ${branch}`];
  return selectTypedAnswers(rows, columns, position);
}
