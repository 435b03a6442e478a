name: totals
description: What each account has received, exact through reorgs
apiVersion: 3
status: ACTIVE
sources:
  transfers:
    type: dataset
    dataset_name: demo.erc20_transfers
    start_at: earliest
transforms:
  received:
    primary_key: recipient
    sql: |
      SELECT recipient, count(*) AS transfers, sum(amount) AS amount
      FROM transfers
      GROUP BY recipient
sinks:
  totals:
    type: sqlite
    from: received
    path: demo.db
    table: totals
