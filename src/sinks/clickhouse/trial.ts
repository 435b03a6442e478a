import { critical } from '../../base/errors.ts';
import { Connection } from './connection.ts';

export async function tryClickHouse(name: string, value: string): Promise<string> {
  const connection = new Connection(name, value);
  try {
    const { place, user, database } = connection;
    const version = await connection.greet();
    const [[readOnly] = []] = await connection.all("SELECT toString(getSetting('readonly'))");
    if (readOnly !== '0') {
      throw critical(`${place}: ${user} has no permission to write.`, {
        hint: 'Give the user the permissions that docs/sinks/clickhouse.md lists.',
      });
    }
    return `${place}, version ${version}, lets ${user} into ${database}. Grants are checked when a sink opens.`;
  } finally {
    await connection.close();
  }
}
