# One token's transfers into a SQLite file. It needs a node, and no server or secret:
#
#   CHAINMIRROR_RPC_BASE=https://your-node chainmirror run token-to-sqlite.yaml
#   sqlite3 usdc.db "SELECT sender, recipient, amount FROM transfers LIMIT 10"
name: usdc-to-sqlite
apiVersion: 3
sources:
  usdc:
    type: dataset
    dataset_name: base.erc20_transfers
    version: 1.0.0
    # A block number, a date or "earliest" brings in history as well.
    start_at: latest
    filter: address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'
sinks:
  file:
    type: sqlite
    from: usdc
    path: usdc.db
    table: transfers
