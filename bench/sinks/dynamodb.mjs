// dynamodb=http://127.0.0.1:PORT, against the client's own BatchWriteItem.
import { DynamoDB, paginateScan } from '@aws-sdk/client-dynamodb';
import { MOTO, secretFor, sending, settingsFor } from '../messages.mjs';
import { COLUMNS } from '../rig.mjs';

export const RUNS = 1;
export const BLOCKS = 100;
export const SERVER = MOTO;

const attributeOf = (value) => (typeof value === 'number' ? { N: `${value}` } : { S: `${value}` });

export async function open({ address }) {
  const client = new DynamoDB(settingsFor(address));
  return {
    keys: (table) => ({ type: 'dynamodb', secret_name: 'OUT', table, endpoint: address }),
    secret: secretFor('dynamodb'),
    prepare: (TableName) =>
      client.createTable({
        ...{ TableName, BillingMode: 'PAY_PER_REQUEST', KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }] },
        AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
      }),
    bare(rows) {
      const requests = rows.map((row) => ({
        PutRequest: { Item: Object.fromEntries(COLUMNS.map((name, at) => [name, attributeOf(row[at])])) },
      }));
      return sending(requests, { size: 25, atOnce: 50 }, (pack, table) =>
        client.batchWriteItem({ RequestItems: { [table]: pack } }),
      );
    },
    async *read(TableName) {
      for await (const { Items } of paginateScan({ client }, { TableName }))
        yield Items.map((item) => COLUMNS.map((name) => item[name].S ?? item[name].N).join());
    },
    remove: (TableName) => client.deleteTable({ TableName }),
    close: () => client.destroy(),
  };
}
