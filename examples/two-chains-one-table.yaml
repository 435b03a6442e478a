# USDC transfers of two chains in one table. A reorg on one chain leaves the other's rows alone.
#
#   export CHAINMIRROR_RPC_ETHEREUM=https://your-ethereum-node
#   export CHAINMIRROR_RPC_BASE=https://your-base-node
#   chainmirror run two-chains-one-table.yaml
name: usdc-on-two-chains
apiVersion: 3
sources:
  on_ethereum:
    type: dataset
    dataset_name: ethereum.erc20_transfers
    version: 1.0.0
    start_at: latest
    filter: address = '0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48'
  on_base:
    type: dataset
    dataset_name: base.erc20_transfers
    version: 1.0.0
    start_at: latest
    filter: address = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913'
transforms:
  usdc:
    type: sql
    sql: |
      SELECT id, 'ethereum' AS chain, sender, recipient, amount, block_timestamp FROM on_ethereum
      UNION ALL
      SELECT id, 'base' AS chain, sender, recipient, amount, block_timestamp FROM on_base
    # An id holds its block's hash, so the two chains never share one.
    primary_key: id
sinks:
  file:
    type: sqlite
    from: usdc
    path: usdc.db
    table: transfers_by_chain
