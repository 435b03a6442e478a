// Usage: node demo/query.js FILE "SELECT ...", for a machine without the sqlite3 command.
import { DatabaseSync } from '@photostructure/sqlite';

const [file, sql] = process.argv.slice(2);
try {
  console.table(new DatabaseSync(file, { readOnly: true, timeout: 5000 }).prepare(sql).all());
} catch (error) {
  console.error(`Cannot query ${file}: ${error.message}`);
  process.exitCode = 1;
}
