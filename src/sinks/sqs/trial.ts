import { ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { AwsCalls, clientSettings, unless } from '../../storage/stores/aws.ts';
import { notThatService, parseAwsSecret } from '../common/aws.ts';
import { fromSecret } from '../common/secret.ts';

export async function trySqs(name: string, value: string): Promise<string> {
  const settings = fromSecret(name, () => clientSettings(parseAwsSecret(value, 'sqs')));
  const client = new SQSClient(settings);
  const listing = new AwsCalls().make('list the queues', (options) =>
    client.send(new ListQueuesCommand({ MaxResults: 1 }), options),
  );
  const listed = await unless(/AccessDenied/, listing).finally(() => client.destroy());
  if (listed && !listed.$metadata.requestId) throw notThatService('SQS');
  const denied = listed ? '' : ' They have no permission to list queues, which the sink does not need.';
  return `SQS in ${settings.region} accepts the credentials.${denied}`;
}
