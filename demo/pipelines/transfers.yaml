# The chain "demo" is the local one that `npm start` makes.
name: transfers
description: Every token transfer, and the large ones apart
apiVersion: 3
status: ACTIVE
sources:
  transfers:
    type: dataset
    dataset_name: demo.erc20_transfers
    start_at: earliest
transforms:
  large:
    primary_key: id
    sql: |
      SELECT id, block_number, sender, recipient, amount
      FROM transfers
      WHERE amount >= 750000000000000000000
sinks:
  all_transfers:
    type: sqlite
    from: transfers
    path: demo.db
    table: transfers
  large_transfers:
    type: sqlite
    from: large
    path: demo.db
    table: large_transfers
