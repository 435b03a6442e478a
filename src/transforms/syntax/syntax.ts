import type { Engine } from '../../engine/engine.ts';
import { quoteText } from '../../engine/quote.ts';
import { locationOf, Refusal, refusalFrom } from '../refusal.ts';
import { select } from './build.ts';
import { checkCaseCopies } from './case-copies.ts';
import { respell } from './respelling.ts';
import { tokensOf } from './tokens.ts';
import { type Expression, isCallOf, isExpression, type Located, type Query } from './tree.ts';

export const SQL_BYTES_MAX = 1_000_000;
export const NESTING_MAX = 200;

/** DuckDB copies the arguments of these, so nesting them costs far more than their text shows. */
const COPYING_FUNCTIONS = ['nullif', 'split_index', 'split_part'];
const COPYING_LEVELS = 20;

const CONDITION_START = 'SELECT 1 WHERE ';

type Parsed =
  | { error: false; statements: { node: Query }[] }
  | { error: true; error_type: string; error_message: string; position?: string };

function levelsOf(part: object): number {
  if (!isExpression(part)) return 'from_table' in part ? 1 : 0;
  return part.class === 'BETWEEN' || isCallOf(part, ...COPYING_FUNCTIONS) ? COPYING_LEVELS : 1;
}

/** Makes locations count from the user's own text, and bounds the depth before anything recurses. */
function inspect(root: Query, source: Buffer, placeOf: (byte: number) => number): void {
  const pending: [part: object & Located, depth: number][] = [[root, 0]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [part, depth] = next;
    const location = locationOf(part);
    if (location !== undefined) part.query_location = placeOf(location);
    if (depth > NESTING_MAX) {
      throw new Refusal(`The SQL is nested more than ${NESTING_MAX} levels deep.`, 'Split it into steps.', part);
    }
    // DuckDB reads 0x1f as a zero that is named x1f.
    const isConstant = isExpression(part) && part.class === 'CONSTANT' && location !== undefined;
    if (isConstant && source.toString('latin1', location, location + 2).toLowerCase() === '0x') {
      throw new Refusal('A hex value needs quotes.', "Write it as '0x…'.", part);
    }
    const below = depth + levelsOf(part);
    for (const inner of Object.values(part)) if (typeof inner === 'object' && inner) pending.push([inner, below]);
  }
}

async function parse(engine: Engine, start: string, sql: string): Promise<Query> {
  if (Buffer.byteLength(sql) > SQL_BYTES_MAX) {
    throw new Refusal(`The SQL is longer than ${SQL_BYTES_MAX} bytes.`, 'Split it into steps.');
  }
  if (sql.includes('\0')) throw new Refusal('The SQL holds a NUL character.', 'Remove it.');
  const tokens = tokensOf(sql);
  checkCaseCopies(tokens);
  const own = respell(Buffer.from(sql), tokens);
  const source = start + own.sql;
  const placeOf = (byte: number): number => own.placeOf(Math.max(0, byte - start.length));
  const [row] = await engine.all<{ tree: string }>(`SELECT json_serialize_sql(${quoteText(source)})::VARCHAR AS tree`);
  const parsed = JSON.parse(row?.tree as string) as Parsed;
  if (parsed.error && parsed.error_type === 'parser') {
    const at = { query_location: placeOf(Number(parsed.position)) };
    const hint = 'Check the SQL there. A name that is a keyword, or has a hyphen, needs `backticks`.';
    throw new Refusal(`The SQL cannot be read: ${parsed.error_message}.`, hint, at);
  }
  const [statement, ...others] = parsed.error ? [] : parsed.statements;
  if (!statement || others.length > 0) {
    throw new Refusal('The SQL must be one SELECT statement.', 'PIVOT and other statements cannot run here.');
  }
  inspect(statement.node, Buffer.from(source), placeOf);
  return statement.node;
}

export const parseQuery = (engine: Engine, sql: string): Promise<Query> => parse(engine, '', sql);

/** Only the condition's own tree is kept, so no text can reach past it. */
export async function parseCondition(engine: Engine, sql: string): Promise<Expression> {
  const query = await parse(engine, CONDITION_START, sql);
  if (query.type === 'SELECT_NODE' && query.where_clause) {
    const clauses = [query.having, query.qualify, query.sample, ...query.modifiers, ...(query.group_sets ?? [])];
    if (!clauses.some(Boolean) && query.aggregate_handling === 'STANDARD_HANDLING') return query.where_clause;
  }
  throw new Refusal('A filter is one condition, with no clause after it.', 'Write only what would follow WHERE.');
}

/** The same for trees that differ only in where they were written. */
export const serialize = (tree: object): string =>
  JSON.stringify(tree, (key, value) => (key.startsWith('query_location') ? undefined : value));

export async function printQuery(engine: Engine, node: Query): Promise<string> {
  const tree = quoteText(serialize({ error: false, statements: [{ node }] }));
  const [row] = await engine.all<{ sql: string }>(`SELECT json_deserialize_sql(${tree}) AS sql`).catch((error) => {
    throw refusalFrom(error);
  });
  return row?.sql as string;
}

export const printExpression = async (engine: Engine, node: Expression): Promise<string> =>
  (await printQuery(engine, select([node]))).slice('SELECT '.length);
