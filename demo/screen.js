import { fileURLToPath } from 'node:url';
import { styleText } from 'node:util';

const QUERY = fileURLToPath(new URL('query.js', import.meta.url));

const paint = (style, text) => (process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text);

export const welcome = ({ url, pipelines, database, main, home }) => `
${paint('bold', 'Chainmirror demo')}

A local chain at ${url} makes token transfers, and now and then replaces its last blocks.
A server mirrors them into SQLite, by the files in ${pipelines}. To query a table:

  node "${QUERY}" "${database}" \\
    "SELECT * FROM totals"

For another link to the dashboard:

  CHAINMIRROR_HOME="${home}" node "${main}" dashboard

Ctrl-C ends the demo and deletes its files, with any pipelines that you have added.
`;

/** At a terminal the line is written over, so that the link stays in view. */
export function showCounts(reorgs, rows, transfers) {
  const line = `Reorgs: ${reorgs}, rows in the table: ${rows}, transfers on the chain: ${transfers}`;
  process.stdout.write(process.stdout.isTTY ? `\r${paint('dim', line)}\x1b[K` : `${line}\n`);
}
