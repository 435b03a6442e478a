// One job for each kind of transform, all over the same transfers.
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAbi } from 'viem';
import { transfers } from './datasets.mjs';

const HANDLER_MS = 20;
const [ID, BLOCK, SENDER, RECIPIENT, AMOUNT] = [0, 1, 5, 6, 7];
const PLACE = 'id, block_number, block_timestamp, transaction_hash, address';
const MOVES = { sql: `SELECT ${transfers.columns} FROM chain`, primary_key: 'id' };
const ERC20 = JSON.stringify(
  parseAbi(
    ['Transfer', 'Approval'].map((name) => `event ${name}(address indexed a, address indexed b, uint256 value)`),
  ),
);

/** The same rows, as Goldsky's guide to ERC-20 transfers makes them. */
const decoded = {
  ...transfers,
  dataset: 'raw_logs',
  transforms: {
    decoded: { sql: `SELECT *, _gs_log_decode('${ERC20}', topics, data) AS decoded FROM chain` },
    clean: {
      sql: `SELECT *, decoded.event_params AS event_params, decoded.event_signature AS event_name FROM decoded
        WHERE decoded IS NOT NULL AND decoded.event_signature = 'Transfer'`,
    },
    picked: {
      sql: `SELECT ${PLACE}, lower(event_params[1]) AS sender, lower(event_params[2]) AS recipient,
        CAST(event_params[3] AS NUMERIC(78)) AS amount FROM clean`,
    },
  },
};

/** `rowsOf` gives the rows that the SQL must make of one transfer. */
const query = (sql, rowsOf, more = {}) => ({
  ...transfers,
  columns: 'id, v',
  transforms: { picked: { primary_key: more.key ?? 'id', sql: `SELECT ${sql}` } },
  rows: (chain, block, memory) => transfers.rows(chain, block).flatMap((row) => rowsOf(row, memory)),
  ...more,
});

const inEther = (amount) =>
  String(amount)
    .padStart(19, '0')
    .replace(/\d{18}$/, '.$&');

const halving = (stage) => ({
  ...transfers,
  share: 0.2,
  transforms: { moves: MOVES, picked: { from: 'moves', ...stage } },
  rows: (chain, block) => transfers.rows(chain, block).map((row) => row.with(AMOUNT, row[AMOUNT] / 2n)),
});

const throughHandler = (keys) => ({
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a pipeline's variable
  ...halving({ type: 'handler', url: '${HANDLER_URL}', ...keys }),
  async handler(request, response) {
    const [rows] = await Promise.all([json(request), sleep(HANDLER_MS)]);
    response.end(JSON.stringify(rows.map((row) => ({ ...row, amount: String(BigInt(row.amount) / 2n) }))));
  },
});

/** Keeps the transfers whose sender has been a recipient, of those recipients that begin with a prefix. */
const afterReceiving = (prefix) => ({
  ...transfers,
  transforms: {
    moves: MOVES,
    seen: {
      ...{ type: 'dynamic_table', backend_type: 'InMemory', backend_entity_name: 'seen' },
      sql: `SELECT recipient FROM moves WHERE recipient LIKE '${prefix}%'`,
    },
    picked: { sql: `SELECT * FROM moves WHERE dynamic_table_check('seen', sender)` },
  },
  rows(chain, block, members) {
    const rows = transfers.rows(chain, block);
    for (const row of rows) if (row[RECIPIENT].startsWith(prefix)) members.set(row[RECIPIENT], true);
    return rows.filter((row) => members.has(row[SENDER]));
  },
});

export const TRANSFORMS = {
  decoded,
  arithmetic: query('id, amount // 1000 * 997 - amount % 7 AS v FROM chain', (row) => [
    [row[ID], (row[AMOUNT] / 1000n) * 997n - (row[AMOUNT] % 7n)],
  ]),
  decimal: query('id, CAST(CAST(amount AS STRING) AS DECIMAL(78, 18)) / 1e18 AS v FROM chain', (row) => [
    [row[ID], inEther(row[AMOUNT])],
  ]),
  unnest: query(
    "id || '_' || CAST(n AS STRING) AS id, v FROM chain, UNNEST([sender, recipient]) WITH ORDINALITY u (v, n)",
    (row) => [SENDER, RECIPIENT].map((side, index) => [`${row[ID]}_${index + 1}`, row[side]]),
  ),
  join: query('a.id, b.recipient AS v FROM chain a JOIN chain b ON a.id = b.id', (row) => [[row[ID], row[RECIPIENT]]]),
  'latest-per-holder': query(
    'recipient, block_number, amount FROM chain',
    (row) => [[row[RECIPIENT], row[BLOCK], row[AMOUNT]]],
    { key: 'recipient', columns: 'recipient, block_number, amount' },
  ),
  'count-per-holder': query(
    'recipient, count(*) AS v FROM chain GROUP BY recipient',
    ({ [RECIPIENT]: holder }, counts) => [[holder, counts.set(holder, (counts.get(holder) ?? 0) + 1).get(holder)]],
    { key: 'recipient', columns: 'recipient, v' },
  ),
  handler: throughHandler({}),
  'handler-one-column': throughHandler({ payload_columns: ['amount'] }),
  script: halving({
    ...{ type: 'script', language: 'javascript' },
    script: 'const invoke = (data) => ({ ...data, amount: BigInt(data.amount) / 2n });',
  }),
  'small-dynamic-table': afterReceiving('0x0'),
  'large-dynamic-table': afterReceiving('0x'),
};
