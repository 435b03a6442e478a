import { critical } from '../../base/errors.ts';
import { Connection } from './connection.ts';

/** A grant of INSERT, or of a role, whose own grants are not listed. */
const MAY_WRITE = /^GRANT (?:(?:.*, )?(?:ALL|INSERT)\b|(?!.* ON ))/;

export async function tryClickHouse(name: string, value: string): Promise<string> {
  const connection = new Connection(name, value);
  try {
    const { place, user, database } = connection;
    const version = await connection.greet();
    const [[readOnly] = []] = await connection.all("SELECT toString(getSetting('readonly'))");
    const grants = (await connection.all('SHOW GRANTS')).flat();
    if (readOnly !== '0' || !grants.some((grant) => MAY_WRITE.test(`${grant}`))) {
      throw critical(`${place}: ${user} has no permission to write.`, {
        hint: 'Give the user the permissions that docs/sinks/clickhouse.md lists.',
      });
    }
    return `${place}, version ${version}, lets ${user} into ${database}. Grants on a table are checked when a sink opens.`;
  } finally {
    await connection.close();
  }
}
