// sqs=http://127.0.0.1:PORT of moto, against the client's own SendMessageBatch.
import { SQS } from '@aws-sdk/client-sqs';
import { MOTO, objectOf, secretFor, sending, settingsFor } from '../messages.mjs';

export const RUNS = 1;
export const BLOCKS = 4;
export const SERVER = MOTO;

export async function open({ address }) {
  const client = new SQS(settingsFor(address));
  let QueueUrl;
  return {
    keys: () => ({ type: 'sqs', secret_name: 'OUT', queue_url: QueueUrl, endpoint_url: address }),
    secret: secretFor('sqs'),
    async prepare(QueueName) {
      ({ QueueUrl } = await client.createQueue({ QueueName }));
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
    // moto takes time in the square of a queue's length to give its messages out, so they come from its own dump.
    async *read() {
      const { Message: all } = (await (await fetch(`${address}/moto-api/data.json`)).json()).sqs;
      const { Attributes } = await client.getQueueAttributes({ QueueUrl, AttributeNames: ['All'] });
      const held = all.slice(all.length - Number(Attributes.ApproximateNumberOfMessages));
      yield held.map(({ body }) => Object.values(JSON.parse(body).body).join());
    },
    remove: () => client.deleteQueue({ QueueUrl }),
    close: () => client.destroy(),
  };
}
