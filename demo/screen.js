import { fileURLToPath } from 'node:url';
import { styleText } from 'node:util';

const QUERY = fileURLToPath(new URL('query.js', import.meta.url));

const short = (hex) => `${hex.slice(0, 6)}…${hex.slice(-4)}`;
const tokens = (amount) => (Number(amount) / 1e18).toFixed(2).padStart(7);
const paint = (style, text) => (process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text);

export const howToQuery = (database) => `To query the table, from another terminal:

  node "${QUERY}" "${database}" \\
    "SELECT recipient, count(*) AS transfers FROM transfers GROUP BY recipient"
`;

export const welcome = (url, pipeline, database) => `
${paint('bold', 'Chainmirror demo')}

A local chain at ${url} makes token transfers, and now and then replaces its last blocks.
"chainmirror run ${pipeline}" mirrors them into a SQLite table.
Rows that arrive show as ${paint('green', '+')}, and rows that a reorg retracts as ${paint('red', '-')}.

${howToQuery(database)}
Ctrl-C ends the demo and deletes its files. To run a pipeline of your own: npm start -- my.yaml
`;

/** One line of the `print` sink, in brief. */
export function describeChange({ _gs_op, block_number, sender, recipient, amount }) {
  const row = `block ${String(block_number).padStart(3)}  ${short(sender)} → ${short(recipient)} ${tokens(amount)} tokens`;
  return _gs_op === 'd' ? paint('red', `- ${row}  retracted`) : `${paint('green', '+')} ${row}`;
}

export const describeReorg = (first, last) =>
  paint('yellow', `\nReorg: the chain replaces blocks ${first} to ${last}.`);

export const describeCounts = (rows, transfers) =>
  paint('dim', `  rows in the table: ${rows}, transfers on the chain: ${transfers}`);
