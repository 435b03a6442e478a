// sqs=http://127.0.0.1:PORT, against the client's own SendMessageBatch.
import { SQS } from '@aws-sdk/client-sqs';
import { MOTO, objectOf, secretFor, sending, settingsFor } from '../messages.mjs';

export const BLOCKS = 6;
export const SERVER = MOTO;

export async function open({ address }) {
  const client = new SQS(settingsFor(address));
  let QueueUrl;
  return {
    keys: () => ({ type: 'sqs', secret_name: 'OUT', queue_url: QueueUrl, endpoint_url: address }),
    secret: secretFor('sqs'),
    async prepare(QueueName) {
      ({ QueueUrl } = await client.createQueue({ QueueName, Attributes: { VisibilityTimeout: '43200' } }));
    },
    bare(rows) {
      const entries = rows.map((row, at) => ({
        Id: `${at}`,
        MessageBody: JSON.stringify({
          op: 'c',
          body: objectOf(row),
        }),
        MessageAttributes: { version: { DataType: 'Number', StringValue: '1' } },
      }));
      return sending(entries, { size: 10, atOnce: 32 }, (Entries) => client.sendMessageBatch({ QueueUrl, Entries }));
    },
    async *read() {
      for (;;) {
        const { Messages = [] } = await client.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10 });
        if (Messages.length === 0) return;
        yield Messages.map(({ Body }) => Object.values(JSON.parse(Body).body).join());
      }
    },
    remove: () => client.deleteQueue({ QueueUrl }),
    close: () => client.destroy(),
  };
}
