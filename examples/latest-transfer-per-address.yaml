# One row for each address: the last USDC that it received. If a reorg takes that transfer away, the row before it
# comes back.
#
#   export CHAINMIRROR_RPC_BASE=https://your-node
#   export CHAINMIRROR_SECRET_DATABASE=postgres://user:password@host:5432/database
#   chainmirror run latest-transfer-per-address.yaml
name: last-usdc-received
apiVersion: 3
sources:
  usdc:
    type: dataset
    dataset_name: base.erc20_transfers
    version: 1.0.0
    start_at: latest
    filter: address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'
transforms:
  received:
    type: sql
    sql: SELECT recipient, sender, amount, block_number, transaction_hash FROM usdc
    # Of the rows that share a key, the table keeps the last in chain order.
    primary_key: recipient
sinks:
  database:
    type: postgres
    from: received
    secret_name: DATABASE
    schema: public
    table: last_received
