import { Refusal } from '../refusal.ts';
import { expressionsIn, type Query, type Select, type SetOperation, type Table } from '../syntax/tree.ts';
import { notRowByRow } from './row-scope.ts';

const MODIFIERS: Record<string, string> = { DISTINCT_MODIFIER: 'DISTINCT', ORDER_MODIFIER: 'ORDER BY' };

function checkSelect(query: Select): void {
  if (query.qualify) throw notRowByRow('QUALIFY', query.qualify);
  if (query.sample) throw notRowByRow('Sampling', query.from_table);
}

function checkSetOperation({ setop_type: type, setop_all: all }: SetOperation): void {
  if (type === 'UNION_BY_NAME') {
    throw new Refusal('UNION BY NAME is not supported.', 'Use UNION ALL, with the columns in the same order.');
  }
  if (type !== 'UNION') throw notRowByRow(type);
  if (!all) throw new Refusal(notRowByRow('UNION without ALL').message, 'Write UNION ALL.');
}

/** Refuses each clause that looks at more than one row, but for GROUP BY and HAVING. */
export function checkClauses(query: Query): asserts query is Select | SetOperation {
  if (query.type === 'SELECT_NODE') checkSelect(query);
  else if (query.type === 'SET_OPERATION_NODE') checkSetOperation(query);
  else if (query.type === 'RECURSIVE_CTE_NODE') throw notRowByRow('WITH RECURSIVE');
  else throw new Refusal('WITH can hold only a SELECT.', 'Remove the other statement.');
  const [modifier] = query.modifiers;
  if (modifier) throw notRowByRow(MODIFIERS[modifier.type] ?? 'LIMIT or OFFSET', expressionsIn(modifier)[0]);
}

/** Why a FROM that is no name, subquery or join cannot be read. */
export function refuseTable(table: Table): Refusal {
  const hint = 'Select FROM a source or a transform.';
  switch (table.type) {
    case 'PIVOT':
      return notRowByRow('PIVOT or UNPIVOT', table);
    case 'EMPTY':
      return new Refusal('A SELECT with no FROM is not supported: its row belongs to no block.', hint);
    case 'EXPRESSION_LIST':
      return new Refusal('VALUES is not supported: its rows belong to no block.', hint);
    case 'TABLE_FUNCTION':
      return new Refusal(`The table function ${table.function.function_name} is not supported.`, hint, table);
    default:
      return new Refusal('DESCRIBE, SHOW and SUMMARIZE are not supported.', hint, table);
  }
}
