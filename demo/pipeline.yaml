# What `npm start` runs. The chain "demo" is whatever CHAINMIRROR_RPC_DEMO points at.
name: demo
apiVersion: 3
sources:
  transfers:
    type: dataset
    dataset_name: demo.erc20_transfers
    version: 1.0.0
    start_at: earliest
sinks:
  table:
    type: sqlite
    from: transfers
    path: demo.db
    table: transfers
  screen:
    type: print
    from: transfers
