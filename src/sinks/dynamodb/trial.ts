import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { AwsCalls, clientSettings, unless } from '../../storage/stores/aws.ts';
import { notThatService, parseAwsSecret } from '../common/aws.ts';
import { fromSecret } from '../common/secret.ts';

export async function tryDynamodb(name: string, value: string): Promise<string> {
  const settings = fromSecret(name, () => clientSettings(parseAwsSecret(value, 'dynamodb')));
  const client = new DynamoDBClient(settings);
  const listing = new AwsCalls().make('list the tables', (options) =>
    client.send(new ListTablesCommand({ Limit: 1 }), options),
  );
  const listed = await unless(/AccessDenied/, listing).finally(() => client.destroy());
  if (listed && !listed.TableNames) throw notThatService('DynamoDB');
  const denied = listed ? '' : ' They have no permission to list tables, which the sink does not need.';
  return `DynamoDB in ${settings.region} accepts the credentials.${denied}`;
}
