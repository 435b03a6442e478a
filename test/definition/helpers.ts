import { MirrorError } from '../../src/base/errors.ts';
import { parseDocument } from '../../src/definition/load.ts';
import { DefinitionError } from '../../src/definition/problem.ts';
import { toDefinition } from '../../src/definition/to-definition.ts';

export const SAMPLE = `name: usdc
apiVersion: 3
sources:
  base.transfers:
    type: dataset
    dataset_name: base.erc20_transfers
    version: 1.2.0
    start_at: 2024-01-31
    filter: address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'
transforms:
  large:
    primary_key: id
    sql: |
      SELECT id, amount
      FROM base.transfers
      WHERE amount > 1000000
sinks:
  out:
    type: postgres
    from: large
    schema: public
    table: large_transfers
    secret_name: MY_DB
`;

/** The sample with one passage replaced. */
export function edited(before, after) {
  if (!SAMPLE.includes(before)) throw new Error(`the sample has no ${before}`);
  return SAMPLE.replace(before, () => after);
}

export const withSinkKeys = (lines) => `${SAMPLE}${lines.replace(/^/gm, '    ')}\n`;

export function load(text) {
  const { data, explain } = parseDocument(text, 'p.yaml');
  try {
    return toDefinition(data, { cwd: '/project' });
  } catch (error) {
    throw error instanceof DefinitionError ? explain(error.problems) : error;
  }
}

/** The message that a user sees for a file that must be refused. */
export function refusal(text) {
  try {
    load(text);
  } catch (error) {
    if (error instanceof MirrorError && error.kind === 'critical') return error.message;
    throw error;
  }
  throw new Error('the file was accepted');
}
