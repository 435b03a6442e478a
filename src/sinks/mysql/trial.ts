import { critical } from '../../base/errors.ts';
import { Connection } from './connection.ts';

export async function tryMySql(name: string, value: string): Promise<string> {
  const connection = new Connection(name, value);
  try {
    await connection.connect();
    const { place, login } = connection;
    const [[version, readOnly] = []] = await connection.all('SELECT VERSION(), CAST(@@read_only AS CHAR)');
    if (readOnly === '1' || readOnly === 'ON')
      throw critical(`${place} is read-only.`, { hint: 'Name the primary in the secret.' });
    // A role's own grants are not always listed.
    const grants = (await connection.all('SHOW GRANTS')).flat();
    if (!grants.some((grant) => /^GRANT (ALL|`|[A-Z, ]*INSERT)/.test(`${grant}`))) {
      throw critical(`${place}: ${login.user} has no permission to write a table.`, {
        hint: 'Give the user the permissions that docs/sinks/mysql.md lists.',
      });
    }
    const [[, cipher] = []] = await connection.all("SHOW SESSION STATUS LIKE 'Ssl_cipher'");
    return `${place}, version ${version}, lets ${login.user} write${cipher ? ', over TLS' : ''}.`;
  } finally {
    connection.close();
  }
}
