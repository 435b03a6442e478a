import {
  CreateTableCommand,
  DescribeTableCommand,
  DynamoDBClient,
  type ScalarAttributeType,
  ScanCommand,
  type TableDescription,
} from '@aws-sdk/client-dynamodb';
import { systemClock } from '../../base/clock.ts';
import { critical, transient } from '../../base/errors.ts';
import type { DynamodbSinkDefinition } from '../../definition/sink-types/aws.ts';
import { AwsCalls, clientSettings, unless } from '../../storage/stores/aws.ts';
import { hasIndexOn } from '../audit/reading.ts';
import { parseAwsSecret } from '../common/aws.ts';
import { fromSecret } from '../common/secret.ts';
import type { SinkContext } from '../sink.ts';
import { type Declared, type Item, JOINED_KEY, keyTypeOf } from './items.ts';

const NEW_TABLE = { looks: 240, everyMs: 500 };

/** Imitations of DynamoDB give a table no id. */
export const incarnationOf = (table: TableDescription | null): string | undefined =>
  table?.TableId ?? table?.CreationDateTime?.toISOString();

/** One table, and the client that reaches it. */
export class Table {
  readonly name: string;
  readonly client: DynamoDBClient;
  readonly calls = new AwsCalls();
  readonly #context: SinkContext;

  constructor({ secretName, table, region, endpoint }: DynamodbSinkDefinition, context: SinkContext) {
    const access = fromSecret(secretName, () => parseAwsSecret(context.secret(secretName), 'dynamodb'));
    this.name = table;
    this.#context = context;
    this.client = new DynamoDBClient(
      clientSettings({ ...access, ...(region && { region }), ...(endpoint && { endpoint }) }),
    );
  }

  /** Null if there is none. */
  async describe(): Promise<TableDescription | null> {
    const command = new DescribeTableCommand({ TableName: this.name });
    const finding = this.calls.make(`find the table ${this.name}`, (options) => this.client.send(command, options));
    return (await unless(/ResourceNotFound/, finding))?.Table ?? null;
  }

  /** Creates the table if it is missing, and waits until it can be written. */
  async prepare(): Promise<{ found: TableDescription; isNew: boolean }> {
    let found = await this.describe();
    const isNew = !found || found.TableStatus === 'CREATING';
    if (!found) await this.#create();
    for (let look = 0; !found || found.TableStatus === 'CREATING'; look++) {
      if (look === NEW_TABLE.looks) throw transient(`The table ${this.name} is still being created.`);
      if (look > 0) await systemClock.sleep(NEW_TABLE.everyMs, this.calls.signal);
      found = await this.describe();
    }
    if (found.TableStatus === 'DELETING') throw transient(`The table ${this.name} is being deleted.`);
    return { found, isNew };
  }

  /** Its items, by consistent reads of so many at most. */
  async *scan(Limit?: number): AsyncGenerator<Item[]> {
    let after: Item | undefined;
    do {
      const command = new ScanCommand({ TableName: this.name, ConsistentRead: true, ExclusiveStartKey: after, Limit });
      const page = await this.calls.make(`read the table ${this.name}`, (options) =>
        this.client.send(command, options),
      );
      yield page.Items ?? [];
      after = page.LastEvaluatedKey;
    } while (after);
  }

  async hasItems(): Promise<boolean> {
    for await (const items of this.scan(1)) if (items.length > 0) return true;
    return false;
  }

  /** Fails unless the table keeps the rows apart, and their values exact. */
  fit({ KeySchema = [], AttributeDefinitions = [] }: TableDescription): Declared {
    const { key, columns } = this.#context;
    const held = KeySchema.map(({ AttributeName }) => AttributeName as string);
    if (!hasIndexOn([held], key) && !hasIndexOn([held], [JOINED_KEY])) {
      throw critical(
        `The key of the table ${this.name} is (${held.join(', ')}), and the sink's is (${key.join(', ')}).`,
        {
          hint: "Set primary_key to the table's key, or name another table.",
        },
      );
    }
    const declared = new Map(
      AttributeDefinitions.map((one) => [one.AttributeName as string, one.AttributeType as ScalarAttributeType]),
    );
    for (const { name, type } of columns) {
      const wanted = declared.get(name) ?? 'S';
      if (wanted === 'S' || wanted === keyTypeOf(type)) continue;
      throw critical(
        `The table ${this.name} has ${name} as a key of type ${wanted}, which cannot hold every ${type.kind} value.`,
        {
          hint: `Cast the column in a SQL transform, or give the key the type ${keyTypeOf(type)}.`,
        },
      );
    }
    return declared;
  }

  close(): void {
    this.calls.close();
    this.client.destroy();
  }

  async #create(): Promise<void> {
    const key = this.#context.key.length > 2 ? [JOINED_KEY] : this.#context.key;
    const typeOf = (name: string): ScalarAttributeType =>
      keyTypeOf(this.#context.columns.find((one) => one.name === name)?.type ?? { kind: 'text' });
    const command = new CreateTableCommand({
      TableName: this.name,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: key.map((name, at) => ({ AttributeName: name, KeyType: at === 0 ? 'HASH' : 'RANGE' })),
      AttributeDefinitions: key.map((name) => ({ AttributeName: name, AttributeType: typeOf(name) })),
    });
    const creating = this.calls.make(`create the table ${this.name}`, (options) => this.client.send(command, options));
    await unless(/ResourceInUse/, creating);
  }
}
