// ClickHouse's engine, chdb, behind as much of its HTTP interface as the sink uses. Queries run one at a time.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

const [chdb, port, login] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'chainmirror-clickhouse-'));
const session = new (createRequire(import.meta.url)(chdb).Session)(join(folder, 'data'));
const upload = join(folder, 'upload');

const NOT_SETTINGS = ['query', 'query_id', 'database', 'default_format', 'wait_end_of_query'];
const DENIED = 'Code: 516. DB::Exception: Authentication failed: password is incorrect. (AUTHENTICATION_FAILED)';

const quoted = (text) => `'${text.replace(/['\\]/g, '\\$&')}'`;
const ask = async (sql, format = 'TabSeparated') => (await session.queryAsync(sql, { format })).bytes();

/** The engine has no request to read rows from, so it gets them as a file. */
function statementOf(query, body) {
  if (query === null) return body.toString();
  writeFileSync(upload, body);
  return query.replace(/input\(('[^']*')\) FORMAT (\w+)$/, `file(${quoted(upload)}, $2, $1)`);
}

async function answer({ url, headers }, body) {
  if (headers.authorization !== `Basic ${Buffer.from(login).toString('base64')}`) throw new Error(DENIED);
  const { searchParams } = new URL(url, 'http://server');
  const settings = [...searchParams].filter(([name]) => !NOT_SETTINGS.includes(name));
  const given = settings.map(([name, value]) => `${name} = ${quoted(value)}`).join(', ');
  await ask(
    `USE \`${searchParams.get('database') ?? 'default'}\`; SET insert_deduplication_token = ''; ${given && `SET ${given}`}`,
  );
  const statement = statementOf(searchParams.get('query'), body);
  const [ending, format = searchParams.get('default_format') ?? undefined] = /\sFORMAT (JSON\w+)\s*$/.exec(
    statement,
  ) ?? [''];
  return ask(statement.slice(0, statement.length - ending.length), format);
}

await ask('CREATE DATABASE chain ENGINE = Atomic');
let last = Promise.resolve();
createServer(async (request, response) => {
  const body = await buffer(request).catch(() => null);
  if (!body) return;
  last = last
    .then(() => answer(request, body))
    .then(
      (bytes) => response.end(bytes),
      ({ message }) => response.writeHead(message === DENIED ? 403 : 500).end(message),
    );
}).listen(Number(port), '127.0.0.1');

process.on('SIGTERM', async () => {
  await last;
  session.close();
  rmSync(folder, { recursive: true });
  process.exit();
});
