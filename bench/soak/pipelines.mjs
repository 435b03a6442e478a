// The soak's pipelines, and what the chain says that each table holds: `key` and `value`, as text.
const pipelineOf = (name, transforms) => ({
  name,
  apiVersion: 3,
  sources: { transfers: { type: 'dataset', dataset_name: 'bench.erc20_transfers', start_at: 'earliest' } },
  transforms,
  sinks: { rows: { type: 'postgres', from: 'result', secret_name: 'DB', schema: 'public', table: name } },
});

export const PIPELINES = [
  {
    definition: pipelineOf('plain', {
      result: { primary_key: 'id', sql: 'SELECT id, block_number, recipient, amount FROM transfers' },
    }),
    read: "SELECT id AS key, recipient || ' ' || amount AS value FROM plain",
    expected: (transfers) => new Map(transfers.map(({ id, recipient, amount }) => [id, `${recipient} ${amount}`])),
  },
  {
    definition: pipelineOf('keyed', {
      result: { primary_key: 'recipient', sql: 'SELECT recipient, id, amount FROM transfers' },
    }),
    read: "SELECT recipient AS key, id || ' ' || amount AS value FROM keyed",
    expected: (transfers) => new Map(transfers.map(({ id, recipient, amount }) => [recipient, `${id} ${amount}`])),
  },
  {
    definition: pipelineOf('summed', {
      // The chain's largest amounts would overflow a sum.
      result: {
        primary_key: 'recipient',
        sql: `SELECT recipient, count(*) AS transfers, sum(amount % 1000000007) AS total
              FROM transfers GROUP BY recipient`,
      },
    }),
    read: "SELECT recipient AS key, transfers || ' ' || total AS value FROM summed",
    expected(transfers) {
      const totals = new Map();
      for (const { recipient, amount } of transfers) {
        const [count, total] = totals.get(recipient) ?? [0, 0n];
        totals.set(recipient, [count + 1, total + (BigInt(amount) % 1000000007n)]);
      }
      return new Map([...totals].map(([recipient, both]) => [recipient, both.join(' ')]));
    },
  },
];
